"""The plurality vote of each query's voters, compared exactly, with no tie settled."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verified_knn.engine.error_bounds import weight_sum_error
from verified_knn.engine.exact.surds import rank_sums
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.voting.voters import Voters

_ONE_EACH = np.empty(0)


class Leaders(NamedTuple):
    """For each query, the classes with the most votes. Where `tied` is false there is one.

    A query with no voters has -1 for both classes, and is not tied.
    """

    lowest: Ints
    nearest: Ints  # the one that has the earliest neighbour
    tied: Bools


class RowClasses:
    """The class of each of n training rows, numbered from 0, and each class's positive weight.

    Attributes:
        whole_weights: The classes' weights, scaled to whole numbers.
        rounded_weights: The same over their greatest, or None if they are all equal.
    """

    def __init__(
        self,
        n: int,
        codes: ArrayLike,
        n_classes: int,
        class_weights: Sequence[int | Fraction] | None = None,
    ) -> None:
        codes, self.n_classes = np.asarray(codes), n_classes
        # The kernels index by these without checking.
        if codes.shape != (n,) or not 0 <= codes.min() <= codes.max() < n_classes:
            raise ValueError(f"Each of the {n} rows needs a class below {n_classes}.")
        # Neighbours are scattered over the rows, so their classes should fit the CPU's cache.
        self.compact_codes = codes.astype(np.min_scalar_type(n_classes))
        self.whole_weights = [1] * n_classes
        self.rounded_weights: Floats | None = None
        if class_weights is not None and len(set(class_weights)) > 1:
            unit = math.lcm(*(weight.denominator for weight in class_weights))
            self.whole_weights = [int(weight * unit) for weight in class_weights]
            greatest = max(self.whole_weights)
            self.rounded_weights = np.array([whole / greatest for whole in self.whole_weights])

    @cached_property
    def codes(self) -> Ints:
        return self.compact_codes.astype(np.int64)


class Tally:
    """One count, from which the winners, the votes and their shares all come, so they agree."""

    def __init__(self, classes: RowClasses, voters: Voters) -> None:
        self._classes, self.voters = classes, voters
        require_memory(9 * len(voters.rows), "counting the votes")
        self._codes = classes.compact_codes.take(voters.rows).astype(np.int64)
        self._weights = voters.weights
        if classes.rounded_weights is not None:
            require_memory(8 * len(voters.rows), "weighing the classes")
            self._weights = classes.rounded_weights[self._codes]
            if voters.weights is not None:
                self._weights *= voters.weights
        m, totals = len(voters), np.zeros(classes.n_classes)
        self.leaders = Leaders(np.empty(m, np.int64), np.empty(m, np.int64), np.empty(m, bool))
        self._close_calls: dict[int, list[int]] = {}
        if self._weights is None:
            _count(voters.starts, self._codes, _ONE_EACH, 0.0, totals, self.leaders)
            return
        most = int((voters.starts[1:] - voters.starts[:-1]).max(initial=0))
        _count(
            voters.starts, self._codes, self._weights, weight_sum_error(most), totals, self.leaders
        )
        for i in (self.leaders.tied & self._rounded()).nonzero()[0].tolist():
            self._recount(i)

    def winners(self) -> Ints:
        """(m,): the winning class, or -1 where there is none."""
        return np.where(self.leaders.tied, -1, self.leaders.lowest)

    def votes(self) -> Array:
        """(m, n_classes): counts or, if the votes have weights, `shares`."""
        return self._totals() if self._weights is None else self.shares()

    def shares(self) -> Floats:
        """(m, n_classes): each class's share of the vote. All are 0 where there are no voters."""
        totals = self._totals()
        sums = totals.sum(axis=1, keepdims=True)
        shares: Floats = totals / np.where(sums == 0, 1, sums)
        for i, top in self._close_calls.items():  # make the rounded shares tell the exact result
            highest = shares[i].max()
            shares[i] = np.minimum(shares[i], np.nextafter(highest, 0))
            shares[i, top] = highest
        return shares

    def _totals(self) -> Array:
        m, n_classes = len(self.voters), self._classes.n_classes
        require_vote_table(m, n_classes)
        cells = self._codes + n_classes * self.voters.owners()
        return np.bincount(cells, self._weights, m * n_classes).reshape(m, n_classes)

    def _rounded(self) -> Bools:
        """For votes with weights. Elsewhere each is exactly 0 or 1, and doubles count exactly."""
        if self._classes.rounded_weights is None:
            return self.voters.rounded
        return np.ones(len(self.voters), bool)

    def _sums(
        self, classes: list[int], codes: list[int], places: list[int], n_weights: int
    ) -> list[list[int]]:
        """For each class, how many times these voters give it each of the distinct weights."""
        sums = {code: [0] * n_weights for code in classes}
        for code, place in zip(codes, places, strict=True):
            sums[code][place] += self._classes.whole_weights[code]
        return list(sums.values())

    def _recount(self, i: int) -> None:
        codes = self._codes[self.voters.span(i)].tolist()
        classes, (weights, places) = sorted(set(codes)), self.voters.exact_weights(i)
        ranks = rank_sums(self._sums(classes, codes, places, len(weights)), weights)
        best = max(ranks)
        top = self._close_calls[i] = [c for c, r in zip(classes, ranks, strict=True) if r == best]
        self.leaders.lowest[i], self.leaders.tied[i] = top[0], len(top) > 1
        self.leaders.nearest[i] = min(top, key=codes.index)


def require_vote_table(m: int, columns: int) -> None:
    require_memory(8 * m * columns, f"the votes of {m:,} queries for every class")


@kernel
def _count(
    starts: Ints, codes: Ints, weights: Floats, closeness: float, totals: Floats, out: Leaders
) -> None:
    """Classes within `closeness` of the most votes are all leaders. Empty weights mean 1 each."""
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
        out.lowest[query], out.nearest[query], out.tied[query] = lowest, nearest, lowest < highest
        for i in range(start, stop):
            totals[codes[i]] = 0
