"""The k-d tree filter, for low dimensions."""

from collections.abc import Callable

import numpy as np

from verified_knn._runtime.arrays import Array, Floats, Ints, copy_into
from verified_knn._runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn._runtime.jit import bind, inline, kernel
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.simd import (
    WIDTH,
    Lanes,
    first_bit,
    load,
    maximum,
    prefetch_to_read,
    smallest,
    splat,
    store,
    where,
)
from verified_knn.engine.filters.candidates import (
    RUN,
    Candidates,
    Request,
    close_list,
    first_bits,
    offer,
    open_list,
)
from verified_knn.engine.filters.kd_build import CHILD, LEAF, START, STOP, Nodes, build_nodes
from verified_knn.engine.metrics.gaps import EUCLIDEAN, GapMetric, add_term
from verified_knn.engine.table.stored import Stored

_NEIGHBOURHOOD = 512  # queries that fall among this many points need no order between them
_CELL = _NEIGHBOURHOOD // WIDTH
_NODE_WORK = 3 * WIDTH  # a node costs about as much as this many points


class KDTree:
    """A `Filter` that skips every box whose nearest point is beyond the bound.

    Attributes:
        order: For each of its points, which row of the given coordinates it is.
        columns: (d, points + 8) Their coordinates, padded so that a leaf can load whole vectors.
    """

    block_size, spare_room = 1024, 256

    def __init__(self, coordinates: Array, metric: GapMetric, leaf_size: int | None) -> None:
        n, dim = coordinates.shape
        require_memory(n * (9 * dim + 12), f"an index of {n:,} rows and {dim:,} columns")
        self._metric, self.order = metric, np.arange(n, dtype=np.int64)
        self.columns = np.zeros((dim, n + WIDTH))
        copy_into(self.columns[:, :n].T, coordinates)
        self._nodes = build_nodes(self.columns, self.order, min(leaf_size or 64, n))
        # Nodes are numbered breadth first, so each level ends at the last child of the one above.
        self._depth, last, parts = 1, 0, self._nodes.parts
        while last < len(parts) - 1:
            self._depth, last = self._depth + 1, int(parts[: last + 1, :, CHILD].max())

    @property
    def stored(self) -> Stored:
        """Its points, for the exact stage."""
        dim, stride = self.columns.shape
        return Stored(self.columns.reshape(-1).view(np.uint8), 8, dim, 1, stride)

    def visiting_order(self, queries: Floats, spread: Callable[..., object]) -> Ints:
        """Queries near each other go together, and find the tree's memory still in the cache.

        `spread` calls a job on slices that together cover the queries, perhaps on several threads.
        """
        homes, order = np.zeros((2, len(queries)), np.int64)
        spread(lambda part: _find_homes(EUCLIDEAN, self._nodes, queries[part], homes[part]))
        _sort_by_cell(homes, np.zeros(len(self.order) // _CELL + 2, np.int64), order)
        return order

    def collect(self, queries: Floats, ids: Ints, request: Request, out: Candidates) -> int:
        """List the candidates, and return the work that this took, as a number of points."""
        done, total, path = 0, 0, np.empty((self._depth, 2 * WIDTH))
        parts, boxes = self._nodes
        while True:
            done, work = _search(
                self._metric, parts, boxes, self.columns, queries, ids, request, out, path, done
            )
            total += work
            if done == len(ids):
                return total
            stop_if_abandoned()

    def bind_collect(
        self, queries: Floats, ids: Ints, request: Request, out: Candidates
    ) -> Callable[[], object]:
        """`collect` with these arguments, for one query."""
        tree, path = (*self._nodes, self.columns), np.empty((self._depth, 2 * WIDTH))
        return bind(_search, self._metric, *tree, queries, ids, request, out, path, 0)


@inline
def _box_scores(metric: GapMetric, boxes: Floats, node: int, queries: Floats, query: int) -> Lanes:
    """The score of the nearest point of each of a node's boxes.

    These are the operations of `_leaf_scores` in the same order, on gaps that are no larger.
    Rounding is monotone, so no point in a box is ever given a lower score than the box.
    """
    dim = queries.shape[1]
    zero = scores = splat(0.0)
    for axis in range(dim):
        low = load(boxes, (2 * node * dim + axis) * WIDTH)
        high = load(boxes, ((2 * node + 1) * dim + axis) * WIDTH)
        x = splat(queries[query, axis])
        scores = add_term(metric, scores, maximum(maximum(low - x, x - high), zero))
    return scores


@inline
def _leaf_scores(
    metric: GapMetric, columns: Floats, first: int, size: int, q: Floats, bound: float, out: Floats
) -> int:
    """Write the scores of a run of points, and return the mask of those within the bound."""
    (dim, stride), mask = columns.shape, 0
    for i in range(0, size, WIDTH):
        scores = splat(0.0)
        for axis in range(dim):
            gaps = load(columns, axis * stride + first + i) - splat(q[axis])
            scores = add_term(metric, scores, gaps)
        store(out, i, scores)
        mask |= (scores <= splat(bound)) << i
    return mask & first_bits(size)


@kernel
def _search(
    metric: GapMetric,
    parts: Ints,
    boxes: Floats,
    columns: Floats,
    queries: Floats,
    ids: Ints,
    request: Request,
    out: Candidates,
    path: Floats,
    done: int,
) -> tuple[int, int]:
    """Walk depth first, nearest box first. Returns how many queries are done, and the work.

    For each depth, `path` holds the scores of the boxes that are still to visit, and their node.
    """
    work = 0
    for i in range(done, len(ids)):
        if work * (len(columns) + WIDTH) > WORK_A_CALL:
            return i, work
        query, depth, node, work = ids[i], 0, 0, work + _NODE_WORK
        prefetch_to_read(queries, ids[min(i + 2, len(ids) - 1)] * len(columns))
        open_list(request, query, out, i)
        waiting, q = _box_scores(metric, boxes, node, queries, query), queries[query]
        while True:
            nearest = smallest(waiting)
            if nearest > out.bounds[i]:
                if depth == 0:
                    break
                depth -= 1
                waiting, node = load(path, depth * 2 * WIDTH), int(path[depth, WIDTH])
                continue
            part = first_bit(waiting == splat(nearest))
            waiting = where(1 << part, splat(np.inf), waiting)
            if parts[node, part, CHILD] != LEAF:
                store(path, depth * 2 * WIDTH, waiting)
                path[depth, WIDTH] = node
                depth, node, work = depth + 1, parts[node, part, CHILD], work + _NODE_WORK
                waiting = _box_scores(metric, boxes, node, queries, query)
                continue
            start, stop = parts[node, part, START], parts[node, part, STOP]
            for first in range(start, stop, RUN):
                size = min(RUN, stop - first)
                mask = _leaf_scores(metric, columns, first, size, q, out.bounds[i], out.scratch)
                if mask:
                    offer(request, query, out, i, mask, first)
            work += stop - start + WIDTH
        close_list(out, i)
    return len(ids), work


@kernel
def _find_homes(metric: GapMetric, nodes: Nodes, queries: Floats, homes: Ints) -> None:
    """Find the cell of points where each query's search would begin."""
    # All queries go down one level at a time, so that the processor works on several at once.
    # A home is a node while the query is on its way, and then the complement of its cell.
    parts, moving = nodes.parts, True
    while moving:
        moving = False
        for query in range(len(queries)):
            node = homes[query]
            if node >= 0:
                scores = _box_scores(metric, nodes.boxes, node, queries, query)
                part = first_bit(scores == splat(smallest(scores)))
                start, child = parts[node, part, START], parts[node, part, CHILD]
                deeper = (child >= 0) & (parts[node, part, STOP] - start > _NEIGHBOURHOOD)
                homes[query] = child if deeper else ~(start // _CELL)
                moving |= deeper


@kernel
def _sort_by_cell(homes: Ints, cells: Ints, order: Ints) -> None:
    """Counting-sort the queries by their cells."""
    for home in homes:
        cells[~home + 1] += 1
    for cell in range(1, len(cells)):
        cells[cell] += cells[cell - 1]
    for query in range(len(homes)):
        order[cells[~homes[query]]] = query
        cells[~homes[query]] += 1
