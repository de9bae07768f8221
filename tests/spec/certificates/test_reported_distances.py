"""The distances that the search reported, which the checker confirms."""

import json
import math

import numpy as np
import pytest
from scipy import sparse

from tests.support.forging import REMOVED, as_older, as_version_1, forgeries, replaced
from verified_knn import VerifiedKNNClassifier
from verified_knn.spec.certificates import (
    InvalidCertificate,
    TrainingData,
    certify_predictions,
    check,
)
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.prediction import has_irrational_weights
from verified_knn.spec.distances import ALL_METRICS

X = [[0.1, 0, 0.3], [0.3, 0.2, 0.8], [0.2, 0.1, 0], [0, 0, 0], [-0.9, 0.7, 0]]
Y = "abacb"
QUERY = [[0.7, 0.1, 0.3]]


def certified(metric="euclidean", decimals=None, weights="uniform", points=X, query=QUERY):
    """A certificate as it comes out of a file, its data, and the distances that users are given."""
    model = VerifiedKNNClassifier(3, metric=metric, decimals=decimals, weights=weights)
    [made] = model.fit(points, list(Y)).certify(query)
    data = TrainingData.from_arrays(points, Y, decimals)
    return json.loads(json.dumps(made)), data, model.kneighbors(query)[0][0].tolist()


def with_last_distance(made, distance):
    return replaced(made, ("claim", "reported_distances", 2), distance)


@pytest.mark.parametrize("decimals", [None, 1])
@pytest.mark.parametrize("metric", ALL_METRICS)
def test_the_reported_distances_are_those_of_kneighbors(metric, decimals):
    made, data, distances = certified(metric, decimals)
    assert (made["version"], made["claim"]["reported_distances"]) == (5, distances)
    assert "The reported distances are" in check(made, data)


@pytest.mark.parametrize("side", [-math.inf, math.inf])
@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "chebyshev", "cosine", "inner_product"]
)
def test_a_distance_that_is_one_ulp_off_is_rejected(metric, side):
    made, data, distances = certified(metric)
    assert check(made, data).endswith("The reported distances are the true ones rounded up.")
    with pytest.raises(InvalidCertificate) as rejection:
        check(with_last_distance(made, math.nextafter(distances[2], side)), data)
    row = made["claim"]["rows"][2]
    assert str(rejection.value) == (
        f"claim.reported_distances[2] is wrong: the distance to row {row} rounds up to "
        f"{distances[2]!r}"
    )


@pytest.mark.parametrize("factor", [1 - 2**-48, 1 + 2**-48])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_between_decimals_a_distance_must_be_near(metric, factor):
    made, data, distances = certified(metric, decimals=1)
    assert made["claim"]["reported_rounding"] == "near"
    with pytest.raises(InvalidCertificate, match=r"reported_distances\[2\] is wrong"):
        check(with_last_distance(made, distances[2] * factor), data)


@pytest.mark.parametrize(
    ("distance", "rounding"), [(2 / 3, "near"), (math.nextafter(2 / 3, 1), "up")]
)
def test_a_share_checks_as_its_nearest_double_or_rounded_up(distance, rounding):
    """The engine reports the first, and used to report the second."""
    data = TrainingData.from_arrays([[1, 1, 0]], ["a"])
    answer = {"neighbors": [[0]], "labels": ["a"], "determined": [True], "distances": [[distance]]}
    [made] = certify_predictions(data, [[0, 0, 0]], metric="hamming", weights="uniform", **answer)
    assert (made["version"], made["claim"]["reported_rounding"]) == (5, rounding)
    check(made, data)


def test_only_a_distance_above_every_double_is_null():
    points = [[1.7e308], [0.0], [1.6e308], [1.7e308], [1.7e308]]
    made, data, distances = certified(points=points, query=[[-1.7e308]])
    assert distances == [1.7e308, math.inf, math.inf]
    assert made["claim"]["reported_distances"] == [1.7e308, None, None]
    check(made, data)
    with pytest.raises(InvalidCertificate, match="is above every double"):
        check(with_last_distance(made, 1.7976931348623157e308), data)
    with pytest.raises(InvalidCertificate, match=r"rounds up to 1.7e\+308"):
        check(replaced(made, ("claim", "reported_distances", 0), None), data)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_any_field_falsified_malformed_or_missing_is_rejected(layout):
    true, data, _ = certified(points=layout(X))
    for _, forged in forgeries(true):
        with pytest.raises(InvalidCertificate):
            check(forged, data)


def test_they_may_be_left_out_together():
    made, data, _ = certified()
    assert "reported" not in check(as_version_1(made, data), data)
    with pytest.raises(InvalidCertificate, match="reported_rounding is not a field"):
        check(replaced(made, ("claim", "reported_distances"), REMOVED), data)


@pytest.mark.parametrize("metric", [metric for metric in ALL_METRICS if metric != "inner_product"])
def test_the_verdict_names_a_vote_that_no_proof_covers(metric):
    is_irrational = metric in ("euclidean", "cosine")
    assert ("hand-written" in check(*certified(metric, weights="distance")[:2])) == is_irrational
    made, data, _ = certified(metric)
    assert "hand-written" not in check(made, data)
    assert not has_irrational_weights(Fields(made["claim"]))


@pytest.mark.parametrize(
    ("reported", "cause"),
    [
        ({"distances": [[0.0], [0.0]]}, "1 queries have neighbors, but 2 distances"),
        ({"distances": [[0.0]], "rounding": "down"}, "must be 'up' or 'near'"),
    ],
)
def test_distances_that_cannot_be_written_are_refused(reported, cause):
    answer = {"neighbors": [[3]], "labels": ["c"], "determined": [True], **reported}
    with pytest.raises(ValueError, match=cause):
        certify_predictions(
            TrainingData.from_arrays(X, Y),
            [[0, 0, 0]],
            metric="hamming",
            weights="uniform",
            **answer,
        )


@pytest.mark.parametrize("hash_version", [0, 3])
def test_older_versions_have_two_hashes(hash_version):
    made, data, _ = certified("cosine")
    with pytest.raises(InvalidCertificate, match="must be a whole number from 1 to 2"):
        check(replaced(as_older(made), ("data", "hash_version"), hash_version), data)
