import json
import re
from fractions import Fraction

import attrs
import numpy as np
import pytest
from hypothesis import given

from verified_knn import spec
from verified_knn.cli.commands.conform import DTYPES
from verified_knn.conformance.strategies import cases


def plain_distance(metric, p, q):
    ratios = [[Fraction(*np.longdouble(x).as_integer_ratio()) for x in point] for point in (p, q)]
    gaps = [abs(a - b) for a, b in zip(*ratios, strict=True)]
    return {"euclidean": sum(g**2 for g in gaps), "manhattan": sum(gaps), "chebyshev": max(gaps)}[
        metric
    ]


@given(cases(dtypes=DTYPES))
def test_distances_are_those_of_plain_fractions(case):
    X = case.X[:5]
    oracle = spec.Oracle(X, case.metric)
    distances = oracle.distances(case.Q[0])
    assert [distances.exact(row) for row in distances.keys] == [
        plain_distance(case.metric, point, case.Q[0]) for point in X
    ]
    middle = len(X) // 2
    others = oracle.leave_one_out(middle)
    assert {row: others.exact(row) for row in others.keys} == {
        row: plain_distance(case.metric, X[row], X[middle])
        for row in range(len(X))
        if row != middle
    }


def test_a_query_with_finer_digits_than_negative_rows():
    distances = spec.Oracle([[-1.5], [2]], "manhattan").distances([0.125])
    assert [distances.exact(0), distances.exact(1)] == [1.625, 1.875]


def test_labels_may_be_any_hashable_values():
    oracle = spec.Oracle([[0], [1], [2], [9]])
    labels = [("a", 1), "", ("a", 1), 0]
    assert oracle.answer([0], labels, 3) == spec.Answer(
        rows=[0, 1, 2], votes={("a", 1): 2, "": 1}, label=("a", 1), determined=True
    )
    assert oracle.answer([9], labels, 1).label == 0


def test_results_are_frozen():
    oracle = spec.Oracle([[0]])
    for value in (oracle.embedding, oracle.distances([0]), oracle.answer([0], "a", 1)):
        with pytest.raises(attrs.exceptions.FrozenInstanceError):
            setattr(value, attrs.fields(type(value))[0].name, None)


ORACLE = spec.Oracle([[0, 0], [1, 1]])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (ORACLE.distances, ([1],), "the query has 1 coordinates, but the data has 2"),
        (ORACLE.distances, ([1, 2, 3],), "the query has 3 coordinates, but the data has 2"),
        (spec.Oracle([[0]]).distances, ([],), "the query has 0 coordinates, but the data has 1"),
        (ORACLE.distances, ([1, float("nan")],), "the query, column 1: nan"),
        (ORACLE.leave_one_out, (2,), "no row 2 among 2 rows"),
        (ORACLE.leave_one_out, (-1,), "no row -1 among 2 rows"),
        (ORACLE.answer, ([0, 0], "ab", 0), "K is 0"),
        (ORACLE.answer, ([0, 0], "ab", 3), "K is 3, but there are only 2 rows"),
        (ORACLE.answer, ([0, 0], [None, 1], 1), "None cannot be a label"),
        (spec.check_nearest_set, (spec.Distances({0: 1}), 0, []), "K is 0"),
        (spec.distance, ("mystery", [0], [0]), "metric is 'mystery', but must be one of euclidean"),
        (spec.distance, ("manhattan", [0], [0, 1]), "2 coordinates, but the other has 1"),
        (spec.distance, ("manhattan", [0, 1], [0]), "1 coordinates, but the other has 2"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(function, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        function(*arguments)


def test_the_oracle_agrees_with_the_hard_cases(shared_data):
    answered = 0
    for case in json.loads((shared_data / "hard_cases.json").read_text()):
        if "neighbors" in case and "error" not in case:
            X, Q = (np.array(case[key], case["dtype"]) for key in "XQ")
            oracle = spec.Oracle(X, case["metric"], case.get("decimals"))
            answers = [oracle.answer(query, case["y"], case["K"]) for query in Q]
            assert [a.rows for a in answers] == case["neighbors"], case["name"]
            assert [a.label for a in answers] == case["label"], case["name"]
            assert [a.determined for a in answers] == case["determined"], case["name"]
            answered += 1
    assert answered > 10


def test_whole_points_have_a_whole_distance():
    assert [type(spec.distance(metric, [1], [3])) for metric in spec.METRICS] == [int] * 3


@pytest.mark.parametrize(
    ("inside", "boundary", "K", "outcomes"),
    [("aabb", "cde", 5, {None}), ("aab", "ccde", 5, {"a", None})],
)
def test_a_label_must_pass_the_strongest_of_its_rivals(inside, boundary, K, outcomes):
    distances = spec.Distances(dict(enumerate([1] * len(inside) + [2] * len(boundary))))
    assert spec.possible_outcomes(distances, inside + boundary, K) == outcomes
