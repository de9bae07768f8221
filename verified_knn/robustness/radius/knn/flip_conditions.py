"""Conditions on distances, one of which holds wherever the answer has changed."""

from typing import NamedTuple

import numpy as np

from verified_knn.robustness.bounds import margin_ranks
from verified_knn.robustness.radius.knn.ball import Ball

_SHARES_OF_TWO = (0.54, 0.46)  # of two enemies' weight: one has the first, or both have the second


class FlipCondition(NamedTuple):
    """Some enemies, the leaders, are each within `ratio` times the distance to the friends.

    Attributes:
        leaders: How many they are.
        excused: How many friends are exempt.
        group: The distance is the mean of those to this many friends, for every choice of them.
            With more than one, no friend is excused.
        ratio: At most 1.
    """

    leaders: int
    excused: int
    group: int = 1
    ratio: float = 1.0


def flip_conditions(ball: Ball) -> list[FlipCondition]:
    """Those that the ball has the rows for."""
    K, rivals = ball.rule.K, np.bincount(ball.enemy_codes, minlength=1)
    if ball.rule.weighted:
        conditions = [FlipCondition(K // 2 + 1, K - K // 2 - 1), *_minority_wins(ball)]
    else:
        # The most friends that can vote where a rival class draws level, or passes them.
        wins_ties = all(code in ball.bracket.wins_ties_with for code in np.flatnonzero(rivals))
        friends = margin_ranks(K - wins_ties, int(rivals.max()) - wins_ties)[0] - 1
        conditions = [FlipCondition(K - friends, friends)] if friends >= 0 else []
    return [each for each in conditions if each.leaders <= len(ball.enemies)]


def _minority_wins(ball: Ball) -> list[FlipCondition]:
    """Where at most half of the K nearest are enemies, and yet they weigh as much as the rest.

    Any n friends weigh at least n / (their mean distance). So an enemy with the share s of the
    enemies' weight is within 1 / (s n) times that mean.
    """
    enemies = ball.rule.K // 2
    friends = ball.rule.K - enemies
    if friends > len(ball.friends):
        return []
    shares = _SHARES_OF_TWO if (enemies, friends) == (2, 3) else (1 / enemies,)
    # A Chebyshev distance is bounded for one friend at a time, so the farthest stands for the mean.
    excused, group = (friends - 1, 1) if ball.rule.norm == "linf" else (0, friends)
    return [
        FlipCondition(leaders, excused, group, min(1 / (share * friends), 1.0))
        for leaders, share in enumerate(shares, 1)
    ]
