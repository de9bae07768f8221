"""What a vote needs of a search."""

from typing import Any, Protocol

from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.radius import RadiusGraph


class NeighborSource(Protocol):
    """A `Searcher` or a `PrecomputedSearcher`. The first documents the methods.

    Only the source looks inside the queries that it has read, and inside its counts of classes.
    """

    def __len__(self) -> int: ...

    def nearest(
        self, queries: Any, wanted: int, classes: Any = None, rows_only: bool = False
    ) -> Nearest: ...

    def within(self, queries: Any, radius: Any, inclusive: bool) -> RadiusGraph: ...

    def exact_distances(self, queries: Any, i: int, rows: Ints) -> list[Surd]: ...

    def count_classes(self, codes: Ints, n_classes: int) -> Any: ...
