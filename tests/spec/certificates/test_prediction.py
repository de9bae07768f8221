"""A true prediction certificate passes, and one with any field falsified does not."""

import json
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.forging import as_version_1, forgeries, replaced
from verified_knn import VerifiedKNNClassifier
from verified_knn.spec.certificates import (
    InvalidCertificate,
    TrainingData,
    certify_predictions,
    check,
)
from verified_knn.spec.distances import ALL_METRICS

X = [[0.1, 0.0], [0.3, 0.0], [0.2, 0.1], [0.2, -0.1], [0.9, 0.7]]
Y = ["a", "b", "a", "b", "c"]
DATA = TrainingData.from_arrays(X, Y, decimals=1)


def certificate(weights="uniform", leave_one_out=False):
    model = VerifiedKNNClassifier(3, weights=weights, decimals=1).fit(X, Y)
    return json.loads(json.dumps(model.certify(None if leave_one_out else [[0.2, 0.0]])[0]))


@given(
    table=st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from("abc")),
        min_size=2,
        max_size=9,
    ),
    k=st.integers(1, 6),
    metric=st.sampled_from(ALL_METRICS),
    weights=st.sampled_from(["uniform", "distance"]),
    decimals=st.sampled_from([None, 1]),
)
def test_the_classifiers_certificates_pass(table, k, metric, weights, decimals):
    assume((metric, weights) != ("inner_product", "distance"))
    points, labels = np.array([row[:2] for row in table]) / 10, [row[2] for row in table]
    model = VerifiedKNNClassifier(
        min(k, len(table) - 1), metric=metric, weights=weights, decimals=decimals
    ).fit(points, labels)
    data = TrainingData.from_arrays(points, labels, decimals)
    for made in model.certify([[0.1, 0.2], [0.0, 0.0]]) + model.certify(None):
        assert check(json.loads(json.dumps(made)), data).startswith("The rows are the")


@pytest.mark.parametrize("leave_one_out", [False, True])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_any_field_falsified_malformed_or_missing_is_rejected(weights, leave_one_out):
    true = certificate(weights, leave_one_out)
    check(true, DATA)
    for path, forged in forgeries(true):
        if _is_still_near(path, forged, true):
            continue
        with pytest.raises(InvalidCertificate):
            check(forged, DATA)


def _is_still_near(path, forged, true):
    """Between decimals a reported distance is claimed to four ulps, so one more may be true."""
    if path[:2] != ("claim", "reported_distances") or len(path) != 3:
        return False
    now, before = (made["claim"]["reported_distances"] for made in (forged, true))
    place = path[2]
    neighbours = [math.nextafter(before[place], side) for side in (-math.inf, math.inf)]
    return len(now) == len(before) and now[place] in neighbours


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("rows", [0, 1, 4], "row 4 at squared distance 0.98 was returned, but row 2"),
        ("rows", [0, 1, 3], "by (distance, row) it belongs to row 2"),
        ("rows", [0, 0, 1], "claim.rows[1] repeats row 0"),
        ("label", None, 'claim.label is null, but the vote goes to "a"'),
        ("rows", [0, 1, -3], "claim.rows[2] is -3, but must be a whole number from 0 to 4"),
        ("left_out", 5, "claim.left_out is 5, but must be a whole number from 0 to 4"),
        ("k", 0, "claim.k is 0, but must be a whole number from 1 to 5"),
        ("determined", True, "is true, but another choice among tied rows votes otherwise"),
        ("metric", "é" * 38, f'claim.metric is "{"é" * 38}", but'),
        ("metric", "é" * 39, f'claim.metric is "{"é" * 36}..., but'),
        ("metric", "\u202eabc", r'claim.metric is "\u202eabc", but'),
        ("votes", {"a": 3, "b": 0}, "claim.votes.a is 3, but 2 of the rows"),
        ("votes", {"a": 1, "b": 1}, "claim.votes.a is 1, but 2 of the rows"),
        ("rows", [0, 1, 2, 3], "claim.rows has 4 rows, but k is 3"),
        ("squared_distances", ["0.01", "0.02", "0.01"], "claim.squared_distances[1] is wrong"),
        ("query", ["0.2", "9" * 5000], "must be at most 4000 characters long"),
    ],
)
def test_a_rejection_names_the_field_and_the_reason(field, value, reason):
    with pytest.raises(InvalidCertificate) as rejection:
        check(replaced(certificate(), ("claim", field), value), DATA)
    assert reason in str(rejection.value)


def test_the_extreme_doubles_can_be_written_and_read():
    points = np.array([[5e-324, -1.7e308], [1.7e308, 5e-324]])
    [made] = VerifiedKNNClassifier(2).fit(points, [0, 1]).certify([[-1.7e308, 1.7e308]])
    assert "tied" in check(made, TrainingData.from_arrays(points, [0, 1]))


def test_an_answer_short_is_refused_when_certificates_are_made():
    answer = {"neighbors": [[0]], "labels": ["a"], "determined": [True]}
    with pytest.raises(ValueError, match="shorter"):
        certify_predictions(
            data=DATA, queries=None, metric="euclidean", weights="uniform", **answer
        )


def test_the_verdict_names_a_row_that_was_left_out():
    assert "(euclidean, leaving out row 0)" in check(certificate(leave_one_out=True), DATA)
    assert "(euclidean)" in check(certificate=certificate(), data=DATA)


def test_the_verdict_names_distance_weights():
    assert "(euclidean, distance weights)" in check(certificate("distance"), DATA)
    model = VerifiedKNNClassifier(3, metric="manhattan", weights="distance", decimals=1).fit(X, Y)
    assert "(manhattan, distance weights)" in check(model.certify([[0, 0]])[0], DATA)


def test_a_row_that_is_left_out_is_not_among_the_k():
    with pytest.raises(InvalidCertificate, match="k is 5, but must be a whole number from 1 to 4"):
        check(replaced(certificate(leave_one_out=True), ("claim", "k"), 5), DATA)


def test_any_field_of_version_1_falsified_is_rejected():
    for _, forged in forgeries(as_version_1(certificate(), DATA)):
        with pytest.raises(InvalidCertificate):
            check(forged, DATA)
