"""The r-optimal rule, ConfidentLabel, RobustNN and large k, against their definitions."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.data import load
from tests.support.judges import (
    METRICS,
    closer_than,
    conflicts,
    largest_subsets,
    problems,
)
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.defenses import (
    CappedScheduleWarning,
    ConfidentLabel,
    LargeKClassifier,
    PrunedClassifier,
    RobustNN,
    ROptimalClassifier,
    adversarial_pruning,
    confident,
)
from verified_knn.spec import Oracle, distance, first_rows

pytestmark = pytest.mark.filterwarnings(
    "ignore::verified_knn.robustness.defenses.LostClassWarning",
    "ignore:The number of unique classes",
)


def half_grid_queries(width, seed):
    return np.random.default_rng(seed).integers(-2, 13, (12, width)) / 2


def sure_label(labels, needed):
    label, votes = Counter(labels).most_common(1)[0]
    return label if votes >= needed else None


@given(problems(classes=3), st.integers(0, 99))
def test_the_r_optimal_rule_names_the_one_class_within_r(problem, seed):
    X, y, r, norm = problem
    model = ROptimalClassifier(r, norm=norm).fit(X, y)
    queries = half_grid_queries(X.shape[1], seed)
    answers = zip(queries, model.predict_or_abstain(queries), model.predict(queries), strict=True)
    for query, ruled, completed in answers:
        # Halves and their squares are exact in doubles.
        lengths = {row: distance(METRICS[norm], X[row], query) for row in model.kept_}
        within = {y[row] for row in lengths if lengths[row] <= (r * r if norm == "l2" else r)}
        assert ruled == (within.pop() if len(within) == 1 else None)
        assert completed == y[min(lengths, key=lengths.get)]


def test_the_r_optimal_rule_is_silent_far_away_and_midway():
    model = ROptimalClassifier(1).fit([[0], [2]], ["a", "b"])
    queries = [[-1.5], [-1], [1], [1.5]]
    assert model.predict_or_abstain(queries) == [None, "a", None, "b"]
    assert model.predict(queries).tolist() == ["a", "a", "a", "b"]


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_pruned_1nn_has_a_euclidean_radius_of_r_at_every_kept_row(norm):
    rng = np.random.default_rng(0)
    X, y = rng.random((60, 2)), rng.integers(3, size=60)
    model = PrunedClassifier(r=0.08, norm=norm).fit(X, y)
    assert robustness_radius(model, X[model.kept_], "l2").lower.min() >= 0.08 * (1 - 1e-6)


def test_the_neighborhood_follows_the_published_code():
    assert confident.neighborhood(2000, 0.45, 0.1) == (211, 201)
    assert confident.neighborhood(20, 0.45, 0.1) == (20, 19)  # exactly the margin counts
    assert confident.neighborhood(20, 1e-200, 0.1) == (20, 11)


def test_confident_label_abstains_where_the_classes_mix():
    rng = np.random.default_rng(0)
    X = rng.integers(60, size=(900, 1))
    y = np.where(X[:, 0] + rng.integers(-9, 10, 900) > 30, "high", "low")
    model = ConfidentLabel().fit(X, y)
    queries, oracle = np.arange(0, 60, 2)[:, None], Oracle(X)
    voters = [first_rows(oracle.distances(query), model.n_neighbors_) for query in queries]
    needed = Fraction(95, 100) * model.n_neighbors_
    expected = [sure_label(y[rows].tolist(), needed) for rows in voters]
    assert model.predict_or_abstain(queries) == expected
    assert set(expected) == {"high", "low", None}
    assert all(
        sure in (None, label) for sure, label in zip(expected, model.predict(queries), strict=True)
    )


@given(st.integers(2, 3).flatmap(problems), st.integers(1, 4), st.booleans())
def test_robust_nn_keeps_a_largest_separated_subset_around_the_trusted_rows(problem, k, unanimous):
    X, y, r, norm = problem
    rows, k = range(len(y)), min(k, len(y))
    needed = k if unanimous else k // 2 + 1
    with pytest.MonkeyPatch.context() as patch:
        # The real k is all the rows of a problem small enough for brute force.
        patch.setattr(confident, "neighborhood", lambda *_: (k, needed))
        patch.setattr(confident, "NEIGHBORS_IN_A_BATCH", 10)
        model = RobustNN(r=r, norm=norm).fit(X, y)

    oracle = Oracle(X, METRICS[norm])
    others = [first_rows(oracle.leave_one_out(row), k - 1) if k > 1 else [] for row in rows]
    sure = [sure_label(y[[row, *others[row]]], needed) for row in rows]
    trusted = [
        i
        for i in rows
        if all(sure[j] == y[i] for j in rows if j == i or closer_than(2 * r, norm, X[i], X[j]))
    ]
    conflicting = conflicts(X, y, r, norm)
    assert not any(i in model.kept_ and j in model.kept_ for i, j in conflicting)
    assert model.trusted_.tolist() == trusted
    assert set(model.kept_) in largest_subsets(rows, conflicting, required=trusted)


def test_robust_nn_is_separated_where_the_published_recipe_is_not(shared_data):
    X, y = load(shared_data / "robustness", "cancer").train
    model = RobustNN(r=0.15, norm="linf").fit(X, y)
    assert 0 < len(model.trusted_) < len(model.kept_)
    gaps = np.abs(X[model.kept_, None] - X[model.kept_]).max(axis=2)
    assert gaps[y[model.kept_, None] != y[model.kept_]].min() >= 0.3


def test_robust_nn_with_no_trusted_row_is_pruning():
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 2)), rng.integers(2, size=100)
    model = RobustNN(r=0.05).fit(X, y)
    assert len(model.trusted_) == 0
    assert model.kept_.tolist() == adversarial_pruning(X, y, 0.05, "l2").tolist()


@pytest.mark.filterwarnings("error")
def test_large_k_follows_the_schedule():
    X = np.random.default_rng(0).random((5000, 2))
    model = LargeKClassifier(0.4).fit(X, X[:, 0] > 0.5)
    assert model.n_neighbors_ == model.defended_model_.n_neighbors == 731  # √(2·5000·8.517)/0.4


@pytest.mark.parametrize(("max_share", "k"), [(0.25, 121), (1, 489), (0.001, 1)])
def test_large_k_is_capped_and_says_so(max_share, k):
    X = np.random.default_rng(0).random((490, 14))
    with pytest.warns(CappedScheduleWarning, match=f"k ≥ 516 .* capped at {k} "):
        assert LargeKClassifier(max_share=max_share).fit(X, X[:, 0] > 0.5).n_neighbors_ == k
