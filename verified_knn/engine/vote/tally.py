"""The plurality vote of each query's voters, compared exactly, with no tie settled."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, SmallInts
from verified_knn._runtime.jit import inline, loop
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.error_bounds import weight_sum_error
from verified_knn.engine.exact.surds import Surd, rank_sums
from verified_knn.engine.vote.voters import Voters

_ONE_EACH, _NO_QUERIES = np.empty(0), np.empty(0, np.int64)
_AHEAD, _BEHIND = 1, 2


class Leaders(NamedTuple):
    """For each query, the classes with the most votes. Where `tied` is false there is one.

    A query with no voters has -1 for both classes, and is not tied.
    """

    lowest: Ints
    nearest: Ints  # the one that has the earliest neighbour
    tied: Bools

    def settle(self, on_tie: str) -> Ints:
        """Return each query's class. A tie gives -1 for "abstain", or the "nearest" or lowest."""
        if on_tie == "abstain":
            return np.where(self.tied, -1, self.lowest)
        return self.nearest if on_tie == "nearest" else self.lowest


class RowClasses:
    """The class of each training row, numbered from 0, and each class's positive weight.

    Attributes:
        codes: By position. It is empty if the searcher keeps them, and lists them in its answers.
        whole_weights: The classes' weights, scaled to whole numbers.
        rounded_weights: The same over their greatest, or None if they are all equal.
    """

    def __init__(
        self,
        codes: ArrayLike,
        n_classes: int,
        class_weights: Sequence[int | Fraction] | None = None,
    ) -> None:
        codes, self.n_classes = np.asarray(codes), n_classes
        # The loops index by these without checking.
        if codes.ndim != 1 or not 0 <= codes.min(initial=0) <= codes.max(initial=0) < n_classes:
            raise ValueError(f"Each of the {len(codes)} rows needs a class below {n_classes}.")
        # Neighbours are scattered over the rows, so their classes should fit the CPU's cache.
        self.codes = codes.astype(np.min_scalar_type(n_classes))
        self.whole_weights = [1] * n_classes
        self.rounded_weights: Floats | None = None
        if class_weights is not None and len(set(class_weights)) > 1:
            unit = math.lcm(*(weight.denominator for weight in class_weights))
            self.whole_weights = [int(weight * unit) for weight in class_weights]
            greatest = max(self.whole_weights)
            self.rounded_weights = np.array([whole / greatest for whole in self.whole_weights])

    def sums(
        self, classes: list[int], codes: list[int], places: list[int], n: int
    ) -> list[list[int]]:
        """Count for each of `classes` how often these voters give it each of n distinct weights."""
        sums = {code: [0] * n for code in classes}
        for code, place in zip(codes, places, strict=True):
            sums[code][place] += self.whole_weights[code]
        return list(sums.values())


class Tally:
    """One count, from which the winners, the votes and their shares all come, so they agree.

    Attributes:
        codes: Each voter's class.
        weights: Each voter's weight times that of its class, in doubles. None is 1 each.
    """

    def __init__(self, classes: RowClasses, codes: Array, voters: Voters) -> None:
        require_memory(9 * len(codes), "counting the votes")
        self.classes, self.codes, self.voters = classes, codes.astype(np.int64), voters
        self.weights, self._close_calls = voters.weights, _NO_QUERIES
        if classes.rounded_weights is not None:
            require_memory(8 * len(codes), "weighing the classes")
            self.weights = classes.rounded_weights[self.codes]
            if voters.weights is not None:
                self.weights *= voters.weights
        starts, totals = voters.starts, np.zeros(classes.n_classes)
        m = len(starts) - 1
        self.leaders = Leaders(np.empty(m, np.int64), np.empty(m, np.int64), np.empty(m, bool))
        if self.weights is None:
            _count(starts, self.codes, _ONE_EACH, 0.0, totals, *self.leaders)
            return
        closeness = weight_sum_error(int((starts[1:] - starts[:-1]).max(initial=0)))
        _count(starts, self.codes, self.weights, closeness, totals, *self.leaders)
        self._close_calls = left = (self.leaders.tied & self.rounded()).nonzero()[0]
        if len(left) == 0:
            return
        self._leads = np.zeros(len(codes), bool)  # by voter, in a close call: its class does
        if voters.levels is not None and classes.rounded_weights is None:
            left = self._recount_by_levels(voters.levels, self.weights, closeness)
        for i, weighed in zip(left.tolist(), voters.exact_weights(left.tolist()), strict=True):
            self._recount(i, *weighed)

    def winners(self) -> Ints:
        """Return each query's winning class, or -1 where there is none."""
        return self.leaders.settle("abstain")

    def votes(self) -> Array:
        """Return the (m, n_classes) counts of votes or, if the votes have weights, `shares`."""
        return self._totals() if self.weights is None else self.shares()

    def shares(self) -> Floats:
        """Return the (m, n_classes) shares of the vote. All are 0 where there are no voters."""
        totals = self._totals()
        sums = totals.sum(axis=1, keepdims=True)
        shares: Floats = totals / np.where(sums == 0, 1, sums)
        if len(close := self._close_calls):  # make the rounded shares tell the exact result
            highest, owners = shares.max(axis=1), self.voters.owners()[self._leads]
            shares[close] = np.minimum(shares[close], np.nextafter(highest[close, None], 0))
            shares[owners, self.codes[self._leads]] = highest[owners]
        return shares

    def _totals(self) -> Array:
        m, n_classes = len(self.voters), self.classes.n_classes
        require_memory(8 * m * n_classes, f"the votes of {m:,} queries for every class")
        cells = self.codes + n_classes * self.voters.owners()
        return np.bincount(cells, self.weights, m * n_classes).reshape(m, n_classes)

    def rounded(self) -> Bools:
        """Flag the queries with a weight other than 0 or 1, so that their sums may be rounded."""
        if self.classes.rounded_weights is None:
            return self.voters.rounded
        return np.ones(len(self.voters), bool)

    def _recount_by_levels(self, levels: SmallInts, weights: Floats, closeness: float) -> Ints:
        """Settle close calls by the voters' order alone. Returns the queries that are left open.

        A nearer voter weighs more. So a class that has at least as many voters as another within
        every distance has at least its votes, and more unless the two counts agree throughout.
        """
        chosen, shape = self._close_calls, levels.shape
        totals, is_open = np.zeros(self.classes.n_classes), np.zeros(len(chosen), bool)
        votes = self.codes.reshape(shape), weights.reshape(shape), np.ascontiguousarray(levels)
        leads = self._leads.reshape(shape)
        _by_levels(chosen, votes, closeness, totals, leads, self.leaders[:], is_open)
        return chosen[is_open]

    def _recount(self, i: int, weights: list[Surd], places: list[int]) -> None:
        """Settle query i's close call by exact sums."""
        codes = self.codes[self.voters.span(i)].tolist()
        classes = sorted(set(codes))
        ranks = rank_sums(self.classes.sums(classes, codes, places, len(weights)), weights)
        best = max(ranks)
        top = [c for c, r in zip(classes, ranks, strict=True) if r == best]
        self._leads[self.voters.span(i)] = [code in top for code in codes]
        self.leaders.lowest[i], self.leaders.tied[i] = top[0], len(top) > 1
        self.leaders.nearest[i] = min(top, key=codes.index)


