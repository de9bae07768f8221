"""`ShardedKNNIndex`, the searches of `KNNIndex` over a Dask collection."""

from fractions import Fraction
from itertools import pairwise
from typing import Any, Self, TypeAlias

from numpy.typing import ArrayLike

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.distributed.blocks import row_blocks
from verified_knn.distributed.searcher import ShardedSearcher
from verified_knn.engine import RadiusGraph

Radius: TypeAlias = float | Fraction | ArrayLike


class ShardedKNNIndex:
    """`KNNIndex` for rows that are spread over a Dask cluster, with exactly its answers.

    Each block of rows becomes a shard, which is built and kept on a worker of the current
    `distributed.Client`. Without a client, the shards are kept in this process.

    Args:
        X: The training points, as a Dask array (n, d) or data frame, in any chunks. Rows are
            numbered by position, through all the blocks. So a frame that comes from a shuffle, a
            join or a sort must be persisted first.
        metric: As for `KNNIndex`, and likewise `algorithm`, `leaf_size` and `decimals`.

    Examples:
        >>> import dask.array as da
        >>> index = ShardedKNNIndex(da.from_array([[0, 0], [3, 4], [-5, 0], [9, 9]], chunks=2))
        >>> distances, rows = index.query([[0, 0]], n_neighbors=3)
        >>> distances.tolist(), rows.tolist()
        ([[0.0, 5.0, 5.0]], [[0, 1, 2]])
    """

    def __init__(
        self,
        X: Any,
        metric: str = "euclidean",
        *,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        decimals: int | None = None,
    ) -> None:
        self._searcher = ShardedSearcher(
            row_blocks(X),
            metric=metric,
            algorithm=algorithm,
            leaf_size=leaf_size,
            decimals=decimals,
        )

    @property
    def metric(self) -> str:
        return self._searcher.metric.name

    @property
    def decimals(self) -> int | None:
        return self._searcher.schema.decimals

    @property
    def shape(self) -> tuple[int, int]:
        """The number of training rows and of columns."""
        return len(self), self._searcher.width

    def query(self, Q: ArrayLike, n_neighbors: int = 1) -> tuple[Floats, Ints]:
        """Return the distances and rows of each query's neighbours, both (m, K), nearest first.

        Args:
            Q: The queries (m, d), in memory or as a Dask collection, which is then computed.
            n_neighbors: K, the number of rows to find for each query.
        """
        found = self._searcher.nearest(self._searcher.read(Q), n_neighbors)
        return found.distances, found.rows

    def query_radius(
        self, Q: ArrayLike, radius: Radius, inclusive: bool = True
    ) -> tuple[list[Floats], list[Ints]]:
        """Return, for each query, the distances and rows within the radius, nearest first.

        Args:
            Q: The queries, as in `query`.
            radius: One number, or one for each query.
            inclusive: Whether a row at exactly the radius is within it.
        """
        starts, rows, distances = self.radius_graph(Q, radius, inclusive)
        spans = [slice(start, stop) for start, stop in pairwise(starts.tolist())]
        return [distances[span] for span in spans], [rows[span] for span in spans]

    def radius_graph(self, Q: ArrayLike, radius: Radius, inclusive: bool = True) -> RadiusGraph:
        """Return what `query_radius(Q, radius, inclusive)` finds, as a `RadiusGraph`."""
        return self._searcher.within(self._searcher.read(Q), radius, inclusive)

    def count_within(self, Q: ArrayLike, radius: Radius, inclusive: bool = True) -> Ints:
        """Count the rows that `query_radius(Q, radius, inclusive)` finds, without fetching them."""
        return self._searcher.count_within(self._searcher.read(Q), radius, inclusive)

    def warm_up(self) -> Self:
        """Compile all that a query can need, here and on the workers that there are now."""
        self._searcher.warm_up()
        return self

    def __len__(self) -> int:
        return len(self._searcher)

    def __repr__(self) -> str:
        (n, width), shards = self.shape, len(self._searcher.facts)
        return f"<ShardedKNNIndex of {n:,} x {width}, {self.metric}, shards: {shards:,}>"
