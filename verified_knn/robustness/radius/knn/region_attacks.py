"""Attacks on Euclidean K-NN that project the query onto a few regions of a lost vote."""

import math

import numpy as np

from verified_knn.engine.internal import Floats
from verified_knn.robustness.radius.bracket import WORTHWHILE
from verified_knn.robustness.radius.descent import nearest_flips, walk_towards
from verified_knn.robustness.radius.knn.flip_patterns import FlipPattern, flip_patterns
from verified_knn.robustness.radius.knn.geometry import QueryGeometry, Region


def attack(geometry: QueryGeometry, targets: Floats) -> None:
    """Find a good example quickly, so that the search can discard most of its nodes.

    It starts from `targets`, which are answered otherwise, or else from the bracket's example.
    """
    bracket, ways = geometry.bracket, flip_patterns(geometry)
    if len(targets) == 0:
        if bracket.example is None:
            return
        targets = bracket.example[None]
    tried: set[tuple[frozenset[int], frozenset[int]]] = set()
    for point in walk_towards(bracket, targets) * geometry.scale:
        reached = math.inf
        # Project onto the region around the point, then look again from just before its edge.
        while bracket.seconds_left > 0 and (region := _region_around(geometry, point, ways)):
            if (key := (frozenset(region.leaders), region.excused)) in tried:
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

    This is the approximate attack of Yang, Rashtchian, Wang and Chaudhuri (2020). A cell is
    where the same K rows are the nearest.
    """
    bracket = geometry.bracket
    for target in nearest_flips(bracket, geometry.neighbors.X, count):
        distances = geometry.distances_from(target * geometry.scale)
        nearest = np.argsort(distances, kind="stable")[: geometry.neighbors.K].tolist()
        region = Region(tuple(nearest), geometry.rows, frozenset(nearest))
        found = geometry.project(region, geometry.cutoff)
        if found.move is not None:
            geometry.enter(region, found)


def _region_around(
    geometry: QueryGeometry, point: Floats, ways: list[FlipPattern]
) -> Region | None:
    """The region of a lost vote that is made of the rows nearest to `point`."""
    distances, codes = geometry.distances_from(point), geometry.neighbors.codes
    K = geometry.neighbors.K
    friends = geometry.friends[np.argsort(distances[geometry.friends])[: K + 1]]
    enemies = geometry.enemies[np.argsort(distances[geometry.enemies])[:K]]
    # From the fewest friends up: the first that fits is the roomiest.
    for pattern in reversed(ways):
        leaders = enemies[: pattern.enemies]
        if pattern.rival is not None and (codes[leaders] == pattern.rival).sum() < pattern.of_rival:
            continue
        first_beaten = distances[friends[pattern.friends :]].min(initial=math.inf)
        if distances[leaders[-1]] <= first_beaten or pattern is ways[0]:
            chosen = tuple(leaders.tolist())
            excused = frozenset(friends[: pattern.friends].tolist())
            return Region(chosen, pattern.rivals(geometry, chosen), excused)
    return None
