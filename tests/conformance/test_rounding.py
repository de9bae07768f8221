"""Allowing for rounding accepts honest arithmetic, and nothing beyond the bound."""

from fractions import Fraction
from itertools import combinations
from random import Random

import numpy as np
import pytest

from tests.support.implementations import classifier, first_of_the_tied, only, plurality, right
from verified_knn import spec
from verified_knn.conformance import Case, check, run
from verified_knn.conformance.cases import random_case
from verified_knn.conformance.export import allowed_labels, allowed_sets
from verified_knn.conformance.rounding import FORMATS, rounding_of


def honest(format, fold, root=False):
    def search(X, q, K, metric):
        with np.errstate(all="ignore"):
            gaps = np.abs(np.array(X).astype(format) - np.array(q).astype(format))
            terms = {"euclidean": gaps * gaps, "hamming": (gaps != 0).astype(format)}
            scores = gaps.max(axis=1) if metric == "chebyshev" else fold(terms.get(metric, gaps))
        scores = np.sqrt(scores) if root and metric == "euclidean" else scores
        return (len(X) - 1 - scores[::-1].argsort(kind="stable")[:K]).tolist()

    return classifier(search)


def pairwise(terms):
    return terms.sum(axis=1)


def backwards(terms):
    return terms[:, ::-1].cumsum(axis=1)[:, -1]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_honest_arithmetic_is_accepted(format, dtype):
    random = Random(0)
    for _ in range(40):
        case = random_case(random, "hard", [*spec.METRICS, "hamming"], dtype)
        check(honest(format, pairwise, root=True), case, allow_rounding=format)
        check(only("labels", honest(format, backwards)), case, allow_rounding=format)


def two_rows(near, far, metric="manhattan", dtype="float64"):
    X = np.array([[near], [far]], dtype)
    return Case(X, np.array([0, 1]), np.zeros((1, 1), dtype), 1, metric)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("key", ["neighbors", "labels"])
@pytest.mark.parametrize(("metric", "steps"), [("manhattan", 3), ("euclidean", 2)])
def test_the_bound_is_where_acceptance_ends(format, key, metric, steps):
    """A step above 1 is 2u. The scores may be 6u apart, or 10u if they are squares."""
    step, takes_the_farther = np.finfo(format).eps, only(key, classifier(lambda *_: [1]))
    within, beyond = (two_rows(1, 1 + n * step, metric, format) for n in (steps, steps + 1))
    check(takes_the_farther, within, allow_rounding=format)
    with pytest.raises(spec.Violation):
        check(takes_the_farther, within)
    with pytest.raises(spec.Violation):
        check(takes_the_farther, beyond, allow_rounding=format)


def test_the_allowed_answers_are_those_of_every_set_within_the_bound():
    rng, shrinkage = np.random.default_rng(0), (1 - Fraction(3, 2**53)) ** 2
    for _ in range(60):
        X = 1 + rng.integers(12, size=(6, 1)) * 2.0**-52
        y, K = rng.integers(3, size=6), int(rng.integers(1, 6))
        case, far = Case(X, y, np.zeros((1, 1)), K, "manhattan"), list(map(Fraction, X[:, 0]))
        sets = list(map(set, combinations(range(6), K)))
        valid = [
            rows
            for rows in sets
            if all(shrinkage * far[a] <= far[b] for a in rows for b in {*range(6)} - rows)
        ]
        rounding = rounding_of(case, "float64")
        pairs = allowed_sets(case, 0, rounding)
        assert [s for s in sets if any({*must} <= s <= {*may} for must, may in pairs)] == valid
        votes = {plurality(y[list(rows)].tolist()) for rows in valid}
        assert set(allowed_labels(case, 0, rounding)) == votes


@pytest.mark.parametrize(
    ("value", "metric", "format", "is_covered"),
    [
        (2.0**511, "euclidean", "float64", True),
        (2.0**512, "euclidean", "float64", False),
        (2.0**-537, "euclidean", "float64", True),
        (2.0**-538, "euclidean", "float64", False),
        (2.0**-1074, "manhattan", "float64", True),
        (2.0**-74, "euclidean", "float32", True),
        (2.0**-75, "euclidean", "float32", False),
        (2.0**128, "manhattan", "float32", False),
    ],
)
def test_the_bound_holds_until_a_score_leaves_the_range(value, metric, format, is_covered):
    assert (rounding_of(two_rows(0, value, metric), format) is not None) == is_covered


def test_each_verdict():
    options = {"tiers": ["hard"], "cases": 25, "allow_rounding": "float64"}
    assert run(right, **options).verdict == "exact"
    rounds = run(honest("float64", pairwise), **options)
    assert (rounds.verdict, rounds.conforms) == ("right up to rounding", True)
    assert "Verdict: right up to rounding." in str(rounds)
    settles = classifier(vote=first_of_the_tied)
    assert run(settles, **options).to_json()["verdict"] == "wrong"
    assert run(settles, required=["neighbors", "vote"], **options).verdict == "exact"


def test_data_beyond_the_range_gets_no_verdict():
    data = np.random.default_rng(0).random((30, 2)) * 1e300, np.zeros(30)
    options = {"metrics": ["euclidean"], "cases": 10, "allow_rounding": "float64"}
    report = run(honest("float64", pairwise), data=data, **options)
    assert (report.verdict, report.conforms, report.broken) == (None, False, [])
    assert "within the range of float64" in str(report)


def test_the_text_has_no_long_fractions_and_the_json_has_them_all():
    data = np.array([[1e-300], [3e-300], [2e-300]]), [0, 0, 0]
    report = run(classifier(lambda X, q, K, metric: list(range(K))), data=data, cases=12)
    assert max(map(len, str(report).split())) < 60
    assert max(map(len, report.findings["neighbors"].to_json()["distances"][0])) > 300


def test_what_has_no_bound_is_refused():
    with pytest.raises(ValueError, match="cannot be allowed under cosine"):
        run(right, metrics=["cosine"], allow_rounding="float64")
    with pytest.raises(ValueError, match="one of float64, float32, but 'float16'"):
        run(right, allow_rounding="float16")
