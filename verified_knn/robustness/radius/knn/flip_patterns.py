"""The ways in which a K-NN vote can be lost."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.internal import Ints
from verified_knn.robustness.radius.knn.geometry import QueryGeometry


class FlipPattern(NamedTuple):
    """So many `enemies` are ahead of all friends but at most `friends`; together they are K.

    If that alone does not cost the win, the first `of_rival` of them are of the class `rival`.
    """

    enemies: int
    friends: int
    rival: int | None = None
    of_rival: int = 0

    def rivals(self, geometry: QueryGeometry, leaders: tuple[int, ...]) -> Ints:
        """The rows that the leaders must be ahead of. A third class could split their vote."""
        if self.rival is None:
            return geometry.friends
        others = geometry.neighbors.codes != self.rival
        others[list(leaders)] = False
        return np.asarray(geometry.rows[others[geometry.rows]])


def flip_patterns(geometry: QueryGeometry) -> list[FlipPattern]:
    """Patterns that between them cover every vote that changes the answer, and no other."""
    K = geometry.neighbors.K
    sizes = np.bincount(geometry.neighbors.codes[geometry.enemies])
    classes = np.flatnonzero(sizes).tolist()
    sizes = sizes[classes]
    extra = np.array([c in geometry.bracket.wins_ties_with for c in classes], np.int64)
    found: list[FlipPattern] = []
    for friends in range(K // 2, -1, -1):
        enemies, needed = K - friends, friends + extra
        if enemies > len(geometry.enemies):
            break
        # With so few friends, some class has the votes it needs however the enemies are split.
        if friends == 0 or np.minimum(sizes, needed - 1).sum() < enemies:
            return [*found, FlipPattern(enemies, friends)]
        found += [
            FlipPattern(enemies, friends, rival, votes)
            for rival, votes, size in zip(classes, needed.tolist(), sizes, strict=True)
            if votes <= min(size, enemies)
        ]
    return found
