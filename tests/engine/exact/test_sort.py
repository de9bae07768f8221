"""Long lists are sorted in buckets, whatever their scores look like."""

from time import process_time

import numpy as np
import pytest

from tests.support.stages import sorted_lists

HIGHS = {
    "even": lambda random, n: random.random(n),
    "all equal": lambda random, n: np.ones(n),
    "few values": lambda random, n: random.integers(0, 4, n) * 1.0,
    "adjacent doubles": lambda random, n: 1 + random.integers(0, 30, n) * 2.0**-52,
    "every size": lambda random, n: 2.0 ** random.integers(-900, 900, n),
    "crowds of nine": lambda random, n: np.arange(n) // 9 + 1 + random.random(n) * 1e-9,
    "some infinite": lambda random, n: np.where(random.random(n) < 0.2, np.inf, random.random(n)),
}


def assert_sorted(kind, sizes, random):
    n, owners = sum(sizes), np.repeat(np.arange(len(sizes)), sizes)
    high, rows = HIGHS[kind](random, n), random.permutation(n)
    low = np.nan_to_num(high, posinf=0) * random.integers(-1, 2, n) * 2.0**-60
    right = rows[np.lexsort([rows, low, high, owners])]
    np.testing.assert_array_equal(sorted_lists(sizes, high, low, rows), right)


@pytest.mark.parametrize("kind", HIGHS)
def test_lists_are_sorted_by_high_low_and_row(kind, random):
    assert_sorted(kind, [49, 0, 1000, 48, 50], random)

    # Insertion would mend any order, but it would take minutes. The buckets must leave it little.
    began = process_time()
    assert_sorted(kind, [500_000], random)
    assert process_time() - began < 10
