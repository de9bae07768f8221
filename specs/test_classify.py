"""Plurality.v and Classify.v."""

from collections import Counter

from attrs import evolve
from hypothesis import example, given
from hypothesis import strategies as st

from specs.strategies import IsPlurality, labels, problems
from verified_knn import conformance, spec
from verified_knn.cli.commands.conform import DTYPES
from verified_knn.conformance.strategies import cases
from verified_knn.reference import LabelTable, build_kdtree, classify, knn_search, plurality


@given(st.lists(labels))
@example([])
def test_plurality_spec(votes):
    """The winner is `m` exactly when `m` occurs, and more often than any other label."""
    winner, highest = plurality(votes)
    for m in range(5):
        assert (winner == m) == IsPlurality(m, votes)
    assert highest == max(map(votes.count, votes), default=0)


@given(case=cases(dtypes=DTYPES))
def test_classify_correct_some(knn, case):
    """A label that is returned is the strict plurality of some valid nearest set."""
    conformance.check(knn, case, ["neighbors", "vote", "tied-vote"])


@given(case=cases(dtypes=DTYPES))
def test_classify_correct_none(knn, case):
    """If no label is returned, none is the plurality of the neighbours that the search found."""
    result = knn(case.X, case.y, case.Q, case.K, case.metric)
    for rows, label in zip(result["neighbors"], result["labels"], strict=True):
        if label is None:
            spec.check_vote(case.y[rows].tolist(), None)


@given(case=cases(tiers=["small", "hard"], dtypes=DTYPES), half=st.integers(1, 3))
def test_classify_none_spec(knn, case, half):
    """If no label is returned, some valid nearest set has no plurality. An even K ties often."""
    conformance.check(knn, evolve(case, K=min(2 * half, len(case.X))), ["vote"])


@given(problems())
def test_classify_correct(p):
    """Whatever `classify` returns is the vote of K nearest points, labelled by the table."""
    table = dict(p.rows)
    outcome = classify(p.D, p.K, p.k, p.data, LabelTable.from_items(p.rows), p.query)
    spec.check_classify(p.exact, p.K, p.data, table, p.query, outcome)
    near = knn_search(p.D, p.K, p.k, build_kdtree(p.k, p.data), p.query)
    spec.check_vote([table[point] for point in near], outcome)


def test_the_cases_reach_both_some_and_none(knn):
    """A theorem about an outcome is tested only as often as that outcome occurs."""
    reached = Counter()

    @given(cases(dtypes=DTYPES))
    def count_outcomes(case):
        outcomes = knn(case.X, case.y, case.Q, case.K, case.metric)["labels"]
        reached.update({"None" if label is None else "Some" for label in outcomes})
        reached["cases"] += 1

    count_outcomes()
    assert reached["Some"] >= reached["cases"] / 2
    assert reached["None"] >= reached["cases"] / 20


def test_the_problems_reach_every_kind_of_outcome():
    reached = Counter()

    @given(problems())
    def count_outcomes(p):
        outcome = classify(p.D, p.K, p.k, p.data, LabelTable.from_items(p.rows), p.query)
        reached["None" if outcome is None else "Some"] += 1
        reached["undetermined"] += not spec.determined(p.distances, p.y, p.K)
        reached["duplicates"] += len(set(p.data)) < len(p.data)
        reached["problems"] += 1

    count_outcomes()
    for kind in ("Some", "None", "undetermined", "duplicates"):
        assert reached[kind] >= reached["problems"] / 20, kind
