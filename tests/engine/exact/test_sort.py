"""Long lists are sorted in buckets, whatever their scores look like."""

from types import SimpleNamespace

import numpy as np
import pytest
from numba import njit

from verified_knn.engine.exact import sort
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.runtime.simd import WIDTH

sort_into_buckets = njit(lambda *given: sort._sort_into_buckets(*given))

HIGHS = {
    "even": lambda random, n: random.random(n),
    "all equal": lambda random, n: np.ones(n),
    "few values": lambda random, n: random.integers(0, 4, n) * 1.0,
    "adjacent doubles": lambda random, n: 1 + random.integers(0, 30, n) * 2.0**-52,
    "every size": lambda random, n: 2.0 ** random.integers(-900, 900, n),
    "crowds of nine": lambda random, n: np.arange(n) // 9 + 1 + random.random(n) * 1e-9,
    "some infinite": lambda random, n: np.where(random.random(n) < 0.2, np.inf, random.random(n)),
}


@pytest.mark.parametrize("kind", HIGHS)
def test_lists_are_sorted_by_high_low_and_row(kind, random):
    sizes = [49, 0, 1000, 48, 50]
    starts, n = np.cumsum([0, *sizes]), sum(sizes) + WIDTH
    high, rows, zeros = HIGHS[kind](random, n), random.permutation(n), np.zeros(n)
    low = np.nan_to_num(high, posinf=0) * random.integers(-1, 2, n) * 2.0**-60
    owners = np.repeat(np.arange(len(sizes) + 1), [*sizes, WIDTH])
    candidates = Candidates(starts, np.arange(n), owners, high)
    pairs = SimpleNamespace(points=SimpleNamespace(rows=rows))
    ranking, unsettled = sort.rank_by_scores(pairs, candidates, Scores(high, low, *3 * [zeros]))
    right = np.lexsort([rows, low, high, owners])[:-WIDTH]
    assert unsettled is None
    assert ranking.order[:-WIDTH].tolist() == right.tolist()

    # Insertion would mend any order, but in quadratic time. The buckets must leave it little.
    order = np.arange(49, 1049)
    sort_into_buckets(ranking._replace(pairs=None), order, np.empty((4, 2001), np.int64))
    assert np.abs(order.argsort() - right[49:1049].argsort()).max() < sort._CROWDED
