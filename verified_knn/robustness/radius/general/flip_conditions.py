"""Conditions on distances, one of which holds wherever the answer has changed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Ints
from verified_knn.robustness.bounds import margin_ranks
from verified_knn.robustness.radius.general.ball import Ball

_FIRST_SHARES = (0.54, 0.6, 0.66)  # of the weight of two enemies that outweigh three friends
_RANKS_TRIED = 3


class FlipCondition(NamedTuple):
    """Some enemies, the leaders, are each within `ratio` times the distance to the friends.

    Attributes:
        leaders: How many they are.
        excused: How many friends are exempt.
        group: The distance is the mean of those to this many friends, for every choice of them.
            With more than one, no friend is excused.
        ratio: At most 1.
        by_rank: Whether the leaders come before those friends in the model's own order.
    """

    leaders: int
    excused: int
    group: int = 1
    ratio: float = 1.0
    by_rank: bool = True


def by_numbers(ball: Ball) -> list[FlipCondition]:
    """For a uniform vote, the only condition. For a weighted one, that most voters are enemies."""
    K = ball.rule.K
    if ball.rule.weighted:
        friends = (K - 1) // 2
    else:  # the most that can vote where a rival class draws level with them, or passes them
        lead = _lead_needed(ball)
        friends = margin_ranks(K - lead, _largest_class(ball.enemy_codes) - lead)[0] - 1
    return [FlipCondition(K - friends, friends)] if friends >= 0 else []


def for_leaders(ball: Ball, condition: FlipCondition, leaders: tuple[int, ...]) -> FlipCondition:
    """Leaders that split their votes among classes may need one friend fewer to be excused."""
    votes = _largest_class(ball.enemy_codes[list(leaders)]) - _lead_needed(ball)
    if ball.rule.weighted or votes >= condition.excused:
        return condition
    return condition._replace(excused=condition.excused - 1)


def _lead_needed(ball: Ball) -> int:
    rivals = np.unique(ball.enemy_codes).tolist()
    return int(all(code in ball.bracket.wins_ties_with for code in rivals))


def _largest_class(codes: Ints) -> int:
    return int(np.bincount(codes, minlength=1).max())


def by_weight(ball: Ball) -> Iterator[list[FlipCondition]]:
    """Sets of conditions. Each set covers the flips in which at most half the voters are enemies.

    No one set is always the strictest, so the search takes the next when one is met.
    """
    K, enemies = ball.rule.K, ball.rule.K // 2
    if not ball.rule.weighted or K - enemies > len(ball.friends):
        return
    if K == 5:
        for share in _FIRST_SHARES:  # one enemy has this share, or else both have the rest
            yield [_outweigh(ball, 1, share, 3), _outweigh(ball, 2, 1 - share, 3)]
    else:
        yield [_outweigh(ball, 1, 1 / enemies, K - enemies)]
    for many in range(enemies, max(enemies - _RANKS_TRIED, 0), -1):
        conditions, few = [FlipCondition(many, K - many)], many - 1
        if few and K - few <= len(ball.friends):
            conditions.append(_outweigh(ball, 1, 1 / few, K - few))
        yield conditions


def _outweigh(ball: Ball, leaders: int, share: float, friends: int) -> FlipCondition:
    """That each leader has this share of a weight that matches that of so many friends.

    Any n friends weigh at least n / (their mean distance). So a leader is within 1 / (share n)
    times that mean.
    """
    # A Chebyshev distance is bounded for one friend at a time, so the farthest stands for the mean.
    excused, group = (friends - 1, 1) if ball.rule.norm == "linf" else (0, friends)
    return FlipCondition(leaders, excused, group, min(1 / (share * friends), 1.0), by_rank=False)
