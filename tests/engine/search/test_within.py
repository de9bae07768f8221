"""Radii at which the filter's bound is hardest to set, against exact distances."""

import sys
from fractions import Fraction

import numpy as np
import pytest

from tests.support.answers import wide_and_sparse
from tests.support.paths import on_both_paths
from verified_knn import KNNIndex
from verified_knn.engine.error_bounds import UNIT_MARGIN


def counts(index, query, radii, store=np.asarray, inclusive=True):
    queries = store([query] * len(radii))
    return on_both_paths(lambda: index.count_within(queries, radii, inclusive=inclusive)).tolist()


@pytest.mark.parametrize("exponent", [-700, 700])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_radius_is_scaled_with_the_table_and_may_leave_the_doubles(metric, exponent):
    column = np.ldexp([1.0, 2, 3, 5], exponent)
    index = KNNIndex(column[:, None], metric, algorithm="brute")
    radii = np.hstack([0, 5e-324, sys.float_info.max, column, np.nextafter(column, 0)])
    true = [sum(Fraction(x) <= Fraction(radius) for x in column) for radius in radii]
    with np.errstate(over="raise"):  # of which NumPy would warn
        assert counts(index, [0.0], radii) == true


@pytest.mark.parametrize("store", [np.asarray, wide_and_sparse])
def test_from_a_query_of_zeros_every_inner_product_is_0(store):
    index = KNNIndex(store([[1.0, 2], [-3, 1], [0, 0]]), "inner_product", algorithm="brute")
    radii = [-9, -5e-324, 0, 5e-324, 9]
    assert counts(index, [0.0, 0], radii, store) == [0, 0, 3, 3, 3]
    assert counts(index, [0.0, 0], radii, store, inclusive=False) == [0, 0, 0, 3, 3]


# A bound of exactly -1 marks a list that overflowed, and its query would be filtered without end.
# The next two tests try each radius near the one whose bound that would be, were any negative.


def test_no_row_is_within_a_small_cosine_distance_of_a_query_of_zeros():
    index = KNNIndex([[1.0, 2], [-3, 1]], "cosine", algorithm="brute")
    radii = (1 - UNIT_MARGIN**-2) / 2 + np.arange(-8, 9) * 2.0**-54
    assert not any(counts(index, [0.0, 0], radii))


def test_no_row_is_within_thrice_the_lowest_inner_product():
    index = KNNIndex(wide_and_sparse([[1.0], [-0.5]]), "inner_product")
    radii = -3 + np.arange(1024) * 2.0**-51
    assert not any(counts(index, [1.0], radii, wide_and_sparse))
