"""A candidate and its query, axis by axis, however the rows are stored."""

from typing import NamedTuple, Self, TypeAlias

from verified_knn.engine.filters.base import Points
from verified_knn.engine.filters.stored import StoredPoints, read
from verified_knn.engine.metrics.folds import Strided
from verified_knn.engine.runtime.arrays import Floats, Ints, SmallInts
from verified_knn.engine.runtime.jit import implements, step


class SparseCoordinates(NamedTuple):
    """Point i has `values[starts[i]:stops[i]]`, in rising `columns`."""

    starts: Ints
    stops: Ints
    columns: SmallInts
    values: Floats

    def take(self, points: Ints) -> Self:
        return self._replace(starts=self.starts[points], stops=self.stops[points])


class SparsePoints(NamedTuple):
    """The counterpart of `Points`."""

    coordinates: SparseCoordinates  # by slot
    rows: Ints
    scratch: Floats  # (2, WIDTH, room): pairs that `align` has written out


AnyPoints: TypeAlias = Points | StoredPoints | SparsePoints
AnyQueries: TypeAlias = Floats | SparseCoordinates


def aligned(
    points: AnyPoints, slot: int, queries: AnyQueries, owner: int
) -> tuple[Strided, Floats]:
    """A point and a query, less any axes on which both are 0. The next call may overwrite them."""
    raise NotImplementedError("Only kernels call this.")


@implements(aligned, Points)
def _aligned_dense(
    points: Points, slot: int, queries: Floats, owner: int
) -> tuple[Strided, Floats]:
    return (points.flat, slot * points.slot_stride, points.axis_stride), queries[owner]


@implements(aligned, StoredPoints)
def _aligned_stored(
    points: StoredPoints, slot: int, queries: Floats, owner: int
) -> tuple[Strided, Floats]:
    return (read(points.stored, points.rows[slot], points.scratch[0])[0], 0, 1), queries[owner]


@implements(aligned, SparsePoints)
def _aligned_sparse(
    points: SparsePoints, slot: int, queries: SparseCoordinates, owner: int
) -> tuple[Strided, Floats]:
    x, q = points.scratch[0, 0], points.scratch[1, 0]
    return (x, 0, 1), q[: align(points.coordinates, slot, queries, owner, x, q)]


def are_copies(points: AnyPoints, slot: int, other: int) -> bool:
    """True only if the two points are equal."""
    raise NotImplementedError("Only kernels call this.")


@implements(are_copies, StoredPoints)
def _stored_copies(points: StoredPoints, slot: int, other: int) -> bool:
    size, memory = points.stored.width * points.stored.itemsize, points.stored.bytes
    a, b = memory[points.rows[slot] * size :], memory[points.rows[other] * size :]
    differ = False
    for i in range(size):
        differ |= a[i] != b[i]
    return not differ


@implements(are_copies, Points)
@implements(are_copies, SparsePoints)
def _short_copies(points: Points | SparsePoints, slot: int, other: int) -> bool:
    return False  # they have few values, so little would be saved


@step
def align(
    points: SparseCoordinates,
    slot: int,
    queries: SparseCoordinates,
    owner: int,
    x: Floats,
    q: Floats,
) -> int:
    """Write both out over the columns that either one has, and return how many those are."""
    i, j, size = points.starts[slot], queries.starts[owner], 0
    while i < points.stops[slot] and j < queries.stops[owner]:
        in_point = points.columns[i] <= queries.columns[j]
        in_query = points.columns[i] >= queries.columns[j]
        x[size], q[size] = points.values[i] * in_point, queries.values[j] * in_query
        i, j, size = i + in_point, j + in_query, size + 1
    for value in points.values[i : points.stops[slot]]:
        x[size], q[size], size = value, 0.0, size + 1
    for value in queries.values[j : queries.stops[owner]]:
        x[size], q[size], size = 0.0, value, size + 1
    return size
