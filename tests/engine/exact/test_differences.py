"""Inputs on which a difference of two scores, summed in doubles, would have the wrong sign."""

from fractions import Fraction

import numpy as np
import pytest

from tests.support import stages


def score(row, query):
    return sum((Fraction(x) - Fraction(q)) ** 2 for x, q in zip(row, query, strict=True))


def test_squares_that_underflow_do_not_reverse_a_difference():
    """The nearer row's one square rounds up to the least double, and the other's two round to 0."""
    table = np.array([[0.78, 0, 0], [0, 0.63, 0.63], [0, 0, 0]]) * 2.0**-537
    near, far, query = table.tolist()
    assert score(near, query) < score(far, query)
    assert sum(x * x for x in near) > sum(x * x for x in far)
    signs = stages.difference_signs(table, 2)
    assert signs[0][1] <= 0 <= signs[1][0]


@pytest.mark.parametrize("far", [0, 2**20])
def test_axes_that_look_equal_may_hide_a_difference(far):
    """The rows differ only on the last of 16 axes, but each value may be off by the error.

    The query is `far` on a whole vector of the others, and near on the rest.
    """
    error, steps = 2.0**-75, [0, *range(4, 12), 64, 2**20]
    table = np.zeros((len(steps) + 1, 16))
    table[:-1, -1], table[-1, :8] = steps, -far
    table *= error
    signs, dropped = stages.difference_signs(table, 2, error), stages.dropped_despite(table, error)
    pivot, query = table[0] + error, table[-1] - error
    for i, row in enumerate(table[:-1] - error):
        if score(row, query) <= score(pivot, query):
            assert (signs[i][0], signs[0][i], i in dropped[0]) == (0, 0, False)
    assert (signs[-1][0], len(steps) - 1 in dropped[0]) == (1, True)


@pytest.mark.parametrize("ends", [(-511, 511), (-511, 1024 + 511), (511, 1024 - 511)])
def test_a_gap_off_the_lead_axes_counts_with_its_rests(ends):
    """Doubles are 1024 apart there. The rows beat the pivot on that axis, and lose on the lead."""
    query, pivot = ([0, 2**62 + 2**20 + end] for end in ends)
    for lead in 2**12, 2**20 + 1, 2**22:
        pivot[0] = lead
        rows = [pivot, *([lead + more, query[1]] for more in (1, 2, 7, 100, lead))]
        dropped = next(stages.thinned(np.array([*rows, query])))
        assert all(score(rows[i], query) > score(pivot, query) for i in dropped)
        assert len(rows) - 1 in dropped
