"""Read and search distances that were computed outside the engine. They are compared as given."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from verified_knn._runtime.arguments import require_neighbor_count
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.search.ids import RowIds
from verified_knn.engine.search.nearest import NO_TIES, Nearest, add_ties, count_ties, levels_from
from verified_knn.engine.search.own_rows import OwnRows
from verified_knn.engine.search.radius import RadiusGraph, doubles_around, read_radii
from verified_knn.engine.table.convert import as_array, is_sparse
from verified_knn.engine.table.rows import OBJECT_BYTES, exact, fits_double

# The other formats drop a stored 0, or store zeros that nobody gave.
_SPARSE_FORMATS = ("csr", "csc", "coo", "lil")
BLOCK_CELLS = 2**18  # distances that are worked on at once


class DistanceBlock(NamedTuple):
    """Some distances of a run of queries, in order of query and then of training row."""

    queries: slice
    owners: Ints  # counted from the first of these queries
    rows: Ints
    values: Array

    @classmethod
    def up_to(cls, queries: slice, dense: Array, limits: Array) -> "DistanceBlock":
        """Make a block of those `dense` distances that are at most their query's limit."""
        owners, rows = np.divmod(np.flatnonzero(dense <= limits[:, None]), dense.shape[1])
        return cls(queries, owners, rows, dense[owners, rows])

    def only(self, chosen: Bools | Ints) -> "DistanceBlock":
        queries, owners, rows, values = self
        return DistanceBlock(queries, owners[chosen], rows[chosen], values[chosen])

    def nearest_first(self) -> "DistanceBlock":
        order = np.argsort(self.values, kind="stable")
        # numpy sorts integers of up to 16 bits in linear time.
        owners = self.owners.astype(np.min_scalar_type(self.queries.stop - self.queries.start))
        return self.only(order[np.argsort(owners[order], kind="stable")])

    def sizes(self) -> Ints:
        return np.bincount(self.owners, minlength=self.queries.stop - self.queries.start)


class DistanceSource(Protocol):
    """The distances from m queries to the training rows, stored or computed on demand.

    Each is finite and 0 or more, or else missing. The blocks cover the queries in order, and may
    hold more than was asked for.
    """

    def __len__(self) -> int: ...

    def nearest(self, count: int) -> Iterator[DistanceBlock]:
        """Yield each query's `count` least distances, and all that equal the last of them."""

    def within(self, radii: Floats) -> Iterator[DistanceBlock]:
        """Yield the distances that are at most each query's radius."""

    def at(self, i: int, rows: Ints) -> Array:
        """Return the distances from query i to these rows, as a block gave them."""

    def why_missing(self, i: int, count: str) -> str:
        """Explain, for an error, that query i has only `count`, such as "2 distances"."""


