"""Where the checkers' tree should cut. It is not trusted: the theorems hold for every layout."""

from collections.abc import Sequence

from verified_knn.spec.proved.values import Tagged

UNCUT = ("Uncut",)
SAMPLED_PER_LEAF = 4
MAX_DEPTH = 40


def suggest_layout(points: Sequence[Sequence[int]], leaf_size: int) -> Tagged:
    """Halve the points along their widest spread, until about `leaf_size` are left."""
    return _cut(points[:: max(leaf_size // SAMPLED_PER_LEAF, 1)], MAX_DEPTH)


def _cut(sample: Sequence[Sequence[int]], depth: int) -> Tagged:
    if len(sample) <= SAMPLED_PER_LEAF or depth == 0:
        return UNCUT
    spreads = [max(column) - min(column) for column in zip(*sample, strict=True)]
    if not any(spreads):
        return UNCUT
    axis = spreads.index(max(spreads))
    values = sorted(point[axis] for point in sample)
    threshold = max(values[len(values) // 2], values[0] + 1)  # so that neither side is empty
    below = [point for point in sample if point[axis] < threshold]
    above = [point for point in sample if point[axis] >= threshold]
    return ("Cut", axis, threshold, _cut(below, depth - 1), _cut(above, depth - 1))
