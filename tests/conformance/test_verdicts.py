"""The kit passes what the specification allows, and catches the rest under the right name."""

import numpy as np
import pytest
from hypothesis import given

from tests.support import implementations as impl
from tests.support.implementations import WRONG, classifier, only, right
from verified_knn import conformance, spec
from verified_knn.cli.commands.conform import DTYPES
from verified_knn.conformance import Case, checks, run
from verified_knn.conformance.cases import Suite
from verified_knn.conformance.checks import Failure
from verified_knn.conformance.export import python_snippet
from verified_knn.conformance.strategies import cases

OPTIONAL = [name for name in checks.CHECKS if name not in conformance.REQUIRED]


def run_snippet(finding, knn):
    """Run the snippet on `knn`, in place of the adapter that it would import."""
    first, _, rest = finding.snippet.partition("\n")
    assert "verified_knn" not in rest
    exec(f"{first}\n{rest[rest.index('X = np.array') :]}", {"knn": knn})


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_implementation_is_caught_within_the_default_budget(name):
    knn, expected = WRONG[name]
    # These are the first cases of a default run.
    tier = "hard" if name in ("rounds to float32", "expands the square") else "small"
    report = run(knn, tiers=[tier], cases=40)
    assert set(report.broken) == expected
    for check in expected:
        finding = report.findings[check]
        assert len(finding.case.Q) == 1
        assert len(finding.case.X) <= (41 if "large leaf" in name else 6)
        with pytest.raises(AssertionError):
            run_snippet(finding, knn)
        run_snippet(finding, right)
        run_snippet(finding, classifier(impl.any_tied_rows))


@pytest.mark.parametrize(
    "knn",
    [
        classifier(impl.any_tied_rows),
        classifier(impl.kd_tree(impl.plane_is_nearer)),
        impl.two_searches,
        only("labels", classifier(impl.any_tied_rows)),
    ],
)
@given(case=cases(tiers=["small", "hard"]))
def test_every_valid_answer_is_accepted(knn, case):
    conformance.check(knn, case)


def test_labels_alone_are_enough_to_catch_a_wrong_search():
    report = run(only("labels", classifier(impl.drops_duplicates)), tiers=["small"], cases=40)
    assert "vote" in report.broken
    assert "nothing to judge for: neighbors" in str(report)


def test_a_wrong_vote_is_seen_behind_wrong_neighbours():
    knn = classifier(lambda X, q, K, metric: [1], vote=lambda votes: 7)
    case = Case(np.array([[0], [5]]), np.array([0, 1]), np.array([[0]]), 1, "manhattan")
    with pytest.raises(spec.Violation, match="IsPlurality: query 0: 7 was named") as caught:
        conformance.check(knn, case, ["vote"])
    assert "result = knn(X, y, Q, K, metric)" in caught.value.__notes__[0]


def by_value(X, y, Q, K, metric):
    """Ties go by coordinates and label, so the order of the rows cannot matter."""
    order = np.lexsort([y, *X.T])
    result = right(X[order], y[order], Q, K, metric)
    return result | {"neighbors": order[result["neighbors"]]}


@pytest.mark.parametrize(
    ("knn", "promises_broken"),
    [
        (right, {"row-order"}),
        (by_value, {"lowest-row"}),
        (impl.depends_on_the_batch, {"row-order", "batch"}),
        (classifier(impl.any_tied_rows), {"row-order", "prefix", "lowest-row"}),
    ],
)
def test_optional_promises_are_reported_apart(knn, promises_broken):
    report = run(knn, tiers=["small"], cases=12)
    assert report.conforms
    assert set(report.findings) == promises_broken
    for check, finding in report.findings.items():
        with pytest.raises(AssertionError):
            run_snippet(finding, knn)
        run_snippet(finding, by_value if check == "row-order" else right)


def test_a_promise_counts_once_it_is_required():
    assert run(right, required=OPTIONAL, tiers=["small"], cases=12).broken == ["row-order"]


def raises_on_ties(X, y, Q, K, metric):
    result = right(X, y, Q, K, metric)
    return result | {"labels": [label + 0 for label in result["labels"]]}


