"""Radius certificates: every true one is accepted, and no false one."""

import copy
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from tests.support.brute_force import knn_radius, raised
from tests.support.problems import NORMS, problems
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.spec import first_rows
from verified_knn.spec.certificates import InvalidCertificate, TrainingData, check
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.radius import example_voters


def certified(X, y, Q, norm="l2", decimals=None, **options):
    model = VerifiedKNNClassifier(1, decimals=decimals).fit(X, y)
    radii = robustness_radius(model, Q, norm, certify=True, **options)
    as_json = json.loads(json.dumps(radii.certificates, allow_nan=False))
    return radii, as_json, TrainingData.from_arrays(X, y, decimals)


def conflicts_of(certificate):
    return [step["conflict"] for step in certificate["claim"]["proof"] if "conflict" in step]


@given(problems(ks=[1]), st.sampled_from([0, None]))
def test_a_bracket_is_confirmed_and_a_claim_past_the_radius_is_not(problem, time_limit):
    X, y, _, x, norm, bounds = problem
    radii, [certificate], data = certified(X, y, [x], norm, bounds=bounds, time_limit=time_limit)
    check(certificate, data)
    assert certificate["claim"]["lower"] == (None if radii.lower[0] == math.inf else radii.lower[0])
    radius, _ = knn_radius(*problem)
    if radius < math.inf:
        too_far = float(radius) ** (0.5 if norm == "l2" else 1) * (1 + 1e-12) + 1e-300
        assert raised(too_far, norm) > radius
        for lower in (too_far, None):
            certificate["claim"]["lower"] = lower
            with pytest.raises(InvalidCertificate, match=r"claim\.proof"):
                check(certificate, data)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("decimals", "scale"), [(None, 1), (None, 1e-200), (2, 1), (12, 1)])
def test_certificates_in_five_dimensions_with_bounds(norm, decimals, scale):
    random = np.random.default_rng(0)
    X, Q = (random.random((count, 5)).round(2) * scale for count in (60, 5))
    y = np.where(X[:, 0] + X[:, 1] > scale, "high", "low")
    low, high = np.zeros(Q.shape), np.full(Q.shape, float(scale))
    low[:, 1], high[:, 1] = np.maximum(Q[:, 1] - 0.01 * scale, 0), Q[:, 1]
    high[:, 1] += (low[:, 1] == high[:, 1]) * 0.01 * scale
    radii, certificates, data = certified(X, y, Q, norm, decimals, bounds=(low, high))
    assert all("changes the euclidean 1-NN answer" in check(each, data) for each in certificates)
    assert any(conflict["columns"] for each in certificates for conflict in conflicts_of(each))
    assert radii.exact.all() or decimals == 2


@pytest.fixture(scope="module")
def corner():
    """Row 2 wins only past two friends and along the bound; row 3 needs no proof of its own."""
    X, y = [[0, 0], [3, -1], [4, 3], [-20, 0]], ["a", "a", "b", "b"]
    radii, [certificate], data = certified(X, y, [[0, 0]], bounds=([-9, -9], [9, 1]))
    assert radii.lower[0] == pytest.approx(math.hypot(3.5, 1))
    assert [conflict["near"] for conflict in conflicts_of(certificate)] == [[2]]
    check(certificate, data)
    return certificate, data


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("metric", "cosine", "claim.metric"),
        ("k", 0, "claim.k"),
        ("k", 5, "claim.k"),
        ("norm", "linf", "claim.proof"),
        ("norm", "l1", "claim.upper"),
        ("query", [1, 0], "claim.proof"),
        ("label", "b", "claim.label"),
        ("low", [1, -9], "claim.low"),
        ("high", [9, -1], "claim.high"),
        ("high", [9, 2], "claim.proof"),
        ("high", [9, None], "leans on a bound"),
        ("lower", -1, "claim.lower"),
        ("upper", 3.6, "claim.upper"),
        ("upper", None, "claim.upper"),
        ("example", None, "claim.upper"),
        ("example", [3, 1], "keeps the query's answer"),
        ("example", [2, 2], "outside the bounds"),
        ("proof", [], "claim.proof"),
        ("enemies", [2], "claim.enemies"),
        ("exact", True, "claim.exact"),
    ],
)
def test_a_falsified_field_is_named(corner, field, value, complaint):
    certificate, data = copy.deepcopy(corner[0]), corner[1]
    certificate["claim"][field] = value
    with pytest.raises(InvalidCertificate, match=complaint):
        check(certificate, data)


@pytest.mark.parametrize(
    ("proof", "complaint"),
    [
        ({"near": [], "far": [], "weights": [], "columns": [], "column_weights": []}, "in reach"),
        ({"weights": [0]}, "in reach"),
        ({"weights": [-1]}, "negative"),
        ({"far": [3]}, "not outside"),
    ],
)
def test_a_falsified_proof_is_refused(corner, proof, complaint):
    certificate, data = copy.deepcopy(corner[0]), corner[1]
    conflicts_of(certificate)[0].update(proof)
    with pytest.raises(InvalidCertificate, match=complaint):
        check(certificate, data)


def test_an_enemy_cannot_be_left_out(corner):
    certificate, data = copy.deepcopy(corner[0]), corner[1]
    certificate["claim"]["proof"] = [{"screen": [0]}, "count"]
    with pytest.raises(InvalidCertificate, match="is still feasible"):
        check(certificate, data)


def test_the_voters_at_the_example_are_its_first_rows():
    random = np.random.default_rng(0)
    X, y = random.integers(6, size=(300, 3)), random.integers(2, size=300)
    model, data = VerifiedKNNClassifier(5).fit(X, y), TrainingData.from_arrays(X, y)
    radii = robustness_radius(model, X[:5] + 0.25, certify=True)
    for certificate in radii.certificates:
        claim = Fields(certificate["claim"])
        distances = data.oracle("euclidean").distances(claim.numbers("example"))
        assert list(example_voters(claim, data)) == list(first_rows(distances, 5))


def test_the_checker_is_exact():
    _, [certificate], data = certified([[0], [1]], ["a", "b"], [[0]])
    certificate["claim"]["lower"] = "1/2"
    check(certificate, data)
    certificate["claim"]["lower"] = str(Fraction(1, 2) + Fraction(1, 10**40))
    with pytest.raises(InvalidCertificate):
        check(certificate, data)


@pytest.mark.parametrize(
    "model",
    [VerifiedKNNClassifier(3, weights="distance"), KNeighborsClassifier(1)],
    ids=repr,
)
def test_other_models_have_no_certificate(model):
    with pytest.raises(ValueError, match="certify=True needs"):
        robustness_radius(model.fit([[0], [1], [2]], [0, 1, 1]), [[0]], certify=True)
