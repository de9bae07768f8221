"""The k-d tree filter, for low dimensions."""

import numpy as np

from verified_knn.engine.filters.base import Points, Spread, grouped_slots
from verified_knn.engine.filters.candidates import (
    RUN,
    CandidateLists,
    first_bits,
    offer,
    offer_copies,
)
from verified_knn.engine.filters.kd_build import (
    CHILD,
    DUPLICATES,
    LEAF,
    START,
    STOP,
    Nodes,
    build_nodes,
)
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Floats, Ints, copy_into
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    first_bit,
    load,
    maximum,
    smallest,
    splat,
    store,
    where,
)

_NEIGHBOURHOOD = 512  # queries that fall among this many points need no order between them
_CELL = _NEIGHBOURHOOD // WIDTH
_NODE_WORK = 3 * WIDTH  # a node costs about as much as this many points


class KDTree:
    """A `Filter` that skips every box whose nearest point is beyond the bound."""

    block_size, spare_room = 1024, 256

    def __init__(self, coordinates: Array, metric: GapMetric, leaf_size: int | None) -> None:
        n, dim = coordinates.shape
        require_memory(n * (9 * dim + 12), f"an index of {n:,} rows and {dim:,} columns")
        self._metric = metric
        self._columns = np.zeros((dim, n + WIDTH))  # padded, so a leaf can load whole vectors
        self.coordinates = copy_into(self._columns[:, :n].T, coordinates)
        rows = np.arange(n, dtype=np.int64)
        self._nodes = build_nodes(self._columns, rows, min(leaf_size or 64, n))
        parts = self._nodes.parts
        starts, stops, _ = parts[parts[..., CHILD] == DUPLICATES].T
        self.duplicates = np.column_stack([starts, stops - starts])[starts.argsort()]
        slots, heads = grouped_slots(self.duplicates)
        rows[slots] = np.sort(heads * n + rows[slots]) - heads * n  # each group in row order
        self.rows = rows
        self.points = Points(self._columns.reshape(-1), 1, n + WIDTH, rows)
        # Nodes are numbered breadth first, so each level ends at the last child of the one above.
        self._depth, last = 1, 0
        while last < len(parts) - 1:
            self._depth, last = self._depth + 1, int(parts[: last + 1, :, CHILD].max())

    def visiting_order(self, queries: Floats, spread: Spread) -> Ints:
        """Queries near each other go together, and find the tree's memory still in the cache."""
        order = np.arange(len(queries), dtype=np.int64)
        if len(queries) >= 64:
            homes = np.zeros_like(order)
            spread(lambda part: _find_homes(self._metric, self._nodes, queries[part], homes[part]))
            _sort_by_cell(homes, np.zeros(len(self.rows) // _CELL + 2, np.int64), order)
        return order

    def collect(self, queries: Floats, lists: CandidateLists) -> int:
        """Returns its work, as a number of points scored."""
        scratch = np.empty(self._depth, np.int64), np.empty((self._depth, WIDTH)), np.empty(RUN)
        done, total, most = 0, 0, WORK_A_CALL // (len(self._columns) + WIDTH)
        while done < len(queries):
            stop_if_abandoned()
            done, work = _search(
                self._metric, self._nodes, self._columns, queries, lists, done, most, *scratch
            )
            total += work
        return total


@inline
def _part(nodes: Nodes, node: int, part: int) -> tuple[int, int, int]:
    parts = nodes.parts
    return parts[node, part, START], parts[node, part, STOP], parts[node, part, CHILD]


@inline
def _box_scores(metric: GapMetric, boxes: Floats, node: int, queries: Floats, query: int) -> Lanes:
    """The score of the nearest point of each of a node's boxes.

    These are the operations of `_scan_leaf` in the same order, on gaps that are no larger.
    Rounding is monotone, so no point in a box is ever given a lower score than the box.
    """
    dim = queries.shape[1]
    zero = scores = splat(0.0)
    for axis in range(dim):
        low = load(boxes, (2 * node * dim + axis) * WIDTH)
        high = load(boxes, ((2 * node + 1) * dim + axis) * WIDTH)
        x = splat(queries[query, axis])
        scores = metric.fold.add(scores, metric.term(maximum(maximum(low - x, x - high), zero)))
    return scores


@inline
def _scan_leaf(
    metric: GapMetric,
    columns: Floats,
    start: int,
    stop: int,
    queries: Floats,
    query: int,
    lists: CandidateLists,
    scores: Floats,
) -> None:
    dim, stride = columns.shape
    for first in range(start, stop, RUN):
        size = min(RUN, stop - first)
        bound, mask = splat(lists.bounds[query]), 0
        for i in range(0, size, WIDTH):
            lanes = splat(0.0)
            for axis in range(dim):
                gap = load(columns, axis * stride + first + i) - splat(queries[query, axis])
                lanes = metric.fold.add(lanes, metric.term(gap))
            store(scores, i, lanes)
            mask |= (lanes <= bound) << i
        mask &= first_bits(size)
        if mask:
            offer(lists, query, scores, mask, first)


@kernel
def _search(
    metric: GapMetric,
    nodes: Nodes,
    columns: Floats,
    queries: Floats,
    lists: CandidateLists,
    first: int,
    most_work: int,
    path: Ints,
    waiting: Floats,
    scores: Floats,
) -> tuple[int, int]:
    """Walk depth first, nearest box first. `waiting` holds the unvisited boxes along `path`.

    Returns the first query that is left to do, and the work done.
    """
    work = 0
    for query in range(first, len(queries)):
        if work > most_work:
            return query, work
        work += _NODE_WORK
        depth = node = 0
        boxes = _box_scores(metric, nodes.boxes, node, queries, query)
        while True:
            nearest = smallest(boxes)
            if nearest > lists.bounds[query]:
                if depth == 0:
                    break
                depth -= 1
                node, boxes = path[depth], load(waiting, depth * WIDTH)
                continue
            part = first_bit(boxes == splat(nearest))
            boxes = where(1 << part, splat(np.inf), boxes)
            start, stop, child = _part(nodes, node, part)
            if child == LEAF:
                _scan_leaf(metric, columns, start, stop, queries, query, lists, scores)
                work += stop - start + WIDTH
            elif child == DUPLICATES:  # the box is the point
                offer_copies(lists, query, nearest, start, stop - start, scores)
            else:
                path[depth] = node
                store(waiting, depth * WIDTH, boxes)
                depth, node, work = depth + 1, child, work + _NODE_WORK
                boxes = _box_scores(metric, nodes.boxes, node, queries, query)
    return len(queries), work


@kernel
def _find_homes(metric: GapMetric, nodes: Nodes, queries: Floats, homes: Ints) -> None:
    """Find the cell of slots where each query's search would begin."""
    # All queries go down one level at a time, so that the processor works on several at once.
    # A home is a node while the query is on its way, and then the complement of its cell.
    moving = True
    while moving:
        moving = False
        for query in range(len(queries)):
            node = homes[query]
            if node >= 0:
                boxes = _box_scores(metric, nodes.boxes, node, queries, query)
                start, stop, child = _part(nodes, node, first_bit(boxes == splat(smallest(boxes))))
                deeper = (child >= 0) & (stop - start > _NEIGHBOURHOOD)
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