@pytest.mark.parametrize(
    ("knn", "reason"),
    [
        (raises_on_ties, "the target raised TypeError"),
        (lambda X, y, Q, K, metric: {"labels": [0] * (len(Q) + 1)}, "2 entries for 1 queries"),
        (lambda X, y, Q, K, metric: {"neighbors": [0] * len(Q)}, "a list of rows for each query"),
        (lambda X, y, Q, K, metric: {"labels": [[0, 1]] * len(Q)}, "a label for each query"),
    ],
)
def test_an_exception_or_a_misshapen_answer_is_a_finding(knn, reason):
    report = run(knn, required=["vote"], tiers=["small"], cases=12)
    assert report.broken == ["crash"]
    assert reason in str(report)
    with pytest.raises((AssertionError, TypeError)):
        run_snippet(report.findings["crash"], knn)
    run_snippet(report.findings["crash"], right)


def test_a_target_may_spoil_its_inputs_and_answer_in_floats():
    def knn(X, y, Q, K, metric):
        rows = np.array(right(X, y, Q, K, metric)["neighbors"], float)
        X[:] = Q[:] = 0
        return {"neighbors": rows}

    assert run(knn, tiers=["small"], cases=12).conforms


def euclidean_only(X, y, Q, K, metric):
    if metric != "euclidean":
        raise NotImplementedError
    return right(X, y, Q, K, metric)


def test_declined_cases_are_counted_and_never_pass_for_checked():
    report = run(euclidean_only, tiers=["small"], cases=12)
    assert report.conforms
    assert f"declined {12 - report.judged['neighbors', 'small']} cases" in str(report)
    with pytest.raises(conformance.AdapterError, match="answered no case"):
        run(euclidean_only, metrics=["manhattan"], cases=3)
    with pytest.raises(conformance.AdapterError, match="declined the case"):
        conformance.check(euclidean_only, Case(*[np.zeros((1, 1))] * 3, 1, "manhattan"))


def test_a_target_that_declines_most_cases_does_not_conform():
    def only_two_rows(X, y, Q, K, metric):
        if len(X) != 2:
            raise NotImplementedError
        return right(X, y, Q, K, metric)

    report = run(only_two_rows, cases=20)
    assert (report.conforms, report.broken, report.to_json()["conforms"]) == (False, [], False)
    assert "Too little was tried" in str(report)
    assert "Conforms" not in str(report)
    assert run(only_two_rows, tiers=["small"], cases=1800).conforms  # enough, though few


def test_a_lacking_metric_is_named_and_a_demand_that_was_never_tried_is_not_met():
    report = run(euclidean_only, tiers=["small"], cases=12)
    assert "no case of these metrics: chebyshev, manhattan" in str(report)
    labels_only = only("labels", right)
    assert run(labels_only, tiers=["small"], cases=5).conforms
    report = run(labels_only, tiers=["small"], cases=5, required=["vote", "prefix"])
    assert (report.conforms, report.untried) == (False, ["No case showed prefix."])


def test_the_seed_decides_the_report():
    knn, _ = WRONG["settles a tied vote"]
    first, again, other = (run(knn, tiers=["small"], cases=8, seed=s).to_json() for s in (1, 1, 2))
    assert first == again != other


@given(cases(dtypes=DTYPES))
def test_cases_meet_the_hypotheses_and_snippets_keep_every_bit(case):
    assert 1 <= case.K <= len(case.X) == len(case.y)
    assert np.isfinite(case.X).all()
    assert np.isfinite(case.Q).all()

    def knn(X, y, Q, K, metric):
        for rebuilt, original in ((X, case.X), (y, case.y), (Q, case.Q)):
            np.testing.assert_array_equal(rebuilt, original, strict=True)

    failure = Failure(spec.Violation("hang", ""), case, [case])
    exec(python_snippet("", "hang", failure), {"knn": knn})


@pytest.mark.parametrize("dtype", DTYPES)
def test_large_cases_meet_the_hypotheses(dtype):
    suite = Suite(["hard"], ["euclidean", "cosine"], dtype, 64, 0)
    for case in suite.cases("hard"):
        assert 1 <= case.K <= len(case.X) == len(case.y)
        assert case.X.dtype == case.Q.dtype == dtype
        assert np.isfinite([*case.X, *case.Q]).all()
