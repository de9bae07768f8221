"""A checker says which clause fails, and on which rows."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

from verified_knn import spec
from verified_knn.spec.surds import readable

D = spec.Distances({0: 5, 1: 2, 2: 5, 3: 9, 4: 13})
DATA = [(0,), (4,), (4,), (9,)]
TABLE = {(0,): "a", (4,): "b", (9,): "a"}


def gap(p, q):
    return abs(p[0] - q[0])


# The checker, its arguments, the rows blamed, and the message.
VIOLATIONS = [
    (spec.check_nearest_set, (D, 2, [1]), (), "length: 1 rows were returned, not 2"),
    (spec.check_nearest_set, (D, 1, [1, 0]), (), "length: 2 rows were returned, not 1"),
    (spec.check_nearest_set, (D, 2, [1, 1]), (1,), "permutation: row 1 was returned twice"),
    (spec.check_nearest_set, (D, 1, [-1]), (), "permutation: -1 is not one of the rows"),
    (spec.check_nearest_set, (D, 1, [1.0]), (), "permutation: 1.0 is not one of the rows"),
    (
        spec.check_nearest_set,
        (D, 2, [0, 4]),
        (4, 1),
        "all_in_leb: row 4 at distance 13 was returned, but row 1 at distance 2 was left out, "
        "which is less by 11",
    ),
    (spec.check_first_rows, (D, 1, [1, 0]), (), "length: 2 rows"),
    (
        spec.check_first_rows,
        (D, 2, [1, 2]),
        (2, 0),
        "order: place 1 holds row 2 at distance 5, but by (distance, row) it belongs to row 0",
    ),
    (spec.check_first_rows, (D, 2, [0, 1]), (0, 1), "order: place 0 holds row 0"),
    (spec.check_vote, ("aab", None), (), "missed_winner: no winner was named, but the votes are"),
    (spec.check_vote, ("aab", "b"), (), "IsPlurality: 'b' was named the winner, but the votes"),
    (spec.check_vote, ("ab", "c"), (), "IsPlurality: 'c' was named"),
    (spec.check_vote, ("", "a"), (), "IsPlurality: 'a' was named"),
    (spec.check_vote, ("aabbc", "b"), (), "tied_vote: 'b' was named the winner, but the votes"),
    (
        spec.check_outcome,
        (D, "abaaa", 2, "a"),
        (1, 0),
        "tied_vote: 'a' was named the winner, but at best it ties: "
        "rows [1, 0] are nearest and vote {'b': 1, 'a': 1}",
    ),
    (spec.check_search, (gap, 1, DATA, (0,), [(1,)]), (), "permutation: (1,) was returned more"),
    (spec.check_search, (gap, 2, DATA, (0,), [(0,), (0,)]), (), "permutation: (0,) was returned"),
    (
        spec.check_search,
        (gap, 1, DATA, (0,), [(9,)]),
        (3, 0),
        "all_in_leb: row 3 at distance 9 was returned, but row 0 at distance 0 was left out, "
        "which is less by 9; row 3 is (9,); row 0 is (0,)",
    ),
    (spec.check_classes_of, (TABLE, [(0,)], "ab"), (), "ClassesOf: there are 2 labels for 1"),
    (spec.check_classes_of, (TABLE, DATA, "ab"), (), "ClassesOf: there are 2 labels for 4"),
    (spec.check_classes_of, (TABLE, [(7,)], [0]), (), "ClassesOf: (7,) was given 0, but it has no"),
    (spec.check_classes_of, (TABLE, [(0,)], "b"), (), "ClassesOf: (0,) was given 'b', not 'a'"),
    (spec.check_classes_of, (TABLE, [(4,)], "a"), (), "ClassesOf: (4,) was given 'a', not 'b'"),
    (spec.check_classify, (gap, 3, DATA, TABLE, (0,), "a"), (0, 1, 2), "IsPlurality: 'a' was"),
    (spec.check_classify, (gap, 1, DATA, TABLE, (0,), None), (0,), "missed_winner: no winner"),
]


@pytest.mark.parametrize(("checker", "arguments", "rows", "message"), VIOLATIONS)
def test_a_wrong_answer_is_explained(checker, arguments, rows, message):
    with pytest.raises(spec.Violation) as caught:
        checker(*arguments)
    violation = pickle.loads(pickle.dumps(caught.value))  # it may cross to another process
    assert str(violation).startswith(message)
    assert violation.clause == message.split(":")[0]
    assert violation.rows == rows


def test_rows_may_be_numpy_integers():
    spec.check_first_rows(D, 3, np.array([1, 0, 2], np.uint8))


def test_a_point_without_a_label_is_outside_the_theorem():
    with pytest.raises(ValueError, match=r"row 1, \(4,\), has no label"):
        spec.check_classify(gap, 1, DATA, {(0,): "a"}, (0,), "a")


def test_distances_are_described_in_the_callers_units():
    X, query = [[0.5, 0]], [2, 2]
    assert spec.Oracle(X).distances(query).describe(0) == "row 0 at squared distance 6.25"
    assert spec.Oracle(X, "manhattan").distances(query).describe(0) == "row 0 at distance 3.5"


def test_a_rounded_number_says_so():
    assert readable(Fraction(1, 3)) == "≈0.33333333333333333333"
    assert readable(Fraction(2, 3)) == "≈0.66666666666666666667"
    assert readable(Fraction(1, 10**5000)) == "1E-5000"
