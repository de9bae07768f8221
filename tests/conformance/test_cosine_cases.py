"""The kit under cosine: its cases, the mistakes that they catch, and what it reports."""

import json
from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given

from tests.support import implementations as impl
from tests.support.implementations import WRONG_COSINE, classifier, right
from verified_knn import conformance, spec
from verified_knn.cli.commands.conform import DTYPES
from verified_knn.conformance import Case, Finding, peers, run
from verified_knn.conformance.cases import random_case
from verified_knn.conformance.strategies import cases
from verified_knn.conformance.tiers import OWN_TIERS, TIERS


def run_snippet(finding, knn):
    exec(finding.snippet[finding.snippet.index("X = np.array") :], {"knn": knn, "np": np})


@pytest.mark.parametrize("name", WRONG_COSINE)
def test_a_wrong_cosine_is_caught_within_the_default_budget(name):
    knn, tier = WRONG_COSINE[name]
    report = run(knn, tiers=[tier], metrics=["cosine"], cases=25)
    assert report.broken == ["neighbors"]
    finding = report.findings["neighbors"]
    assert len(finding.case.X) <= 6
    with pytest.raises(AssertionError):
        run_snippet(finding, knn)
    run_snippet(finding, right)


@given(case=cases(metrics=["cosine"], dtypes=["float64", "float16", "int64", "uint8"]))
def test_every_valid_answer_is_accepted(case):
    conformance.check(classifier(impl.any_tied_rows), case)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("metric", OWN_TIERS)
def test_every_family_gives_finite_values_of_the_dtype(metric, dtype):
    assert OWN_TIERS[metric].keys() == TIERS.keys()
    for family in (family for families in OWN_TIERS[metric].values() for family in families):
        points = family(np.random.default_rng(0), (500, 3), np.dtype(dtype))
        assert (points.shape, points.dtype) == ((500, 3), dtype)
        assert np.isfinite(points).all()


def test_the_cases_have_what_matters_for_cosine():
    seen, random = Counter(), Random(0)
    for tier in ["small", "hard"] * 60:
        case = random_case(random, tier, ["cosine"])
        distances, query = case.distances[0], case.Q[0]
        for row, point in enumerate(case.X):
            distance = distances.rounded_up(row)
            seen["a multiple"] += distance == 0 and len(point) > 1 and (point != query).any()
            seen["nearly parallel"] += 0 < distance < 1e-30
            seen["an obtuse angle"] += 1 < distance < 2
            seen["a zero row"] += not point.any()
        seen["a zero query"] += not query.any()
    assert min(seen.values()) >= 5, seen


def test_a_finding_gives_the_true_distances():
    X = np.array([[1, 1], [-1, 1], [3, 4], [0, 0]])
    case = Case(X, np.zeros(4, int), np.array([[2, 0]]), 1, "cosine")
    finding = Finding("neighbors", "small", spec.Violation("length", ""), case, "")
    assert "row 0 at distance ≈0.29289321881345247560, exactly 1 - sqrt(1/2)" in str(finding)
    assert "row 2 at distance 0.4\n" in str(finding)
    written = json.loads(json.dumps(finding.to_json()))
    assert written["distances"] == [["1 - sqrt(1/2)", "1 + sqrt(1/2)", "2/5", "1"]]
    assert written["squared"] is False


@pytest.mark.parametrize("knn", [peers.sklearn_brute, peers.faiss_flat])
def test_the_libraries_with_cosine_are_right_on_small_integers_and_round_on_hard_floats(knn):
    if knn is peers.faiss_flat:
        pytest.importorskip("faiss")
    options = {"required": ["neighbors"], "metrics": ["cosine"], "dtype": "float32", "cases": 15}
    assert run(knn, tiers=["small"], **options).conforms
    assert run(knn, tiers=["hard"], **options).broken == ["neighbors"]


@pytest.mark.parametrize("knn", [peers.sklearn_kd_tree, peers.scipy_kd_tree])
def test_the_trees_decline_cosine(knn):
    with pytest.raises(conformance.AdapterError, match="answered no case"):
        run(knn, metrics=["cosine"], cases=2)
