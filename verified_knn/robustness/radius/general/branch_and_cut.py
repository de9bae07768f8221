"""Conditions of which one holds at every flip, and a search for the smallest move that meets one.

A case fixes the insiders, some friends that are excused or not, and a part of space. Its bound
comes from linear cuts that hold throughout it. The case with the least bound is worked on first.
Enemies are tried alone at first, and together only once each of them could be an insider alone.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.bounds import margin_ranks
from verified_knn.robustness.norms import EPS
from verified_knn.robustness.radius.general.ball import (
    TINY_BREACH,
    Affine,
    Ball,
    broken_bounds,
    differences,
    no_cuts,
    project,
)
from verified_knn.robustness.radius.general.envelopes import Piece, envelope_for
from verified_knn.robustness.radius.general.local_search import descend

_FIRST_SHARES = (0.54, 0.6, 0.66)  # of the weight of two enemies that outweigh three friends
_RANKS_TRIED = 3
_NEW_CUTS = 24  # in a round
_MOST_ROUNDS = 60  # of cuts in one case
_MOST_STORED = 2**21  # open cases times features, which bounds the memory
_MOST_FRIEND_VALUES = 2**17  # the friends beyond these are ignored, which only loosens a bound
_STEPS_FOR_A_DESCENT = 100
_MOST_MET = 24  # the search goes on for examples until this many sets of insiders meet a condition


class FlipCondition(NamedTuple):
    """Some enemies, the insiders, are each within `ratio` times the distance to the friends.

    Attributes:
        insiders: How many they are.
        excused: How many friends are exempt.
        group: The distance is the mean of those to this many friends, for every choice of them.
            With more than one, no friend is excused.
        ratio: At most 1.
        by_rank: Whether the insiders come before those friends in the model's own order.
    """

    insiders: int
    excused: int
    group: int = 1
    ratio: float = 1.0
    by_rank: bool = True


def _conditions_by_numbers(ball: Ball) -> list[FlipCondition]:
    """Return a uniform vote's only condition, or for a weighted one that enemies are the most."""
    K = ball.rule.K
    if ball.rule.weighted:
        friends = (K - 1) // 2
    else:  # the most that can vote where a rival class draws level with them, or passes them
        lead = _lead_needed(ball)
        friends = margin_ranks(K - lead, _largest_class(ball.enemy_codes) - lead)[0] - 1
    return [FlipCondition(K - friends, friends)] if friends >= 0 else []


def _condition_for(
    ball: Ball, condition: FlipCondition, insiders: tuple[int, ...]
) -> FlipCondition:
    """Return the condition for these insiders. If they split their votes, it excuses fewer."""
    votes = _largest_class(ball.enemy_codes[list(insiders)]) - _lead_needed(ball)
    if ball.rule.weighted or votes >= condition.excused:
        return condition
    return condition._replace(excused=condition.excused - 1)


def _lead_needed(ball: Ball) -> int:
    rivals = np.unique(ball.enemy_codes).tolist()
    return int(all(code in ball.bracket.wins_ties_with for code in rivals))


def _largest_class(codes: Ints) -> int:
    return int(np.bincount(codes, minlength=1).max())


