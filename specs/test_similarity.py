"""Similarity.v, and the theorems of KeyOrder.v about any rational distance."""

from fractions import Fraction

import pytest
from hypothesis import example, given

from specs.test_cosine import OUTCOMES, first_rows, neighbors, outcomes, rows_and_query, vectors
from verified_knn.reference.key_order import is_determined_by_distance, nearest_by_distance
from verified_knn.reference.similarity import inner_product_dist, jaccard_dist

for_each_distance = pytest.mark.parametrize("D", [inner_product_dist, jaccard_dist])


@for_each_distance
@given(problem=rows_and_query(), K=neighbors)
def test_nearest_by_distance_correct(D, problem, K):
    """The rows are the first K by (distance, row)."""
    rows, query = problem
    distances = [D(query, x) for x, _ in rows]
    assert nearest_by_distance(D, K, rows, query) == first_rows(distances, K, rows)


@for_each_distance
@given(problem=rows_and_query(), K=neighbors)
def test_is_determined_by_distance_spec(D, problem, K):
    """An outcome is determined exactly when every valid nearest set votes for it."""
    rows, query = problem
    possible = outcomes([D(query, x) for x, _ in rows], K, rows)
    for outcome in OUTCOMES:
        assert is_determined_by_distance(D, K, rows, query, outcome) == (possible == {outcome})


@given(vectors(2))
@example(((0, 0), (0, 0)))
@example(((1, -1), (1, 1)))  # the products cancel, but the sets are equal
def test_jaccard_dist_spec(pair):
    """The distance is 1 less the intersection over the union, and 0 between two empty sets."""
    A, B = ({j for j, a in enumerate(vector) if a} for vector in pair)
    assert jaccard_dist(*pair) == (1 - Fraction(len(A & B), len(A | B)) if A | B else 0)


@given(vectors(2))
def test_jaccard_dist_range(pair):
    """The distance lies between 0 and 1."""
    assert 0 <= jaccard_dist(*pair) <= 1


def test_inner_product_self_not_nearest():
    """A longer row in the same direction is nearer to a vector than the vector itself."""
    assert inner_product_dist([1], [2]) < inner_product_dist([1], [1])
