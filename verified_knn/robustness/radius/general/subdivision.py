"""With few features that can move: halve boxes until the vote is sure to hold in each.

It judges the whole vote, with its weights and classes, so it can go on where `BranchAndCut` stops.
"""

import math
from functools import reduce

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.norms import EPS, size, size_error
from verified_knn.robustness.radius.general.ball import Ball

MOST_FREE_FEATURES = 6
_RESOLUTION = 2e-4  # of the bound: the search ends at an unsettled box that is this narrow
_GAP, _PATIENCE = 0.01, 2**14  # it also ends at such a gap, once it has tried so many boxes
_NARROWEST = 2.0**-40
_MOST_OPEN, _MOST_TRIED = 2**16, 2**21  # boxes
_BATCH_VALUES = 2**17


def subdivide_ball(ball: Ball) -> None:
    """Narrow the bracket, nearest boxes first. It is sound after every round."""
    bracket, free = ball.bracket, ball.free
    votes, units = _BoxVotes(ball), ball.units[free]
    room = units * (1 + 8 * EPS)
    # Each box is its two corners.
    boxes = np.array([[np.maximum(ball.low[free], -room), np.minimum(ball.high[free], room)]])
    bounds, batch = np.zeros(1), min(max(_BATCH_VALUES // votes.rows.size, 1), 128)
    for tried in range(0, _MOST_TRIED, batch):
        is_open = bounds < ball.cutoff
        boxes, bounds = boxes[is_open], bounds[is_open]
        ball.conclude(bounds.min(initial=ball.cutoff))
        if not 0 < len(boxes) <= _MOST_OPEN or bracket.is_closed or bracket.seconds_left <= 0:
            return
        if tried >= _PATIENCE and bracket.upper <= bracket.lower * (1 + _GAP):
            return
        order = np.argpartition(bounds, (0, min(batch, len(boxes)) - 1))
        chosen, rest = order[:batch], order[batch:]
        widths = (boxes[chosen, 1] - boxes[chosen, 0]) / units
        if widths[0].max() <= max(_RESOLUTION * bounds[chosen[0]], _NARROWEST):
            return
        halves = _halve(boxes[chosen], widths.argmax(axis=1))
        farthest = size(np.abs(halves).max(axis=1) / units, bracket.norm)
        halves = halves[farthest * (1 + 2 * size_error(len(units))) >= bracket.lower / ball.radius]
        halves = halves[votes.may_change(halves)]
        centres = np.zeros((len(halves), len(free)))
        centres[:, free] = halves.mean(axis=1)
        ball.offer(centres)
        nearest = size(np.clip(0, halves[:, 0], halves[:, 1]) / units, bracket.norm)
        boxes = np.concatenate([boxes[rest], halves])
        bounds = np.concatenate([bounds[rest], nearest * (1 - size_error(len(units)))])


def _halve(boxes: Floats, columns: Ints) -> Floats:
    each, left, right = np.arange(len(boxes)), boxes.copy(), boxes.copy()
    left[each, 1, columns] = right[each, 0, columns] = boxes[each, :, columns].mean(axis=1)
    return np.concatenate([left, right])


class _BoxVotes:
    """The least vote that the friends, and the most that each rival class, can have in a box."""

    def __init__(self, ball: Ball) -> None:
        self.ball = ball
        rows = np.vstack([ball.friends, ball.enemies])
        self.codes = np.concatenate([[ball.bracket.answer] * len(ball.friends), ball.enemy_codes])
        self.rows = rows[:, ball.free]
        self.fixed = size(rows * ~ball.free, ball.rule.metric)  # the part that no move changes

    def may_change(self, boxes: Floats) -> Bools:
        """Return, for each box, whether the answer may change at a point of it in the ball."""
        ball = self.ball
        below, above = (boxes[:, 0, None] - self.rows), (self.rows - boxes[:, 1, None])
        near = self._lengths(np.maximum(np.maximum(below, above), 0)) - ball.error
        far = self._lengths(-np.minimum(below, above)) + ball.error
        near = np.maximum(near, 0)
        ours = self._vote(far, near, ball.bracket.answer, np.less)
        may_change = np.zeros(len(boxes), bool)
        for code in np.unique(ball.enemy_codes).tolist():
            theirs = self._vote(near, far, code, np.less_equal)
            needs_lead = code in ball.bracket.wins_ties_with and not ball.rule.weighted
            may_change |= theirs >= ours + needs_lead
        return may_change

    def _lengths(self, gaps: Floats) -> Floats:
        match self.ball.rule.metric:
            case "l1":
                lengths: Floats = np.einsum("bij->bi", gaps) + self.fixed
            case "l2":
                lengths = np.sqrt(np.einsum("bij,bij->bi", gaps, gaps) + self.fixed**2)
            case "linf":
                lengths = reduce(np.maximum, np.moveaxis(gaps, 2, 0), self.fixed)
        return lengths

    def _vote(self, own: Floats, others: Floats, code: int, precedes: np.ufunc) -> Floats:
        """Return one class's vote, with its rows at distances `own` and the rest at `others`."""
        K, is_member = self.ball.rule.K, self.codes == code
        members, rest = _smallest(own[:, is_member], K), _smallest(others[:, ~is_member], K)
        # The i-th member votes if it comes before the (K - i + 1)-th of the rest.
        votes = precedes(members, rest[:, ::-1]) & (members < math.inf)
        weights = 1 / members if self.ball.rule.weighted else 1.0
        return np.asarray(np.where(votes, weights, 0).sum(axis=1))


def _smallest(values: Floats, count: int) -> Floats:
    """Return the `count` smallest values of each row in order, filled up with infinity."""
    filling = np.full((len(values), max(count - values.shape[1], 0)), math.inf)
    return np.sort(np.hstack([values, filling]), axis=1)[:, :count]
