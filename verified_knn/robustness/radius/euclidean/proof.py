"""The screening of rows before a search, and the steps by which a certificate repeats both.

docs/reference/certificate-format.md describes the steps.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.radius.bracket import COUNT, Step
from verified_knn.robustness.radius.euclidean.active_set import INSIDE
from verified_knn.robustness.radius.euclidean.constraints import UPPER_BOUND
from verified_knn.robustness.radius.euclidean.geometry import (
    Projection,
    QueryGeometry,
    after_excusing,
)
from verified_knn.robustness.radius.euclidean.tree import NEITHER, WHOLE
from verified_knn.spec.certificates.writing import write_number


class Screening:
    """For each row, a floor: a move below which it is not among the K nearest of a flip.

    A friend has to pass one of the K nearest rows, and an enemy all but K // 2 of the friends.
    """

    def __init__(self, geometry: QueryGeometry) -> None:
        self.geometry, K = geometry, geometry.neighbors.K
        friends, enemies = geometry.friends, geometry.enemies
        self._nearest, self._guards = geometry.rows[:K], friends[: K + 2]
        self.floors = np.empty(len(geometry.points))
        self.floors[friends] = geometry.single_bounds(friends, self._nearest).min(axis=1)
        self.floors[enemies] = after_excusing(geometry.single_bounds(enemies, self._guards), K // 2)
        self._first_floors = self.floors.copy()

    def tighten(self) -> None:
        """Also hold each enemy that is still in reach against the friends nearest to itself."""
        geometry = self.geometry
        alive = geometry.enemies[self.floors[geometry.enemies] < geometry.cutoff]
        guarded = geometry.guarded_bounds(alive, geometry.neighbors.K // 2)
        self.floors[alive] = np.maximum(self.floors[alive], guarded)

    def steps(self, is_dropped: Bools, lower: float) -> Iterator[Step]:
        """Yield the steps that drop these enemies, whose floors are at least `lower`."""
        geometry = self.geometry
        if geometry.neighbors.horizon < math.inf:  # for the rows that a view leaves out
            yield {"screen": geometry.neighbors.rows[self._nearest].tolist()}
        # The checker tries every guard on every enemy, so begin with few.
        for guards in (self._guards[: geometry.neighbors.K // 2 + 1], self._guards):
            yield {"screen": geometry.neighbors.rows[guards].tolist()}
        is_left = is_dropped & (self._first_floors < lower)
        for enemy in geometry.enemies[is_left[geometry.enemies]].tolist():
            guards = geometry.guards[enemy]
            ahead = guards[geometry.single_bounds(np.array([enemy]), guards)[0] >= lower]
            yield from self._keep_out(enemy, ahead[: geometry.neighbors.K // 2 + 1].tolist())

    def closing_steps(self, found: Projection, is_dropped: Bools) -> Iterator[Step]:
        """Yield the steps that close a case by a projection, whose rivals cannot be inside."""
        geometry = self.geometry
        for rival in found.blockers:
            is_friend = geometry.neighbors.codes[rival] == geometry.bracket.answer
            ahead = self._nearest.tolist() if is_friend and is_dropped[rival] else []
            yield from self._keep_out(rival, ahead)
        # A proof that a region is empty has fractions, which a certificate holds as text.
        sides = zip(found.pairs[:, 0], found.weights.tolist(), strict=True)
        weights = [weight if near < 0 else write_number(weight) for near, weight in sides]
        yield _conflict(geometry, *_as_training_rows(geometry, found.pairs), weights)

    def _keep_out(self, row: int, ahead: list[int]) -> Iterator[Step]:
        """Yield the steps that put a row outside, since those ahead of it leave it no place."""
        row, *ahead = self.geometry.neighbors.rows[[row, *ahead]].tolist()
        yield from ({"split": each} for each in (row, *ahead))
        yield COUNT
        yield from (_conflict(self.geometry, [row], [guard], [1.0]) for guard in reversed(ahead))


class Logged(NamedTuple):
    """A copy of a `Log`, whose events name training rows."""

    events: Ints
    pairs: Ints
    weights: Floats


def replay(geometry: QueryGeometry, history: Iterable[Logged | list[Step]]) -> list[Step]:
    """Return a finished tree as steps. A list of steps in `history` closes the node of its time.

    The checker takes the inside of a split first. So the reason against a row's outside waits
    until the rest of the node is closed.
    """
    steps: list[Step | None] = []
    waiting: list[Step | None] = []  # None stands for an outside that the search comes back to
    # Most rows that a count puts outside are in no conflict, so only a gap is left for their steps.
    gaps: dict[int, slice] = {}

    def close_node(*closing: Step) -> None:
        steps.extend(closing)
        while waiting and (reason := waiting.pop()) is not None:
            steps.append(reason)

    for part in history:
        if isinstance(part, list):
            close_node(*part)
            continue
        near, far = _as_training_rows(geometry, part.pairs)
        weights, start = part.weights.tolist(), 0
        for row, side, stop in zip(*part.events.T.tolist(), strict=True):
            reason: Step = COUNT
            if stop > start:
                rivals = far[start:stop]
                reason = _conflict(geometry, near[start:stop], rivals, weights[start:stop])
                start = stop
                for rival in rivals:
                    if gap := gaps.pop(rival, None):
                        steps[gap] = {"split": rival}, COUNT
            if row == WHOLE:
                close_node(reason)
            elif side != INSIDE:
                steps.append({"split": row})
                waiting.append(None if side == NEITHER else reason)
            elif reason is COUNT:
                gaps[row] = slice(len(steps), len(steps) + 2)
                steps += None, None
            else:
                steps += {"split": row}, reason
    return [step for step in steps if step is not None]


def _as_training_rows(geometry: QueryGeometry, pairs: Ints) -> tuple[list[int], list[int]]:
    """Return the two sides of these pairs. A feature bound stays as it is."""
    named, is_row = pairs.copy(), pairs[:, 0] >= 0
    named[is_row] = geometry.neighbors.rows[pairs[is_row]]
    return named[:, 0].tolist(), named[:, 1].tolist()


def _conflict(geometry: QueryGeometry, near: list[int], far: list[int], weights: list[Any]) -> Step:
    """Return the step that adds up these constraints, of rows and of bounds, with the weights."""
    by_column: dict[int, Fraction] = {}
    while min(near, default=0) < 0:
        place = near.index(min(near))
        sign, column = 1 if near.pop(place) == UPPER_BOUND else -1, far.pop(place)
        weight = sign * Fraction(weights.pop(place)) / Fraction(geometry.factor)
        by_column[column] = by_column.get(column, 0) + weight
    lists = {"near": near, "far": far, "columns": [*by_column], "weights": weights}
    lists["column_weights"] = [*by_column.values()]
    return {"conflict": lists}
