"""Narrowing down which rows of different labels could be close, without trying every pair.

The search runs on a grid whose step is a small part of the gap. Snapping to the grid shortens a
difference or lengthens it by under one step, and clamping only shortens it. So rows closer than
the gap are under `STEPS_IN_GAP + width` steps apart, in every metric, and are never missed.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain, repeat
from operator import itemgetter, sub
from statistics import median_low
from typing import TypeAlias

# Whole numbers, held as floats because those are faster. Under 2**51 they subtract exactly.
Cell: TypeAlias = tuple[float, ...]
Measure: TypeAlias = Callable[[Cell, Cell], float]

STEPS_IN_GAP = 2**24
FARTHEST_STEP = 2**50
FEW_PAIRS = 1024

MEASURES: dict[str, Measure] = {
    "euclidean": math.dist,
    "manhattan": lambda p, q: sum(map(abs, map(sub, p, q))),
    "chebyshev": lambda p, q: max(map(abs, map(sub, p, q))),
}


def close_pairs(
    points: Sequence[tuple[int, ...]],
    labels: Sequence[str],
    rows: Iterable[int],
    metric: str,
    gap: Fraction,
) -> Iterator[tuple[int, int]]:
    """Yield every pair of `rows` that differ in label and are closer than `gap`.

    It may also yield pairs that are not, so the caller decides each exactly. Of equal rows with
    equal labels, one stands for all.
    """
    distinct = list({(points[row], labels[row]): row for row in rows}.values())
    if gap == 0 or not distinct:
        return
    rows_at: dict[str, dict[Cell, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, cell in zip(distinct, snap([points[row] for row in distinct], gap), strict=True):
        rows_at[labels[row]][cell].append(row)

    # Euclidean distance needs only √width more, which leaves room for the rounding of math.dist.
    reach = STEPS_IN_GAP + len(points[0])
    for one, other in opposed_groups(list(rows_at.values())):
        for p, q in close_cells(list(one), list(other), MEASURES[metric], reach):
            yield from ((i, j) for i in one[p] for j in other[q])


def snap(points: Sequence[tuple[int, ...]], gap: Fraction) -> Iterator[Cell]:
    """Each point's grid cell, counted from the median so that a large offset is not clamped."""
    numerator, denominator = (STEPS_IN_GAP / gap).as_integer_ratio()
    columns = []
    for column in zip(*points, strict=True):
        middle = median_low(column)
        steps = ((x - middle) * numerator // denominator for x in column)
        columns.append([float(max(-FARTHEST_STEP, min(step, FARTHEST_STEP))) for step in steps])
    return zip(*columns, strict=True)


def opposed_groups(
    classes: Sequence[dict[Cell, list[int]]],
) -> Iterator[tuple[dict[Cell, list[int]], dict[Cell, list[int]]]]:
    """Halve the classes again and again, so that any two are on opposite sides once."""
    if len(classes) < 2:
        return
    first, second = classes[: len(classes) // 2], classes[len(classes) // 2 :]
    yield merged(first), merged(second)
    yield from chain(opposed_groups(first), opposed_groups(second))


def merged(classes: Sequence[dict[Cell, list[int]]]) -> dict[Cell, list[int]]:
    rows_at: dict[Cell, list[int]] = defaultdict(list)
    for cells in classes:
        for cell, rows in cells.items():
            rows_at[cell] += rows
    return rows_at


def close_cells(
    one: list[Cell], other: list[Cell], measure: Measure, reach: float
) -> Iterator[tuple[Cell, Cell]]:
    """Yield the pairs, a cell from each side, that are less than `reach` apart."""
    if len(one) * len(other) > FEW_PAIRS:
        one = near_box(one, other, reach)
        other = near_box(other, one, reach)
    if not one or not other:
        return
    if len(one) * len(other) <= FEW_PAIRS:
        for p in one:
            if min(map(measure, repeat(p), other)) < reach:
                yield from ((p, q) for q in other if measure(p, q) < reach)
    elif len(one) >= len(other):
        for half in halves(one):
            yield from close_cells(half, other, measure, reach)
    else:
        for half in halves(other):
            yield from close_cells(one, half, measure, reach)


def near_box(cells: list[Cell], others: list[Cell], reach: float) -> list[Cell]:
    """Drop the cells that, on some axis, are out of reach of all the others."""
    for axis, column in enumerate(zip(*others, strict=True)):
        low, high = min(column) - reach, max(column) + reach
        cells = [cell for cell in cells if low < cell[axis] < high]
    return cells


def halves(cells: list[Cell]) -> tuple[list[Cell], list[Cell]]:
    """Split at the median of the axis along which the cells spread most."""
    spreads = [max(column) - min(column) for column in zip(*cells, strict=True)]
    ordered = sorted(cells, key=itemgetter(spreads.index(max(spreads))))
    return ordered[: len(cells) // 2], ordered[len(cells) // 2 :]
