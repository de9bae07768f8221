"""The search's own proofs, for any K: the checker accepts each, and nothing past the radius."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris, load_wine, make_moons

from tests.support.brute_force import knn_radius, raised
from tests.support.problems import NORMS, Problem, problems
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import margin_bound, robustness_radius
from verified_knn.robustness.radius.euclidean import search
from verified_knn.spec.certificates import InvalidCertificate, TrainingData, check

scales = st.lists(st.sampled_from([1, 1, 0.1, 3]), min_size=2, max_size=2)
SQUARE = [[0, 0], [2, 2], [0, 2], [2, 0], [1, 1]]


def certified(model, X, y, Q, norm="l2", **options):
    """The radii, whose certificates have been through JSON and the checker."""
    radii = robustness_radius(model.fit(X, y), Q, norm, certify=True, **options)
    data = TrainingData.from_arrays(X, y, model.decimals)
    certificates = json.loads(json.dumps(radii.certificates, allow_nan=False))
    for certificate, lower, upper in zip(certificates, radii.lower, radii.upper, strict=True):
        check(certificate, data)
        stated = (certificate["claim"][end] for end in ("lower", "upper"))
        assert [math.inf if end is None else end for end in stated] == [lower, upper]
    return radii, certificates, data


@given(problems(), scales, st.booleans(), st.booleans())
@example(Problem(SQUARE, [0, 0, 1, 1, 0], 3, [0, 0], "l2", None), [1, 1], True, True)  # no flip
@example(Problem(SQUARE, [1, 1, 0, 0, 0], 3, [0, 2], "l2", None), [1, 3], True, True)  # one point
def test_the_certified_lower_end_is_the_true_radius(problem, scale, count_ties, attacks_first):
    X, y, K, x, norm, bounds = problem
    options = {"bounds": bounds, "scale": scale[: len(x)], "count_ties": count_ties}
    with pytest.MonkeyPatch.context() as patch:
        if not attacks_first:
            patch.setattr(search, "attack", lambda geometry: None)
            patch.setattr(search, "_guess", lambda screening: None)
            patch.setattr("verified_knn.robustness.radius.euclidean.geometry._MANY_ENEMIES", 1)
        radii, [certificate], data = certified(
            VerifiedKNNClassifier(K), X, y, [x], norm, time_limit=None, **options
        )
    radius, has_inside = knn_radius(*problem, scale[: len(x)], count_ties)
    assert float(raised(radii.lower[0], norm)) == pytest.approx(float(radius), rel=1e-6)
    assert radii.exact[0] or not has_inside
    if radius < math.inf:
        too_far = float(radius) ** (0.5 if norm == "l2" else 1) * (1 + 1e-12) + 1e-300
        certificate["claim"]["lower"] = too_far
        with pytest.raises(InvalidCertificate):
            check(certificate, data)


@given(problems(ks=[2, 3, 4, 5]), st.integers(0, 25) | st.integers(0, 200))
def test_an_open_bracket_is_certified_as_far_as_it_got(problem, ticks):
    X, y, K, x, norm, bounds = problem
    clock = iter(range(10**6))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("verified_knn.robustness.radius.bracket.working_time", lambda: next(clock))
        model = VerifiedKNNClassifier(K)
        radii, _, _ = certified(model, X, y, [x], norm, bounds=bounds, time_limit=ticks)
    assert radii.lower[0] >= margin_bound(model, [x], norm)[0] * (1 - 1e-9)


@given(problems(widths=(1, 2, 3)), st.sampled_from(["manhattan", "chebyshev"]), st.booleans())
@settings(max_examples=settings().max_examples // 2)
@example(Problem([[0], [2], [5]], [0, 1, 1], 1, [1], "l2", ([1], [1])), "manhattan", True)
def test_other_metrics_have_the_margin_bound_certified(problem, metric, count_ties):
    X, y, K, x, norm, bounds = problem
    model = VerifiedKNNClassifier(K, metric=metric)
    options = {"bounds": bounds, "count_ties": count_ties, "time_limit": 0.002}
    radii, _, _ = certified(model, X, y, [x], norm, **options)
    assert radii.lower[0] >= margin_bound(model, [x], norm)[0] * (1 - 1e-9)


@given(problems(), st.sampled_from([1e40, -1e200]), scales)
@settings(max_examples=settings().max_examples // 4)
def test_rows_far_away_are_ruled_out_too(problem, fill, scale):
    X, y, K, x, norm, bounds = problem
    far = np.vstack([np.full((2, len(x)), fill) * [[1], [-1]], X])
    options = {"bounds": bounds, "scale": scale[: len(x)], "time_limit": None}
    radii, _, _ = certified(VerifiedKNNClassifier(K), far, [0, 1, *y], [x], norm, **options)
    radius, _ = knn_radius(*problem, scale[: len(x)])
    if radius < math.inf:
        assert float(raised(radii.lower[0], norm)) == pytest.approx(float(radius), rel=1e-6)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("decimals", [None, 12])
def test_iris_with_bounds_tolerances_and_a_frozen_feature(norm, decimals):
    X, y = load_iris(return_X_y=True)
    model, Q = VerifiedKNNClassifier(5, decimals=decimals), X[[60, 77, 133]] + 0.25
    options = {"bounds": (1, 7.25), "scale": [0.2, 0, 0.1, 0.05], "time_limit": None}
    radii, certificates, _ = certified(model, X, y, Q.round(2), norm, **options)
    assert radii.exact.all()
    assert all(each["version"] == 5 for each in certificates)


def test_many_rows_in_two_dimensions():
    """Here most enemies are ruled out by the friends around them, not by those of the query."""
    X, y = make_moons(3000, noise=0.1, random_state=0)
    radii, _, _ = certified(VerifiedKNNClassifier(3), X, y, [[-1.5, 1.5]], time_limit=None)
    assert radii.exact.all()


def test_a_proof_that_is_too_long_is_for_a_smaller_radius(monkeypatch):
    X, y = load_wine(return_X_y=True)
    arguments = VerifiedKNNClassifier(5), X / X.std(axis=0), y, X[:1] / X.std(axis=0)
    whole, [certificate], _ = certified(*arguments, time_limit=None)
    limit = len(certificate["claim"]["proof"]) // 2
    monkeypatch.setattr(search, "MAX_STEPS", limit)
    part, [certificate], _ = certified(*arguments, time_limit=None)
    assert len(certificate["claim"]["proof"]) <= limit
    assert whole.lower[0] / 2 < part.lower[0] < whole.lower[0]


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("k", 3, "label is null, but the query's vote is not tied"),
        ("k", 1, "label is null, but the query's vote is not tied"),
        ("lower", str(Fraction(1, 10)), "lower must be 0"),
        ("upper", 1, "upper must be 0"),
        ("example", [3], "example must be the query"),
        ("wins_ties_with", ["a"], "wins_ties_with must be empty"),
        ("proof", ["count"], "proof must be empty"),
        ("label", "a", "label"),
    ],
)
def test_a_tied_vote_has_a_certificate_that_cannot_be_altered(field, value, complaint):
    _, [certificate], data = certified(VerifiedKNNClassifier(2), [[0], [2], [9]], [*"abb"], [[1]])
    assert "vote is tied at the query itself" in check(certificate, data)
    certificate["claim"][field] = value
    with pytest.raises(InvalidCertificate, match=complaint):
        check(certificate, data)
