"""Build the flat k-d tree.

A node holds up to eight *parts*, made by up to seven k-d splits, so that one vector instruction
works on the boxes of all its children. A part is a range of points. It is a leaf or the next node.
"""

from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.jit import inline, kernel, step
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.simd import (
    WIDTH,
    count_bits,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    where,
)

START, STOP, CHILD = range(3)
LOW, HIGH = range(2)
LEAF = -1  # in place of a child's node number

_SAMPLE = 15  # points drawn to estimate a median
_BATCH = 256  # misplaced points swapped at a time


class Nodes(NamedTuple):
    """The tree, breadth first from node 0."""

    parts: Ints  # (nodes, 8, 3): START, STOP and CHILD of each part
    boxes: Floats  # (nodes, 2, d, 8): LOW and HIGH corners; an unused part is infinitely far


def build_nodes(columns: Floats, rows: Ints, leaf_size: int) -> Nodes:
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
            cut = (
                _sample_median(columns[axis], start, stop, sample) if lopsided else (low + high) / 2
            )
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
    """The longest side of a part's box, or -1 if the box is a single point."""
    widest, width = -1, 0.0
    for axis in range(boxes.shape[1]):
        side = boxes[HIGH, axis, part] - boxes[LOW, axis, part]
        if side > width:
            widest, width = axis, side
    return widest


@inline
def _fullest_part(parts: Ints, boxes: Floats, size: int) -> int:
    """The part with the most points, above `size`, that can be split; or -1."""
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
