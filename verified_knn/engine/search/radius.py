"""The search within a radius, which is read without rounding."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, spans
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.error_bounds import TINY
from verified_knn.engine.exact.integers import exact_scores
from verified_knn.engine.exact.sort import ABOVE, BELOW, EVERY, NO_OUTPUT, OPEN, Block, Output
from verified_knn.engine.exact.stage import rank
from verified_knn.engine.filters.candidates import BOUND, OVERFLOWED, SURE, Candidates
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.search.layout import Layout
from verified_knn.engine.search.pipeline import Pipeline
from verified_knn.engine.table.convert import require_unmasked
from verified_knn.engine.table.rows import Rows, exact
from verified_knn.engine.table.units import as_written

_HIGHEST = int(sys.float_info.max)
_INFINITE = Fraction(2**40_000)  # above any distance between long doubles


class RadiusGraph(NamedTuple):
    """The rows that a radius search found, laid out as in a CSR matrix.

    Query i has `rows[starts[i]:starts[i + 1]]`, nearest first.

    Attributes:
        starts: (m + 1,) Where each query's entries begin, and then their total.
        rows: The training rows that were found.
        distances: Their distances, rounded as by `KNNIndex.query`.
    """

    starts: Ints
    rows: Ints
    distances: Floats


def stack_graphs(batches: Sequence[RadiusGraph]) -> RadiusGraph:
    """Join the answers to any number of batches of queries, in order."""
    if len(batches) == 1:
        return batches[0]
    total = sum(len(it.rows) for it in batches)
    require_memory(16 * total, f"the {total:,} rows within the radius")
    return RadiusGraph(
        np.concatenate([[0], *(np.diff(it.starts) for it in batches)]).cumsum(),
        np.concatenate([np.empty(0, np.int64), *(it.rows for it in batches)]),
        np.concatenate([np.empty(0), *(it.distances for it in batches)]),
    )


class Balls(NamedTuple):
    """The radius of each query, and whether a row at exactly that length is within it."""

    radii: Array  # (1,) or (m,): doubles, or Python numbers
    inclusive: bool

    def radius(self, query: int) -> Fraction:
        return _exact(self.radii[query % len(self.radii)])

    def take(self, queries: Ints | slice) -> "Balls":
        return self if len(self.radii) == 1 else Balls(self.radii[queries], self.inclusive)

    def between(self, m: int) -> tuple[Floats, Floats]:
        """Return the radii of m queries rounded down and up to doubles, (m,) each."""
        below = above = self.radii
        if self.radii.dtype == object:
            below, above = np.array(list(map(doubles_around, self.radii))).reshape(-1, 2).T
        if len(below) == m:
            return below, above
        return np.broadcast_to(below, m), np.broadcast_to(above, m)


class RadiusSearch:
    """The search of one layout from `some` of a call's queries, each within its radius."""

    def __init__(
        self, layout: Layout, queries: Rows, balls: Balls, some: slice, threads: int
    ) -> None:
        self._layout, self._threads, self._first = layout, threads, some.start or 0
        self._queries, self._balls = queries[some], balls.take(some)
        self._placed, m = layout.place(self._queries), len(self._queries)
        self._belows, self._aboves = self._balls.between(m)
        # A row that scores below this is within the radius.
        self._sure = np.zeros(m) + layout.sure(self._belows, self._placed)

    def counts(self, to_list: bool = False) -> Ints:
        """Count each query's rows. With `to_list`, stop as soon as they are too many to hold."""
        counts, total, sizes = np.zeros(len(self._queries), np.int64), 0, self._layout.groups.sizes

        def use(block: Block, is_crowd: bool) -> None:
            nonlocal total
            counts[block.ids] = block.candidates.passed * (block.candidates.bounds != OVERFLOWED)
            for ids, lists, points in self._inside(block):
                weights = sizes[points] if len(sizes) else None
                counts[ids] += np.bincount(lists, weights, len(ids)).astype(np.int64)
            if to_list:
                total += int(counts[block.ids].sum())
                require_memory(16 * total, f"the first {total:,} rows within the radius")

        self._run(use, self._sure)
        return counts

    def graph(self) -> RadiusGraph:
        """List each query's rows. Counting comes first, to allocate once or to refuse early."""
        starts = np.append(0, self.counts(to_list=True).cumsum())
        total = int(starts[-1])
        require_memory(16 * total, f"the {total:,} rows within the radius")
        out = Output.of(total, 1, True, False)._replace(wanted=0, starts=starts)
        self._run(lambda block, _: rank(self._placed.pairs, block, EVERY, True, out))
        return RadiusGraph(starts, out.rows, out.lengths)

    def pairs(self, encode: Callable[[Ints, Ints], Ints]) -> Ints:
        """Return `encode(queries, rows)` of all the pairs within the radius, in no order."""
        groups, found = self._layout.groups, [np.empty(0, np.int64)]
        total = checked = 0

        def keep(owners: Ints, points: Ints) -> None:
            nonlocal total, checked
            if (total := total + groups.count(points)) > checked:
                require_memory(32 * total, f"the first {total:,} rows within the radius")
                checked = total + total // 4
            sizes, rows = groups.living_rows(points)
            owners = owners + self._first if self._first else owners
            found.append(encode(owners if sizes is None else owners.repeat(sizes), rows))

        def use(block: Block, is_crowd: bool) -> None:
            (starts, points, scores, bounds, passed, scratch), size = block.candidates, block.size
            owners, points = block.ids.repeat(starts[1:] - starts[:-1]), points[:size]
            if len(in_doubt := (scores[:size] >= self._sure.take(block.ids).min()).nonzero()[0]):
                doubtful = in_doubt.searchsorted(starts), points[in_doubt], scores[in_doubt]
                block = Block.of(block.ids, Candidates(*doubtful, bounds, passed, scratch), size)
                for ids, lists, inside in self._inside(block):
                    keep(ids[lists], inside)
                owners, points = np.delete(owners, in_doubt), np.delete(points, in_doubt)
            keep(owners, points)

        self._run(use)
        return np.concatenate(found)

    def _run(self, use: Callable[[Block, bool], object], sure: Floats | float = 0.0) -> None:
        """Give `use` each block of candidates. Rows that score below `sure` are only counted."""
        layout, limits = self._layout, np.zeros((len(self._queries), 3))
        limits[:, BOUND], limits[:, SURE] = layout.reach(self._aboves, self._placed), sure
        Pipeline(layout, self._placed, 0, self._threads, use).run(None, 0, layout.margin, limits)

    def _inside(self, block: Block) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield some queries, and the list and the point of each candidate within their radius."""
        ranked = rank(self._placed.pairs, block, EVERY, True, NO_OUTPUT) if block.size else []
        for ids, (starts, points, *_), (estimates, _, _, facts, _) in ranked:
            done = (facts[:, OPEN] == 0).nonzero()[0]
            at, lists = spans(starts[done], starts[done + 1]), done.repeat(np.diff(starts)[done])
            lengths = estimates[BELOW, at], estimates[ABOVE, at]
            is_inside = self._are_inside(ids[lists], points[at], *lengths)
            yield ids, lists[is_inside], points[at[is_inside]]

    def _are_inside(self, owners: Ints, points: Ints, floors: Floats, ceilings: Floats) -> Bools:
        layout, balls = self._layout, self._balls
        below, above = self._belows[owners], self._aboves[owners]
        inside = ceilings <= below if balls.inclusive else floors < below
        inside |= (ceilings <= below) & (below < above)
        # The radius and a length may lie between the same two doubles.
        for i in (~inside & (below < above) & (floors < above)).nonzero()[0].tolist():
            row = layout.rows()[layout.groups.rows[points[i], None]]
            [score], unit = exact_scores(layout.metric, row, self._queries[owners[i, None]])
            limit = layout.metric.score_of(balls.radius(owners[i])) * unit
            inside[i] = score <= limit if balls.inclusive else score < limit
        return inside


def doubles_around(length: int | Fraction) -> tuple[float, float]:
    near = float(min(max(length, -_HIGHEST), _HIGHEST))
    below = math.nextafter(near, -math.inf) if near > length else near
    return below, math.nextafter(near, math.inf) if near < length else near


def read_radii(
    radius: Any,
    m: int,
    denominator: int | None = None,
    name: str = "radius",
    is_signed: bool = False,
) -> Array:
    """Read one radius, or one for each of m queries, as an array of shape (1,) or (m,).

    With a `denominator` they are read as written, and multiplied by it. A negative one is refused,
    unless the metric `is_signed`.
    """
    is_plain = type(radius) in (float, int, np.float64) and denominator is None
    if is_plain and TINY <= radius <= 2**53:
        return np.array([radius], np.float64)
    require_unmasked(radius, name)
    is_one = isinstance(radius, Real | Decimal | str) or not hasattr(radius, "__len__")
    # Through objects, since numpy would round a list's long integers beside its floats.
    is_list = isinstance(radius, list | tuple)
    radii = np.array([radius] if is_one else radius, object if is_one or is_list else None)
    if radii.shape not in ((), (1,), (m,), (m, 1)):
        raise ValueError(
            f"{name} must be one number, or one for each of the {m:,} queries, but has shape "
            f"{radii.shape}."
        )
    radii = radii.reshape(-1)
    lowest, rule = (-math.inf, "a number") if is_signed else (0, "a number, 0 or more")
    if radii.dtype.kind != "f" or not (radii >= lowest).all():
        for i, each in enumerate(radii):
            if not isinstance(each, Real | Decimal) or each != each or each < lowest:
                place = name if is_one else f"{name}[{i}]"
                raise ValueError(f"{place} must be {rule}, but is {brief(each)}.")
    require_exact_mode(radii, "the radius")
    if radii.dtype.kind == "f" and radii.itemsize <= 8 and denominator is None:
        return radii.astype(np.float64)
    unit = denominator or 1
    return np.array([_exact(each, denominator is not None) * unit for each in radii], object)


def _exact(radius: Any, written: bool = False) -> Fraction:
    if radius in (math.inf, -math.inf):
        return _INFINITE if radius > 0 else -_INFINITE
    return Fraction(as_written(radius) if written else exact(radius))