class DistanceMatrix:
    """Stored `DistanceSource` from m queries to n rows. Unlike `SparseRows`, it keeps a stored 0.

    Attributes:
        values: (m, n), or with `starts` and `rows` the data of a CSR matrix with sorted indices.
            Either float64 holds each of them, or they are Python numbers.
    """

    def __init__(
        self,
        values: Array,
        shape: tuple[int, int],
        starts: Ints | None = None,
        rows: Ints | None = None,
    ) -> None:
        if values.dtype == object or not fits_double(values):
            require_memory(OBJECT_BYTES * values.size, "holding the distances as Python numbers")
            values = np.array(list(map(exact, values.flat)), object).reshape(values.shape)
        elif values.itemsize > 8:
            values = values.astype(np.float64)
        self.values, self.shape, self.starts, self.rows = values, shape, starts, rows

    def __len__(self) -> int:
        return self.shape[0]

    def at(self, i: int, rows: Ints) -> Array:
        """Return the distances from query i to these rows, which must be stored."""
        if self.starts is None or self.rows is None:
            return np.asarray(self.values[i, rows])
        span = slice(self.starts[i], self.starts[i + 1])
        return self.values[span][self.rows[span].searchsorted(rows)]

    def nearest(self, count: int) -> Iterator[DistanceBlock]:
        return self._blocks(lambda _, dense: np.partition(dense, count - 1)[:, count - 1])

    def within(self, radii: Floats) -> Iterator[DistanceBlock]:
        return self._blocks(lambda run, _: radii[run])

    def why_missing(self, i: int, count: str) -> str:
        return (
            f"row {i} of the sparse graph stores only {count}. What is not stored is not a "
            "neighbour, so store more, zeros included, or ask for fewer neighbours."
        )

    def _blocks(self, limits: Callable[[slice, Array], Array]) -> Iterator[DistanceBlock]:
        """Yield all of a sparse matrix, or what is within the `limits` of a run of dense rows."""
        require_exact_mode(self.values, "the distances")  # the mode may have changed since
        step = max(1, BLOCK_CELLS * len(self) // max(self.values.size, 1))
        for start in range(0, len(self), step):
            run = slice(start, min(start + step, len(self)))
            if self.starts is None or self.rows is None:
                yield DistanceBlock.up_to(run, self.values[run], limits(run, self.values[run]))
            else:
                starts = self.starts[run.start : run.stop + 1]
                span = slice(starts[0], starts[-1])
                owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
                yield DistanceBlock(run, owners, self.rows[span], self.values[span])


def read_distances(source: Any, name: str, copy: bool = False) -> DistanceMatrix:
    """Read a dense or sparse matrix called `name`. Without `copy`, it may share its memory."""
    if isinstance(source, DistanceMatrix):
        return source
    if is_sparse(source):
        return _read_sparse(source, name)
    values = as_array(source, name)
    if values.size and values.min() < 0:
        query, row = np.argwhere(values < 0)[0]
        raise _bad_distance(values[query, row], name, query, row)
    if copy:
        require_memory(values.nbytes, f"copying {name}")
        values = values.copy()
    return DistanceMatrix(values, (len(values), values.shape[1]))


def _read_sparse(source: Any, name: str) -> DistanceMatrix:
    if source.format not in _SPARSE_FORMATS:
        raise TypeError(
            f"Found sparse format {source.format!r} in {name}, which is not supported due to its "
            "handling of explicit zeros: a stored 0 is a neighbour, and a missing entry is not. "
            "Build the graph as CSR."
        )
    if source.ndim != 2 or source.shape[1] == 0 or source.dtype.kind not in "biuf":
        raise ValueError(
            f"Expected a 2-D sparse matrix of real distances for {name}, but got shape "
            f"{source.shape} and dtype {source.dtype}."
        )
    require_memory(64 * source.nnz, f"reading {name}")
    graph = source.tocoo()
    order = np.lexsort((graph.col, graph.row))
    queries, rows, values = graph.row[order], graph.col[order].astype(np.int64), graph.data[order]
    require_exact_mode(values, name)
    if not (valid := np.isfinite(values) & (values >= 0)).all():
        place = valid.argmin()
        raise _bad_distance(values[place], name, queries[place], rows[place])
    if (again := (queries[1:] == queries[:-1]) & (rows[1:] == rows[:-1])).any():
        raise ValueError(
            f"Found two distances in {name} at row {queries[again.argmax()]}, column "
            f"{rows[again.argmax()]}. Store each once, or add them up with sum_duplicates()."
        )
    starts = queries.searchsorted(np.arange(source.shape[0] + 1)).astype(np.int64)
    return DistanceMatrix(values, source.shape, starts, rows)


def _bad_distance(value: Any, name: str, query: int, row: int) -> ValueError:
    found = f"{'NaN' if value != value else value} in {name}, at row {query}, column {row}"
    rule = "With metric='precomputed' each entry is a finite distance, 0 or more."
    # scikit-learn's checks look for the first words.
    return ValueError(
        f"{'Negative values in data: found' if value < 0 else 'Found'} {found}. {rule}"
    )


_Queries: TypeAlias = DistanceSource | OwnRows | None


class PrecomputedSearcher:
    """`Searcher` for given distances. A row whose distance is missing is never a neighbour.

    Queries are their `DistanceSource` to the training rows. None, or `OwnRows` of all the rows, is
    leave-one-out, which takes the distances `between` the training rows.
    """

    def __init__(self, between: DistanceSource, ids: RowIds | None = None) -> None:
        self.between, self.ids = between, ids or RowIds(len(between), len(between))

    def __len__(self) -> int:
        return len(self.between)

    def nearest(
        self,
        queries: _Queries,
        K: int,
        labels: Array | None = None,
        with_distances: bool = True,
        with_levels: bool = False,
    ) -> Nearest:
        source, own = self._source(queries)
        m, K = len(source), require_neighbor_count(K, len(self), own is not None)
        require_memory(16 * m * K, f"{K:,} neighbours for each of {m:,} queries")
        distances, rows = np.empty((m, K)), np.empty((m, K), np.int64)
        is_farther, ties = np.empty((m, K - 1), bool), [NO_TIES]
        spare = 0 if own is None else min(int(own.sizes.max()), len(self) - K)
        for unsorted in _apart(source.nearest(K + spare), own):
            _require_enough(source, unsorted, K, own is not None)
            block, sizes = unsorted.nearest_first(), unsorted.sizes()
            chosen = (sizes.cumsum() - sizes)[:, None] + np.arange(K)
            values = block.values[chosen]
            rows[block.queries], distances[block.queries] = block.rows[chosen], _round_up(values)
            is_farther[block.queries] = values[:, 1:] != values[:, :-1]
            if labels is not None:
                is_tied = block.values == values[block.owners, -1]
                is_tied[chosen] = False
                run, owners, beyond, _ = block.only(is_tied)
                ties.append(count_ties(owners + run.start, labels[beyond], np.ones_like(owners)))
        if labels is None:
            return Nearest(distances, rows, levels_from(is_farther) if with_levels else None)
        return Nearest(distances, rows, levels_from(is_farther), labels[rows], add_ties(*ties))

    def within(self, queries: _Queries, radius: Any, inclusive: bool) -> RadiusGraph:
        source, own = self._source(queries)
        given = read_radii(radius, m := len(source))
        radii, above = (np.broadcast_to(it, m) for it in (given.astype(object), _round_up(given)))
        starts = np.zeros(m + 1, np.int64)
        rows, distances, total = [np.empty(0, np.int64)], [np.empty(0)], 0
        for block in _apart(source.within(above), own):
            # Rounding up keeps the order, so only a distance that rounds as the radius does can
            # lie on either side of it.
            rounded, limits = _round_up(block.values), above[block.queries][block.owners]
            inside, close = rounded < limits, (rounded == limits).nonzero()[0]
            values = block.values[close].astype(object)
            edges = radii[block.queries][block.owners[close]]
            inside[close] = values <= edges if inclusive else values < edges
            found = block.only(inside).nearest_first()
            total += len(found.rows)
            require_memory(32 * total, f"the first {total:,} rows within the radius")
            starts[1:][block.queries] = found.sizes()
            rows.append(found.rows)
            distances.append(_round_up(found.values))
        return RadiusGraph(starts.cumsum(), np.concatenate(rows), np.concatenate(distances))

    def exact_distances(
        self, queries: _Queries, chosen: Sequence[int], lists: Sequence[Ints]
    ) -> Iterator[list[Surd]]:
        source, _ = self._source(queries)
        for i, rows in zip(chosen, lists, strict=True):
            yield [Surd(exact(value)) for value in source.at(i, rows).tolist()]

    def warm_up(self) -> None:
        """Do nothing, since no part of this search is compiled."""

    def _source(self, queries: _Queries) -> tuple[DistanceSource, OwnRows | None]:
        queries = OwnRows(np.arange(len(self))) if queries is None else queries
        return (self.between, queries) if isinstance(queries, OwnRows) else (queries, None)


def _apart(blocks: Iterator[DistanceBlock], own: OwnRows | None) -> Iterator[DistanceBlock]:
    """Yield the blocks, for leave-one-out without the distances within each row's group."""
    for it in blocks:
        yield it if own is None else it.only(own.are_apart(it.owners + it.queries.start, it.rows))


def _require_enough(
    source: DistanceSource, block: DistanceBlock, wanted: int, left_out: bool
) -> None:
    if (sizes := block.sizes()).min() < wanted:
        short = int((sizes < wanted).argmax())
        count = f"{sizes[short]} distances{' to other rows' if left_out else ''}"
        raise ValueError(
            f"n_neighbors = {wanted}, but {source.why_missing(block.queries.start + short, count)}"
        )


def _round_up(values: Array) -> Floats:
    if values.dtype != object:
        return values.astype(np.float64)
    return np.array([doubles_around(it)[1] for it in values.flat], float).reshape(values.shape)