@loop
def _count(
    starts: Ints,
    codes: Ints,
    weights: Floats,
    closeness: float,
    totals: Floats,
    lowests: Ints,
    nearests: Ints,
    tied: Bools,
) -> None:
    """Find each query's leaders: the classes within `closeness` of the most votes.

    Empty `weights` mean 1 each. `totals` is scratch, and the last three arrays are filled.
    """
    for query in range(len(starts) - 1):
        start, stop, most = starts[query], starts[query + 1], 0.0
        for i in range(start, stop):
            totals[codes[i]] += weights[i] if len(weights) else 1.0
            most = max(most, totals[codes[i]])
        lowest, highest, nearest = len(totals) if start < stop else -1, -1, -1
        for i in range(stop - 1, start - 1, -1):
            leads = totals[codes[i]] >= most - closeness
            lowest = min(lowest, codes[i] if leads else lowest)
            highest = max(highest, codes[i] if leads else highest)
            nearest = codes[i] if leads else nearest
        lowests[query], nearests[query], tied[query] = lowest, nearest, lowest < highest
        for i in range(start, stop):
            totals[codes[i]] = 0


@inline
def _compare_counts(codes: Ints, levels: SmallInts, a: int, b: int) -> int:
    """Return bits for whether class a is `_AHEAD` of b within some distance, and `_BEHIND`."""
    lead = sides = 0
    for i in range(len(codes)):
        lead += int(codes[i] == a) - int(codes[i] == b)
        if i + 1 == len(codes) or levels[i + 1] != levels[i]:
            sides |= _AHEAD * (lead > 0) | _BEHIND * (lead < 0)
    return sides


@loop
def _by_levels(
    chosen: Ints,
    votes: tuple[Ints, Floats, SmallInts],
    closeness: float,
    totals: Floats,
    leads: Bools,
    leaders: tuple[Ints, Ints, Bools],
    is_open: Bools,
) -> None:
    """Settle the chosen close calls by levels, filling `leads`, `leaders` and `is_open`.

    `votes` has the voters' classes, weights and levels, (m, K) each.
    """
    lowest, nearest, tied = leaders
    for at in range(len(chosen)):
        query, most = chosen[at], 0.0
        codes, weights, levels = votes[0][query], votes[1][query], votes[2][query]
        for i in range(len(codes)):
            totals[codes[i]] += weights[i]
            most = max(most, totals[codes[i]])
        best = nearest[query]
        for code in codes:
            is_close = totals[code] >= most - closeness
            if is_close and _compare_counts(codes, levels, code, best) == _AHEAD:
                best = code
        lowest[query], tied[query] = best, False
        for i in range(len(codes) - 1, -1, -1):
            if totals[codes[i]] >= most - closeness:
                sides = _compare_counts(codes, levels, codes[i], best)
                is_open[at] |= sides & _AHEAD != 0
                if sides == 0:
                    leads[query, i], nearest[query] = True, codes[i]
                    lowest[query] = min(lowest[query], codes[i])
                    tied[query] |= codes[i] != best
        for code in codes:
            totals[code] = 0
