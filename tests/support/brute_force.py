"""True radii of tiny problems, in fractions, by methods that share nothing with the library's."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np

FAR = 10**7  # stands for no bound: the cells of small whole points have no corner this far out


def exact_size(move, norm):
    """The norm of an exact move; for L2, its square."""
    steps = [abs(step) for step in move]
    return {"l2": sum(step * step for step in steps), "linf": max(steps), "l1": sum(steps)}[norm]


def raised(length, norm):
    """A float length, exactly, in the terms of `exact_size`."""
    return length if length == math.inf else Fraction(length) ** (2 if norm == "l2" else 1)


def move_between(x, z):
    return [Fraction(b) - Fraction(a) for a, b in zip(x, z, strict=True)]


def winner(labels, count_ties=True):
    votes = Counter(labels)
    leaders = [label for label in votes if votes[label] == max(votes.values())]
    return None if count_ties and len(leaders) > 1 else min(leaders)


def first_rows(X, z, K):
    return sorted(range(len(X)), key=lambda row: exact_size(move_between(X[row], z), "l2"))[:K]


def knn_radius(X, y, K, x, norm, bounds, scale=(1, 1), count_ties=True):
    """The radius of Euclidean K-NN in 1-D or 2-D, as `exact_size` has it, and whether a cell
    with an inside reaches it. Every set of K rows is tried, and its cell cut out as a polygon."""
    width = len(x)
    X, x = [(*p, 0)[:2] for p in X], (*x, 0)[:2]
    low, high = bounds or ([-FAR] * width, [FAR] * width)
    (left, bottom), (right, top) = (*low, 0)[:2], (*high, 0)[:2]
    box = [(left, bottom), (right, bottom), (right, top), (left, top)]
    box = [(Fraction(a), Fraction(b)) for a, b in box]
    answer = winner((y[row] for row in first_rows(X, x, K)), count_ties)
    if answer is None:
        return 0, True
    found = [(math.inf, False)]
    for near in combinations(range(len(X)), K):
        if winner((y[row] for row in near), count_ties) == answer:
            continue
        cell = box
        for inner, outer in product(near, set(range(len(X))) - set(near)):
            cell = _cut(cell, X[inner], X[outer])
        if not cell:
            continue
        # If the middle of a flat cell belongs to other rows, then all of it does.
        middle = [sum(values) / len(cell) for values in zip(*cell, strict=True)]
        if set(first_rows(X, middle, K)) == set(near):
            is_flat = len(set(cell)) == 1 if width == 1 else _area(cell) == 0
            centre, *corners = (_in_units(point, scale) for point in (x, *cell))
            found.append((_distance_to(corners, centre, norm), is_flat))
    radius, is_flat = min(found)
    return radius, not is_flat


def _in_units(point, scale):
    return tuple(Fraction(v) / Fraction(unit) for v, unit in zip(point, (*scale, 1), strict=False))


def _edges(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def _area(polygon):
    return sum(a[0] * b[1] - a[1] * b[0] for a, b in _edges(polygon)) / 2


def _cut(polygon, inner, outer):
    """The part of a convex polygon that is at least as near to `inner` as to `outer`."""
    (a, b), (c, d) = map(Fraction, inner), map(Fraction, outer)
    limit = (c * c + d * d - a * a - b * b) / 2
    excess = {point: (c - a) * point[0] + (d - b) * point[1] - limit for point in polygon}
    kept = []
    for start, end in _edges(polygon):
        if excess[start] <= 0:
            kept.append(start)
        if excess[start] * excess[end] < 0:
            share = excess[start] / (excess[start] - excess[end])
            kept.append(tuple(s + share * (e - s) for s, e in zip(start, end, strict=True)))
    return kept


def _distance_to(polygon, x, norm):
    """The nearest point is on an edge, since a query that is in another's cell is on its edge.

    Along an edge, each norm is least at an end or where the move is level, upright, diagonal or
    square to the edge.
    """
    sizes = []
    for start, end in _edges(polygon):
        (u, v), (du, dv) = move_between(x, start), move_between(start, end)
        lines = [(u, du), (v, dv), (u + v, du + dv), (u - v, du - dv)]
        lines.append((u * du + v * dv, du * du + dv * dv))
        shares = [0, 1, *(-value / slope for value, slope in lines if slope)]
        sizes += [exact_size((u + t * du, v + t * dv), norm) for t in shares if 0 <= t <= 1]
    return min(sizes)


def flips(model, points, x):
    """Where a scikit-learn model's vote is tied, or goes otherwise than at `x`."""
    votes = model.predict_proba(np.vstack([x, points]))
    tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    return (tied | (votes.argmax(axis=1) != votes[0].argmax()))[1:]


def trees_radius(model, x, norm, bounds, scale=(1, 1, 1), count_ties=True):
    """The radius of a tree or forest, by asking it on both sides of every threshold."""
    trees = [tree.tree_ for tree in getattr(model, "estimators_", [model])]
    axes = []
    for column, value in enumerate(x):
        cuts = {cut for tree in trees for cut in tree.threshold[tree.feature == column]}
        values = {value, *(side for cut in cuts for side in _both_sides(cut))}
        axes.append(
            [v for v in values if not bounds or bounds[0][column] <= v <= bounds[1][column]]
        )
    points = np.array(list(product(*axes)), float)
    changed = flips(model, points, x) if count_ties else model.predict(points) != model.predict([x])
    moves = (_in_units(move_between(x, z), scale) for z in points[changed])
    return min((exact_size(move, norm) for move in moves), default=math.inf)


def _both_sides(threshold):
    """The last double that goes left and the first that goes right, by bisection."""
    left, right = threshold - 1, threshold + 1
    while left < (middle := (left + right) / 2) < right:
        goes_left = float(np.float32(middle)) <= threshold
        left, right = (middle, right) if goes_left else (left, middle)
    return left, right
