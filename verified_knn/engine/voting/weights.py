"""Votes weighted by 1 / distance: quick weights in doubles, and exact sums for the close calls."""

from collections import Counter
from fractions import Fraction
from functools import cmp_to_key
from itertools import pairwise

import numpy as np

from verified_knn.engine.metrics.roots import Root
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.table import Table

_NORMAL = np.finfo(np.float64).smallest_normal


def distance_weights(searcher: Searcher, queries: Table | None, found: Nearest) -> Floats:
    """(m, K): nearest distance / distance, to 2**-49 of the nearest row's weight of 1.

    Rows at distance 0, if there are any, vote alone.
    """
    distances, power = found.distances, searcher.metric.root.power
    with np.errstate(all="ignore"):
        weights = np.where(distances == 0, 1.0, distances[:, :1] / distances)
    nearest, farthest = distances[:, 0], distances[:, -1]
    # Distances that overflowed or went subnormal have lost their ratios.
    for i in ((nearest > 0) & ((nearest < _NORMAL) | np.isinf(farthest))).nonzero()[0].tolist():
        scores = searcher.exact_scores(queries, i, found.rows[i])
        weights[i] = [(scores[0] / score) ** (1 / power) for score in scores]
    return weights


def rank_sums(ballots: list[list[int]], root: Root) -> Ints:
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


def _sign(terms: dict[int, int], root: Root) -> int:
    """The sign of the sum of times / length, where `terms` maps each score to its times."""
    if not terms:
        return 0
    slack = sum(map(abs, terms.values()))
    bits, may_be_zero = 64 + min(terms).bit_length(), True
    while True:
        # Each weight times 2**bits, rounded down, is off by less than 1.
        total = sum(
            times * root.of_integer((1 << root.power * bits) // score)
            for score, times in terms.items()
        )
        if abs(total) >= slack:
            return 1 if total > 0 else -1
        if may_be_zero and _cancels(terms, root):
            return 0
        bits, may_be_zero = 2 * bits, False


def _cancels(terms: dict[int, int], root: Root) -> bool:
    """Whether the sum is exactly 0.

    Roots with no rational ratio between them are linearly independent over the rationals
    (Besicovitch, 1940), so the terms must cancel within each family of rational multiples.
    """
    families: dict[int, Fraction] = {}  # by a score of the family, its sum up to a common factor

    def rational_part(base: int, score: int) -> int | None:
        product = base ** (root.power - 1) * score
        whole = root.of_integer(product)
        return whole if whole**root.power == product else None

    for score, times in terms.items():
        base = next((base for base in families if rational_part(base, score)), score)
        families[base] = families.get(base, 0) + Fraction(times, rational_part(base, score))
    return not any(families.values())
