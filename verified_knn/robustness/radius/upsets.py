"""The ways in which a K-NN vote can be lost, and attacks that try a few of their regions."""

import math
from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Floats, Ints
from verified_knn.robustness.radius.bracket import WORTHWHILE
from verified_knn.robustness.radius.descent import nearest_flips, walk_towards
from verified_knn.robustness.radius.scene import Region, Scene

_STARTS = 8


class Upset(NamedTuple):
    """So many `enemies` are ahead of all friends but at most `friends`; together they are K.

    If that alone does not cost the win, the first `friends` of them are of the class `rival`.
    """

    enemies: int
    friends: int
    rival: int | None = None

    def rivals(self, scene: Scene, leaders: tuple[int, ...]) -> Ints:
        """The rows that the leaders must be ahead of. A third class could split their vote."""
        if self.rival is None:
            return scene.friends
        others = scene.neighbors.codes != self.rival
        others[list(leaders)] = False
        return np.asarray(scene.rows[others[scene.rows]])


def upsets(scene: Scene) -> list[Upset]:
    """Upsets that between them cover every tied or lost vote, and no other."""
    K = scene.neighbors.K
    sizes = np.bincount(scene.neighbors.codes[scene.enemies])
    classes = np.flatnonzero(sizes).tolist()
    found: list[Upset] = []
    for friends in range(K // 2, -1, -1):
        if K - friends > len(scene.enemies):
            break
        # With so few friends, some class draws level however the enemies are split.
        if friends == 0 or np.minimum(sizes, friends - 1).sum() < K - friends:
            return [*found, Upset(K - friends, friends)]
        found += [Upset(K - friends, friends, c) for c in classes if sizes[c] >= friends]
    return found


def attack(scene: Scene) -> None:
    """Find a good example quickly, so that the search can discard most of its nodes."""
    bracket, ways = scene.bracket, upsets(scene)
    if not ways:
        return
    targets = nearest_flips(bracket, scene.neighbors.X[scene.enemies], _STARTS)
    if len(targets) == 0:
        return
    tried: set[tuple[frozenset[int], frozenset[int]]] = set()
    for point in walk_towards(bracket, targets) * scene.scale:
        reached = math.inf
        # Project onto the region around the point, then look again from just before its edge.
        while bracket.seconds_left > 0 and (region := _region_around(scene, point, ways)):
            if (key := (frozenset(region.leaders), region.excused)) in tried:
                break
            tried.add(key)
            found = scene.project(region, WORTHWHILE * reached)
            if found.move is None:
                break
            if found.lower < scene.cutoff:
                scene.enter(region, found)
            reached, point = found.lower, scene.x + 0.999 * found.move


def attack_cells(scene: Scene, count: int) -> None:
    """Project onto the cells of the nearest `count` training rows that are answered otherwise.

    This is the approximate attack of Yang, Rashtchian, Wang and Chaudhuri (2020). A cell is
    where the same K rows are the nearest.
    """
    bracket = scene.bracket
    for target in nearest_flips(bracket, scene.neighbors.X, count):
        distances = scene.distances_from(target * scene.scale)
        nearest = np.argsort(distances, kind="stable")[: scene.neighbors.K].tolist()
        region = Region(tuple(nearest), scene.rows, frozenset(nearest))
        found = scene.project(region, scene.cutoff)
        if found.move is not None:
            scene.enter(region, found)


def _region_around(scene: Scene, point: Floats, ways: list[Upset]) -> Region | None:
    """The region of a lost vote that is made of the rows nearest to `point`."""
    distances, codes = scene.distances_from(point), scene.neighbors.codes
    K = scene.neighbors.K
    friends = scene.friends[np.argsort(distances[scene.friends])[: K + 1]]
    enemies = scene.enemies[np.argsort(distances[scene.enemies])[:K]]
    for upset in reversed(ways):  # from the fewest friends up: the first that fits is the roomiest
        leaders = enemies[: upset.enemies]
        if upset.rival is not None and (codes[leaders] == upset.rival).sum() < upset.friends:
            continue
        first_beaten = distances[friends[upset.friends :]].min(initial=math.inf)
        if distances[leaders[-1]] <= first_beaten or upset is ways[0]:
            chosen = tuple(leaders.tolist())
            excused = frozenset(friends[: upset.friends].tolist())
            return Region(chosen, upset.rivals(scene, chosen), excused)
    return None
