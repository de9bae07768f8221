"""The regions in which a vote is lost, and attacks that project the query onto a few of them."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.radius.bracket import WORTHWHILE, OutOfTime
from verified_knn.robustness.radius.descent import nearest_flips, sample_flips, walk_towards
from verified_knn.robustness.radius.euclidean.geometry import QueryGeometry, Region

_STARTS = 8  # of `attack`


class FlipPattern(NamedTuple):
    """So many `enemies` are ahead of all friends but at most `friends`; together they are K.

    If that alone does not cost the win, the first `of_rival` of them are of the class `rival`.
    """

    enemies: int
    friends: int
    rival: int | None = None
    of_rival: int = 0

    def rivals(self, geometry: QueryGeometry, insiders: tuple[int, ...]) -> Ints:
        """Return the rows that the insiders must beat. A third class could split their vote."""
        if self.rival is None:
            return geometry.friends
        others = geometry.neighbors.codes != self.rival
        others[list(insiders)] = False
        return np.asarray(geometry.rows[others[geometry.rows]])


def flip_patterns(geometry: QueryGeometry) -> list[FlipPattern]:
    """Return patterns that between them cover every vote that changes the answer, and no other."""
    K = geometry.neighbors.K
    counts = np.bincount(geometry.neighbors.codes[geometry.enemies])
    classes = np.flatnonzero(counts).tolist()
    counts = counts[classes]
    extra = np.array([c in geometry.bracket.wins_ties_with for c in classes], np.int64)
    found: list[FlipPattern] = []
    for friends in range(K // 2, -1, -1):
        enemies, needed = K - friends, friends + extra
        if enemies > len(geometry.enemies):
            break
        # With so few friends, some class has the votes it needs however the enemies are split.
        if friends == 0 or np.minimum(counts, needed - 1).sum() < enemies:
            return [*found, FlipPattern(enemies, friends)]
        found += [
            FlipPattern(enemies, friends, rival, votes)
            for rival, votes, count in zip(classes, needed.tolist(), counts, strict=True)
            if votes <= min(count, enemies)
        ]
    return found


def flip_region(geometry: QueryGeometry, insiders: Ints, excused: Ints) -> Region | None:
    """Return the region where these enemies lead all other friends, if the vote is lost there."""
    codes, chosen = geometry.neighbors.codes[insiders], tuple(insiders.tolist())
    for pattern in flip_patterns(geometry):
        if pattern.rival is None:
            fits = len(insiders) >= pattern.enemies
        else:
            votes = (codes == pattern.rival).sum()
            fits = len(insiders) == pattern.enemies and votes >= pattern.of_rival
        if fits:
            return Region(chosen, pattern.rivals(geometry, chosen), frozenset(excused.tolist()))
    return None


def attack(geometry: QueryGeometry) -> None:
    """Look for a good example, in half of the time left, so that the search can discard more."""
    bracket, patterns = geometry.bracket, flip_patterns(geometry)
    if not patterns:
        return
    with bracket.spending(0.5), suppress(OutOfTime):
        targets = nearest_flips(bracket, geometry.neighbors.X[geometry.enemies], _STARTS)
        if bracket.example is None:  # the bounds may keep every training row from a flip
            sample_flips(bracket)
        _descend(geometry, patterns, targets)


def _descend(geometry: QueryGeometry, patterns: list[FlipPattern], targets: Floats) -> None:
    """Go from region to region, starting at `targets`, or else at the bracket's example."""
    bracket = geometry.bracket
    if len(targets) == 0:
        if bracket.example is None:
            return
        targets = bracket.example[None]
    tried: set[tuple[frozenset[int], frozenset[int]]] = set()
    for point in walk_towards(bracket, targets) * geometry.factor:
        reached = math.inf
        # Project onto the region around the point, then look again from just before its edge.
        while bracket.seconds_left > 0 and (region := _region_around(geometry, point, patterns)):
            if (key := (frozenset(region.insiders), region.excused)) in tried:
                break
            tried.add(key)
            found = geometry.project(region, WORTHWHILE * reached)
            if found.move is None:
                break
            if found.lower < geometry.cutoff:
                geometry.enter(region, found)
            reached, point = found.lower, geometry.x + 0.999 * found.move


def attack_cells(geometry: QueryGeometry, count: int) -> None:
    """Project onto the cells of the nearest `count` training rows that are answered otherwise.

    A cell is where the same K rows are the nearest.
    """
    bracket = geometry.bracket
    for target in nearest_flips(bracket, geometry.neighbors.X, count):
        distances = geometry.distances_from(target * geometry.factor)
        nearest = np.argsort(distances, kind="stable")[: geometry.neighbors.K].tolist()
        region = Region(tuple(nearest), geometry.rows, frozenset(nearest))
        found = geometry.project(region, geometry.cutoff)
        if found.move is not None:
            geometry.enter(region, found)


def _region_around(
    geometry: QueryGeometry, point: Floats, patterns: list[FlipPattern]
) -> Region | None:
    """Return the region of a lost vote that is made of the rows nearest to `point`."""
    distances, codes = geometry.distances_from(point), geometry.neighbors.codes
    K = geometry.neighbors.K
    friends = geometry.friends[np.argsort(distances[geometry.friends])[: K + 1]]
    enemies = geometry.enemies[np.argsort(distances[geometry.enemies])[:K]]
    # From the fewest friends up: the first that fits is the roomiest.
    for pattern in reversed(patterns):
        insiders = enemies[: pattern.enemies]
        if (
            pattern.rival is not None
            and (codes[insiders] == pattern.rival).sum() < pattern.of_rival
        ):
            continue
        first_beaten = distances[friends[pattern.friends :]].min(initial=math.inf)
        if distances[insiders[-1]] <= first_beaten or pattern is patterns[0]:
            chosen = tuple(insiders.tolist())
            excused = frozenset(friends[: pattern.friends].tolist())
            return Region(chosen, pattern.rivals(geometry, chosen), excused)
    return None
