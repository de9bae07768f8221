"""Votes weighted by 1 / distance: quick weights in doubles, and exact sums for the close calls."""

import math
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import cmp_to_key
from itertools import pairwise

import numpy as np

from verified_knn.engine.arrays import Floats, Ints

_NORMAL = np.finfo(np.float64).smallest_normal


def relative_weights(
    distances: Floats, root: bool, scores_of: Callable[[int], list[int]]
) -> Floats:
    """Nearest distance / distance, to 2**-49 of the nearest row's weight of 1.

    Rows at distance 0, if there are any, vote alone. `root` says that scores are squared distances.
    """
    with np.errstate(all="ignore"):
        weights = np.where(distances == 0, 1.0, distances[:, :1] / distances)
    nearest, farthest = distances[:, 0], distances[:, -1]
    # Distances that overflowed or went subnormal have lost their ratios.
    for i in ((nearest > 0) & ((nearest < _NORMAL) | np.isinf(farthest))).nonzero()[0].tolist():
        scores = scores_of(i)
        weights[i] = [(scores[0] / score) ** (0.5 if root else 1) for score in scores]
    return weights


def rank_sums(ballots: list[list[int]], root: bool) -> Ints:
    """Rank lists of positive scores by their exact sums of weights. Equal sums rank equally."""

    def compare(a: int, b: int) -> int:
        terms = Counter(ballots[a])
        terms.subtract(ballots[b])
        return _sign({score: times for score, times in terms.items() if times}, root)

    order = sorted(range(len(ballots)), key=cmp_to_key(compare))
    ranks = np.zeros(len(ballots), np.int64)
    for before, after in pairwise(order):
        ranks[after] = ranks[before] + (compare(after, before) > 0)
    return ranks


def _sign(terms: dict[int, int], root: bool) -> int:
    """The sign of the sum of times / score, or of times / √score."""
    if not terms:
        return 0
    slack = sum(map(abs, terms.values()))
    bits, may_be_zero = 64 + min(terms).bit_length(), True
    while True:
        # Each weight times 2**bits, rounded down, is off by less than 1.
        total = sum(
            times * (math.isqrt((1 << 2 * bits) // score) if root else (1 << bits) // score)
            for score, times in terms.items()
        )
        if abs(total) >= slack:
            return 1 if total > 0 else -1
        if may_be_zero and _cancels(terms, root):
            return 0
        bits, may_be_zero = 2 * bits, False


def _cancels(terms: dict[int, int], root: bool) -> bool:
    """Whether the sum is exactly 0.

    Square roots with no rational ratio between them are linearly independent over the rationals
    (Besicovitch, 1940), so the terms must cancel within each family of rational multiples.
    """
    if not root:
        return sum(Fraction(times, score) for score, times in terms.items()) == 0
    families: dict[int, Fraction] = {}  # base -> its coefficient of √base
    for score, times in terms.items():
        base = next((b for b in families if math.isqrt(b * score) ** 2 == b * score), score)
        families[base] = families.get(base, Fraction(0)) + Fraction(times, math.isqrt(base * score))
    return not any(families.values())
