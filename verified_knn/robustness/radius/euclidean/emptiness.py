"""Exact proofs that a region is empty, where rounding cannot tell that from flat or far away.

On a grid, four rows often lie on one circle, and a region may shrink to its centre. There the
order of the rows decides. An insider must be strictly nearer than a rival that comes before it.
"""

import math
from bisect import bisect_left, bisect_right
from fractions import Fraction

import numpy as np

from verified_knn.robustness.radius.euclidean.constraints import UPPER_BOUND
from verified_knn.robustness.radius.euclidean.geometry import Projection, QueryGeometry, Region

_MOST_CONSTRAINTS = 24  # elimination in fractions is too slow for more
_MANY_TIES = 100


def shadowed(geometry: QueryGeometry, region: Region) -> Projection | None:
    """Prove a region empty if an earlier rival lies at the very same point as an insider."""
    if not geometry.neighbors.rule.ties_by_row:
        return None
    X, distance = geometry.neighbors.X, geometry.distances.__getitem__
    for insider in region.insiders:
        start = bisect_left(region.rivals, distance(insider), key=distance)
        stop = bisect_right(region.rivals, distance(insider), start, key=distance)
        if stop - start > _MANY_TIES:
            geometry.bracket.check_clock()
        for rival in region.rivals[start:stop].tolist():
            if rival < insider and rival not in region.excused and (X[rival] == X[insider]).all():
                return Projection(math.inf, None, np.array([[insider, rival]]), np.ones(1))
    return None


def proof_of_emptiness(geometry: QueryGeometry, hint: Projection) -> Projection | None:
    """Find fractions by which the constraints of `hint` add up to 0 <= a negative, or 0 < 0."""
    if not geometry.neighbors.rule.ties_by_row or not 0 < len(hint.pairs) <= _MOST_CONSTRAINTS:
        return None
    geometry.bracket.check_clock()
    pairs = hint.pairs.tolist()
    normals, limits = zip(*(_exact_constraint(geometry, *pair) for pair in pairs), strict=True)
    weights = _cancelling_weights(normals, hint.weights.tolist())
    if min(weights) < 0:
        return None
    total = sum(weight * limit for weight, limit in zip(weights, limits, strict=True))
    is_strict = any(
        weight > 0 and rival < insider
        for weight, (insider, rival) in zip(weights, pairs, strict=True)
    )
    if total > 0 or (total == 0 and not is_strict):
        return None
    # These weights are for the model's own units, in which a bound on a feature counts otherwise.
    in_points = np.array(weights)
    in_points[hint.pairs[:, 0] < 0] *= Fraction(geometry.factor)
    return Projection(math.inf, None, hint.pairs, in_points)


def _exact_constraint(
    geometry: QueryGeometry, insider: int, rival: int
) -> tuple[list[Fraction], Fraction]:
    """Return the a and b of the constraint a·z <= b on the point z itself, in fractions."""
    X, bracket = geometry.neighbors.X, geometry.bracket
    if insider < 0:
        sign, side = (1, bracket.high) if insider == UPPER_BOUND else (-1, bracket.low)
        normal = [Fraction(sign * (j == rival)) for j in range(X.shape[1])]
        return normal, sign * Fraction(side[rival])
    normal, limit = [], Fraction()
    for j, (p, e) in enumerate(
        zip(map(Fraction, X[rival]), map(Fraction, X[insider]), strict=True)
    ):
        is_frozen = geometry.units[j] == 0
        normal.append(Fraction() if is_frozen else p - e)
        limit += (p * p - e * e) / 2 - ((p - e) * Fraction(bracket.x[j]) if is_frozen else 0)
    return normal, limit


def _cancelling_weights(normals: tuple[list[Fraction], ...], guess: list[float]) -> list[Fraction]:
    """Return weights under which the normals add up to exactly 0. Free ones follow `guess`."""
    solved: dict[int, list[Fraction]] = {}  # an equation for each weight that is not free
    for feature in zip(*normals, strict=True):
        equation = list(feature)
        for pivot, known in solved.items():
            equation = _eliminate(equation, known, pivot)
        first = next((i for i, factor in enumerate(equation) if factor), None)
        if first is not None:
            equation = [factor / equation[first] for factor in equation]
            solved = {pivot: _eliminate(known, equation, first) for pivot, known in solved.items()}
            solved[first] = equation
        if len(solved) == len(guess):
            break
    free = [Fraction(0 if i in solved else weight) for i, weight in enumerate(guess)]
    return [
        -sum((a * b for a, b in zip(solved[i], free, strict=True)), Fraction())
        if i in solved
        else weight
        for i, weight in enumerate(free)
    ]


def _eliminate(equation: list[Fraction], known: list[Fraction], pivot: int) -> list[Fraction]:
    return [a - equation[pivot] * b for a, b in zip(equation, known, strict=True)]