def _conditions_by_weight(ball: Ball) -> Iterator[list[FlipCondition]]:
    """Yield sets of conditions. Each covers the flips in which at most half the voters are enemies.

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


def _outweigh(ball: Ball, insiders: int, share: float, friends: int) -> FlipCondition:
    """Return the condition that each insider has this share of the weight of so many friends.

    Any n friends weigh at least n / (their mean distance). So an insider is within 1 / (share n)
    times that mean.
    """
    # A Chebyshev distance is bounded for one friend at a time, so the farthest stands for the mean.
    excused, group = (friends - 1, 1) if ball.rule.metric == "linf" else (0, friends)
    return FlipCondition(insiders, excused, group, min(1 / (share * friends), 1.0), by_rank=False)


class CutCase(NamedTuple):
    """Some of the moves after which these enemies meet a condition.

    Attributes:
        excused, spared: The friends that are exempt from it, and those that are known not to be.
        cuts: Each holds at all of those moves that are below the ball's `cutoff`.
        move: The smallest that meets the cuts, or a guess while `rounds` is 0.
        rounds: How often cuts were added since the last branching.
    """

    condition: FlipCondition
    insiders: tuple[int, ...]
    excused: tuple[int, ...]
    spared: tuple[int, ...]
    part: Piece
    cuts: Affine
    move: Floats
    rounds: int = 0


CutCases = Iterator[tuple[float, CutCase]]  # each with a bound, the least first


class BranchAndCut:
    def __init__(self, ball: Ball) -> None:
        self.ball, self.envelope = ball, envelope_for(ball)
        self.friends = ball.friends[: max(_MOST_FRIEND_VALUES // len(ball.units), 2 * ball.rule.K)]
        self._heap: list[tuple[float, int, CutCase, CutCases | None]] = []
        self._order = count(0, -1)  # of equal bounds, the newest first
        self._alone: dict[FlipCondition, list[int]] = {}  # the enemies that can lead alone
        self._finished: set[tuple[FlipCondition, tuple[int, ...]]] = set()
        self._met: list[float] = []  # the bounds of the cases that no split can raise
        self._other_sets = _conditions_by_weight(ball)
        self._by_weight = next(self._other_sets, [])
        self._dropped: set[FlipCondition] = set()
        self._open([*_conditions_by_numbers(ball), *self._by_weight], 0.0)

    def run(self) -> None:
        """Narrow the bracket, which is sound after every step."""
        ball, bracket = self.ball, self.ball.bracket
        steps = 0
        while True:
            bound = min(self._heap[0][0] if self._heap else math.inf, ball.cutoff)
            ball.conclude(min([bound, *self._met]))
            if bound >= ball.cutoff or bracket.is_closed or bracket.seconds_left <= 0:
                return
            if len(self._met) >= _MOST_MET or len(self._heap) * len(ball.units) > _MOST_STORED:
                return
            _, _, case, siblings = heapq.heappop(self._heap)
            if case.condition in self._dropped:
                continue
            if siblings is not None:
                self._push_next(siblings)
            if (case.condition, case.insiders) in self._finished:
                continue
            steps += 1
            is_whole = len(case.insiders) == case.condition.insiders
            if steps >= _STEPS_FOR_A_DESCENT and is_whole and case.rounds:
                steps = 0
                self._descend(case)
            self._step(bound, case)

    def _open(self, conditions: list[FlipCondition], least: float) -> None:
        for condition in conditions:
            if condition.insiders <= len(self.ball.enemies):
                self._alone[condition] = []
                self._push_next(self._single_insiders(condition, least))

    def _push(self, bound: float, case: CutCase, siblings: CutCases | None = None) -> None:
        if bound < self.ball.cutoff:
            heapq.heappush(self._heap, (bound, next(self._order), case, siblings))

    def _push_next(self, cases: CutCases) -> None:
        if first := next(cases, None):
            self._push(*first, cases)

    def _start(self, condition: FlipCondition, insiders: tuple[int, ...], move: Floats) -> CutCase:
        part = self.envelope.whole(self.ball.enemies[list(insiders)])
        return CutCase(condition, insiders, (), (), part, no_cuts(len(move)), move)

    def _single_insiders(self, condition: FlipCondition, least: float) -> CutCases:
        """Yield a case for each enemy alone, with a bound from the triangle inequality."""
        ball, (_, excused, group, ratio, _) = self.ball, condition
        nearest = ball.friend_distances[excused : excused + group]
        level = ratio * nearest.mean() if len(nearest) else math.inf
        gaps = ball.enemy_distances - level - 3 * ball.error
        for enemy, gap in enumerate(gaps.tolist()):
            bound = max(gap / ((1 + ratio) * ball.reach) * (1 - 4 * EPS), least)
            yield bound, self._start(condition, (enemy,), np.zeros(len(ball.units)))

    def _step(self, bound: float, case: CutCase) -> None:
        """Add cuts that the case's move breaks. Failing that, branch on a friend that it breaks."""
        ball, condition, part = self.ball, case.condition, case.part
        insiders = ball.enemies[list(case.insiders)]
        move = np.minimum(np.maximum(case.move, part.low), part.high)
        distances = ball.distances(self.friends, move)
        distances[list(case.excused)] = math.inf
        order = np.argsort(distances)[: len(distances) - len(case.excused)]
        may_excuse = len(case.excused) < condition.excused
        if may_excuse:
            held = np.array(case.spared, np.int64)
        else:
            held = order[: condition.group - 1 + _NEW_CUTS // 2]
            if part.faces:
                held = np.union1d(held, list(part.faces))

        cuts = broken_bounds(part.low, part.high, case.move).join(
            self._cuts(case, insiders, held, move)
        )
        if len(cuts.values) and case.rounds < _MOST_ROUNDS:
            cuts = case.cuts.join(cuts)
            found = project(ball, cuts, ball.cutoff)
            if found.move is not None:
                case = case._replace(cuts=cuts, move=found.move, rounds=case.rounds + 1)
                self._push(max(bound, found.bound), case)
            elif found.bound < ball.cutoff:
                self._finish(bound, case)
            return

        level = ball.distances(insiders, move).max() - 4 * ball.error - 10 * TINY_BREACH
        nearest = order[: condition.group]
        if not len(nearest) or level <= condition.ratio * distances[nearest].mean():
            self._finish(bound, case)
            return
        # Branches start from the cuts that bind, since small programs are quicker.
        case = case._replace(cuts=case.cuts.take(case.cuts.at(case.move) > -1e-7))
        friend = int(nearest[0])
        if may_excuse and friend not in case.spared:
            self._push(bound, case._replace(spared=(*case.spared, friend), rounds=0))
            self._push(bound, case._replace(excused=(*case.excused, friend), rounds=0))
            return
        parts = self.envelope.split(
            np.array(case.insiders), nearest, part, move, condition.ratio, condition.by_rank
        )
        branches = (
            (max(bound, least), case._replace(part=part, rounds=0)) for least, part in parts
        )
        if first := next(branches, None):
            self._push(*first, branches)
        else:
            self._finish(bound, case)

    def _cuts(self, case: CutCase, insiders: Floats, held: Ints, move: Floats) -> Affine:
        """Return cuts between the insiders and the `held` friends, or none if none is broken."""
        envelope, (_, _, group, ratio, _) = self.envelope, case.condition
        above, is_bounded = envelope.above(held, case.part)
        slopes, values = above.take(is_bounded)
        if group > 1:  # each group is the nearest few and one more
            slopes = (slopes[group - 1 :] + slopes[: group - 1].sum(axis=0)) / group
            values = (values[group - 1 :] + values[: group - 1].sum()) / group
        factor = ratio**envelope.power
        above = Affine(factor * slopes, factor * values + envelope.slack)
        below = envelope.below(insiders, ratio, case.part, move)
        return differences(below, above, case.move, _NEW_CUTS, is_first=not case.rounds)

    def _finish(self, bound: float, case: CutCase) -> None:
        """Stop work on these insiders at `bound`, which is the least of any open case."""
        condition, insiders = case.condition, case.insiders
        self._finished.add((condition, insiders))
        if len(insiders) < condition.insiders:
            others = combinations(tuple(self._alone[condition]), condition.insiders - 1)
            self._alone[condition].append(insiders[0])
            teams = ((*insiders, *rest) for rest in others)
            self._push_next(
                (bound, self._start(_condition_for(self.ball, condition, team), team, case.move))
                for team in teams
            )
            return
        self._descend(case)
        if condition in self._by_weight and (conditions := next(self._other_sets, None)):
            self._dropped.update(self._by_weight)
            self._by_weight = conditions
            self._open(conditions, bound)
        else:
            self._met.append(bound)

    def _descend(self, case: CutCase) -> None:
        """Look for an example near the case's move. A weighted minority is filled up first."""
        distances = self.ball.distances(self.ball.enemies, case.move)
        distances[list(case.insiders)] = -1
        voters = len(case.insiders) if case.condition.by_rank else self.ball.rule.K // 2
        descend(self.envelope, np.argsort(distances, kind="stable")[:voters], case.move)
