"""Leave-one-out by groups, against a model that was fitted without each group."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from verified_knn import (
    VerifiedKNNClassifier,
    VerifiedKNNRegressor,
    VerifiedRadiusNeighborsClassifier,
    VerifiedRadiusNeighborsRegressor,
)

RNG = np.random.default_rng(0)
X, Y = RNG.integers(1, 5, (160, 2)), RNG.integers(0, 3, 160)
GROUPS = {
    "pairs": np.arange(160) // 2,
    "twins": X @ [1, 10] + 100 * (np.arange(160) % 2),
    "uneven": np.where(np.arange(160) < 70, -1, RNG.integers(0, 12, 160)),
}
by_groups = pytest.mark.parametrize("groups", GROUPS.values(), ids=GROUPS)


def folds(groups):
    return [(groups != it, groups == it) for it in np.unique(groups)]


@by_groups
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra", "precomputed"])
def test_decisions_are_those_of_a_model_without_the_group(groups, weights, metric):
    is_matrix = metric == "precomputed"
    rows = cdist(X, X, "cityblock") if is_matrix else X
    options = {"n_neighbors": 7, "weights": weights, "metric": metric}
    found = VerifiedKNNClassifier(**options).fit(rows, Y).decide(None, groups=groups)
    for train, test in folds(groups):
        columns = rows[:, train] if is_matrix else rows
        refitted = VerifiedKNNClassifier(**options).fit(columns[train], Y[train])
        expected = refitted.decide(columns[test])
        np.testing.assert_equal(found.neighbors[test], train.nonzero()[0][expected.neighbors])
        for name in "codes", "determined", "distances", "votes":
            np.testing.assert_equal(getattr(found, name)[test], getattr(expected, name))


@by_groups
@pytest.mark.parametrize(
    "make",
    [
        lambda: VerifiedKNNClassifier(on_tie="nearest"),
        lambda: VerifiedKNNRegressor(weights="distance"),
        lambda: VerifiedRadiusNeighborsClassifier(1.5, on_tie="nearest"),
        lambda: VerifiedRadiusNeighborsRegressor(1.5),
    ],
)
def test_predictions_of_a_changed_model(groups, make):
    model = make().fit(X[:150], Y[:150]).partial_fit(X[150:], Y[150:]).forget([0])
    predicted, rows, targets = model.predict(None, groups=groups), X[1:], Y[1:]
    for train, test in folds(groups[1:]):
        expected = make().fit(rows[train], targets[train]).predict(rows[test])
        np.testing.assert_equal(predicted[test], expected)


def test_graphs_link_no_two_rows_of_a_group():
    groups = GROUPS["uneven"]
    nearest = VerifiedKNNRegressor().fit(X, Y).kneighbors_graph(groups=groups)
    within = VerifiedRadiusNeighborsRegressor().fit(X, Y).radius_neighbors_graph(groups=groups)
    is_apart = groups != groups[:, None]
    assert nearest.toarray()[is_apart].sum() == 5 * len(X)
    np.testing.assert_equal(within.toarray() > 0, is_apart & (cdist(X, X) <= 1))


def test_too_few_rows_outside_a_group_are_refused():
    model = VerifiedKNNClassifier().fit(X, Y)
    with pytest.raises(ValueError, match="only 3 training rows are outside the group of row 3"):
        model.predict(None, groups=np.arange(160) > 2)
