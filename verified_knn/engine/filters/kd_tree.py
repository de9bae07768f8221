"""The k-d tree filter, for low dimensions.

A node holds up to eight *parts*, made by up to seven k-d splits, so that one vector instruction
works on the boxes of all its children. A part is a range of points. It is a leaf or the next node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Array, Floats, Ints, copy_into
from verified_knn._runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn._runtime.jit import bind, inline, kernel, step
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.simd import (
    WIDTH,
    Lanes,
    count_bits,
    first_bit,
    largest,
    load,
    maximum,
    minimum,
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
from verified_knn.engine.metrics import EUCLIDEAN, GapMetric, add_term
from verified_knn.engine.table.stored import Stored

_NEIGHBOURHOOD = 512  # queries that fall among this many points need no order between them
_CELL = _NEIGHBOURHOOD // WIDTH
_NODE_WORK = 3 * WIDTH  # a node costs about as much as this many points
START, STOP, CHILD = range(3)
LOW, HIGH = range(2)
LEAF = -1  # in place of a child's node number

_SAMPLE = 15  # points drawn to estimate a median
_BATCH = 256  # misplaced points swapped at a time


class Nodes(NamedTuple):
    """The tree, breadth first from node 0."""

    parts: Ints  # (nodes, 8, 3): START, STOP and CHILD of each part
    boxes: Floats  # (nodes, 2, d, 8): LOW and HIGH corners; an unused part is infinitely far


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
        self._nodes = _build_nodes(self.columns, self.order, min(leaf_size or 64, n))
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
        """Order the queries so that near ones go together, and find the tree in the cache.

        `spread` calls a job on slices that together cover the queries, perhaps on several threads.
        """
        places, order = np.zeros((2, len(queries)), np.int64)
        spread(lambda part: _find_cells(EUCLIDEAN, self._nodes, queries[part], places[part]))
        _sort_by_cell(places, np.zeros(len(self.order) // _CELL + 2, np.int64), order)
        return order

    def collect(self, queries: Floats, ids: Ints, request: Request, out: Candidates) -> int:
        """List the candidates, and return the work that this took, as a number of points."""
        done, total, path = 0, 0, np.empty((self._depth, 2 * WIDTH))
        tree = self._metric, *self._nodes, self.columns
        while True:
            done, work = _search(*tree, queries, ids, request, out, path, done)
            total += work
            if done == len(ids):
                return total
            stop_if_abandoned()

    def bind_collect(
        self, queries: Floats, ids: Ints, request: Request, out: Candidates
    ) -> Callable[[], object]:
        """Return a call of `collect` with these arguments, for one query."""
        tree, path = (*self._nodes, self.columns), np.empty((self._depth, 2 * WIDTH))
        return bind(_search, self._metric, *tree, queries, ids, request, out, path, 0)


@inline
def _box_scores(metric: GapMetric, boxes: Floats, node: int, queries: Floats, query: int) -> Lanes:
    """Return the score of the nearest point of each of a node's boxes.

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
def _find_cells(metric: GapMetric, nodes: Nodes, queries: Floats, places: Ints) -> None:
    """Find the cell of points where each query's search would begin."""
    # All queries go down one level at a time, so that the processor works on several at once.
    # A place is a node while the query is on its way, and then the complement of its cell.
    parts, moving = nodes.parts, True
    while moving:
        moving = False
        for query in range(len(queries)):
            node = places[query]
            if node >= 0:
                scores = _box_scores(metric, nodes.boxes, node, queries, query)
                part = first_bit(scores == splat(smallest(scores)))
                start, child = parts[node, part, START], parts[node, part, CHILD]
                deeper = (child >= 0) & (parts[node, part, STOP] - start > _NEIGHBOURHOOD)
                places[query] = child if deeper else ~(start // _CELL)
                moving |= deeper


@kernel
def _sort_by_cell(places: Ints, cells: Ints, order: Ints) -> None:
    """Write into `order` the queries sorted by their cells, by counting."""
    for place in places:
        cells[~place + 1] += 1
    for cell in range(1, len(cells)):
        cells[cell] += cells[cell - 1]
    for query in range(len(places)):
        order[cells[~places[query]]] = query
        cells[~places[query]] += 1


def _build_nodes(columns: Floats, rows: Ints, leaf_size: int) -> Nodes:
    """Put `columns` (d, n + 8) and `rows` (n,) in the order of the leaves, and return the nodes."""
    dim = len(columns)
    nodes = Nodes(np.zeros((1, WIDTH, 3), np.int64), np.zeros((1, 2, dim, WIDTH)))
    nodes.parts[0, 0, STOP] = len(rows)
    misplaced, sample = np.empty((2, _BATCH), np.int64), np.empty(_SAMPLE)

    def resize(size: int) -> None:
        for array in nodes:
            require_memory((size - len(array)) * array[0].nbytes, "the nodes of the tree")
            array.resize((size, *array.shape[1:]), refcheck=False)

    done, made = 0, 1
    while done < made:
        resize(made + made // 4 + 8 * WIDTH)
        done, made = _split_nodes(columns, rows, nodes, done, made, leaf_size, misplaced, sample)
    resize(made)
    return nodes


@kernel
def _split_nodes(
    columns: Floats,
    rows: Ints,
    nodes: Nodes,
    done: int,
    made: int,
    leaf_size: int,
    misplaced: Ints,
    sample: Floats,
) -> tuple[int, int]:
    """Split waiting nodes until none is left or the arrays are full. Returns `done` and `made`."""
    while done < made and made + WIDTH <= len(nodes.parts):
        parts, boxes = nodes.parts[done], nodes.boxes[done]
        for part in range(WIDTH):
            _fit_box(columns, parts, boxes, part)
        lopsided = False
        for new in range(1, WIDTH):
            part = _fullest_part(parts, boxes, leaf_size // 2)
            if part < 0:
                break
            start, stop = parts[part, START], parts[part, STOP]
            axis = _widest_axis(boxes, part)
            low, high = boxes[LOW, axis, part], boxes[HIGH, axis, part]
            # Midpoints cut through gaps, which suits clusters, but on skewed data they could
            # peel off one point at a time. A median after each bad split keeps the depth log n.
            cut = (low + high) / 2
            if lopsided:
                cut = _sample_median(columns[axis], start, stop, sample)
            if cut <= low:
                cut = np.nextafter(low, high)
            middle = _partition(columns, rows, axis, cut, start, stop, misplaced)
            lopsided = 8 * min(middle - start, stop - middle) < stop - start
            parts[part, STOP] = parts[new, START] = middle
            parts[new, STOP] = stop
            _fit_box(columns, parts, boxes, part)
            _fit_box(columns, parts, boxes, new)
        for part in range(WIDTH):
            size = parts[part, STOP] - parts[part, START]
            if size <= leaf_size or _widest_axis(boxes, part) < 0:
                parts[part, CHILD] = LEAF
            else:
                parts[part, CHILD] = made
                nodes.parts[made, 0, START] = parts[part, START]
                nodes.parts[made, 0, STOP] = parts[part, STOP]
                made += 1
        done += 1
    return done, made


@step
def _fit_box(columns: Floats, parts: Ints, boxes: Floats, part: int) -> None:
    start, stop = parts[part, START], parts[part, STOP]
    whole = stop - (stop - start) % WIDTH
    tail = (1 << (stop - whole)) - 1
    for axis in range(len(columns)):
        column = columns[axis]
        low = where(tail, load(column, whole), splat(np.inf))
        high = where(tail, load(column, whole), splat(-np.inf))
        for point in range(start, whole, WIDTH):
            low, high = minimum(low, load(column, point)), maximum(high, load(column, point))
        boxes[LOW, axis, part], boxes[HIGH, axis, part] = smallest(low), largest(high)


@inline
def _widest_axis(boxes: Floats, part: int) -> int:
    """Return the axis of the longest side of a part's box, or -1 if the box is a single point."""
    widest, width = -1, 0.0
    for axis in range(boxes.shape[1]):
        side = boxes[HIGH, axis, part] - boxes[LOW, axis, part]
        if side > width:
            widest, width = axis, side
    return widest


@inline
def _fullest_part(parts: Ints, boxes: Floats, size: int) -> int:
    """Return the fullest part that has over `size` points and can be split, or else -1."""
    fullest = -1
    for part in range(WIDTH):
        held = parts[part, STOP] - parts[part, START]
        if held > size and _widest_axis(boxes, part) >= 0:
            fullest, size = part, held
    return fullest


@step
def _sample_median(column: Floats, start: int, stop: int, sample: Floats) -> float:
    for i in range(_SAMPLE):
        # Multiples of the golden ratio spread evenly and fall in step with no period in the data.
        value = column[start + int((i + 1) * 0.6180339887498949 % 1 * (stop - start))]
        at = i
        while at > 0 and sample[at - 1] > value:
            sample[at] = sample[at - 1]
            at -= 1
        sample[at] = value
    return float(sample[_SAMPLE // 2])


@step
def _partition(
    columns: Floats, rows: Ints, axis: int, cut: float, start: int, stop: int, misplaced: Ints
) -> int:
    """Move the points below `cut` to the front, and return where the others begin.

    Misplaced points are listed first and swapped afterwards, so no branch depends on the data.
    """
    column, middle = columns[axis], start
    for point in range(start, stop, WIDTH):
        inside = (1 << min(WIDTH, stop - point)) - 1
        middle += count_bits((load(column, point) < splat(cut)) & inside)
    left, right = start, middle
    while left < middle:
        end, count = min(left + _BATCH, middle), 0
        for point in range(left, end):
            misplaced[0, count] = point
            count += column[point] >= cut
        left, found = end, 0
        while found < count:
            misplaced[1, found] = right
            found += column[right] < cut
            right += 1
        for other in range(len(columns)):
            for i in range(count):
                a, b = misplaced[0, i], misplaced[1, i]
                columns[other, a], columns[other, b] = columns[other, b], columns[other, a]
        for i in range(count):
            a, b = misplaced[0, i], misplaced[1, i]
            rows[a], rows[b] = rows[b], rows[a]
    return middle
