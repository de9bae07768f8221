"""The vectorised margin and poisoning bounds, against the mirror's twins of the Coq."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from tests.support.brute_force import exact_size, move_between, raised
from tests.support.problems import problems
from verified_knn import VerifiedKNNClassifier, chebyshev_dist, manhattan_dist, sq_euclidean_dist
from verified_knn.reference.margin import margin_certifies, within_margin, within_sq_margin
from verified_knn.reference.poisoning import vote_lead
from verified_knn.robustness import margin_bound, poisoning_bound

MIRROR = {
    "euclidean": ("l2", within_sq_margin, sq_euclidean_dist),
    "manhattan": ("l1", within_margin, manhattan_dist),
    "chebyshev": ("linf", within_margin, chebyshev_dist),
}


@given(problems(), st.sampled_from(sorted(MIRROR)))
def test_the_margin_bound_certifies_the_points_that_the_mirror_does(problem, metric):
    norm, within, D = MIRROR[metric]
    X, x = 2 * np.array(problem.X) + 6, [int(2 * value) + 6 for value in problem.x]  # naturals
    model = VerifiedKNNClassifier(problem.K, metric=metric).fit(X, problem.y)
    [bound], [label] = margin_bound(model, [x]), model.decide([x]).labels
    if label is None:
        assert bound == 0
        return
    rows = list(zip(map(tuple, X.tolist()), problem.y, strict=True))
    for step in product(range(-1, 4), repeat=len(x)):
        z = tuple(np.add(x, step).tolist())
        length = exact_size(move_between(x, z), norm)
        if margin_certifies(within, D, problem.K, rows, label, tuple(x), z):
            assert length < raised(bound * (1 + 1e-9), norm)
        else:
            assert length >= raised(bound, norm)


@given(problems(), st.data())
def test_a_vote_survives_as_many_edits_as_the_poisoning_bound(problem, data):
    X, y, K, x = list(problem.X), list(problem.y), problem.K, problem.x
    model = VerifiedKNNClassifier(K).fit(X, y)
    [edits], decisions = poisoning_bound(model, [x]), model.decide([x])
    [label] = decisions.labels
    if label is None:
        assert edits == -1
        return
    lead = vote_lead([y[row] for row in decisions.neighbors[0]], label)
    assert edits == max(t for t in range(K) if 2 * t < lead and len(X) - t >= K)
    for _ in range(edits):
        row = data.draw(st.integers(0, len(X) - 1))
        if data.draw(st.booleans()):
            del X[row], y[row]
        else:
            X.insert(row, x)
            y.insert(row, data.draw(st.integers(0, 4)))
    assert VerifiedKNNClassifier(K).fit(X, y).decide([x]).labels == [label]


def test_the_margin_bound_in_another_norm():
    model = VerifiedKNNClassifier(1).fit([[0] * 4, [2] * 4], ["a", "b"])
    bounds = [margin_bound(model, [[0] * 4], norm)[0] for norm in ("l2", "linf", "l1")]
    assert bounds == pytest.approx([2, 1, 2])


def test_the_margin_bound_with_decimals_and_with_too_few_enemies():
    X, y = [[0.1], [0.2], [0.3], [0.9]], ["a", "a", "a", "b"]
    [bound] = margin_bound(VerifiedKNNClassifier(1, decimals=1).fit(X, y), [[0.3]])
    assert 0.3 - 1e-12 < bound <= 0.3
    assert margin_bound(VerifiedKNNClassifier(3).fit(X, y), [[0.9]]) == [math.inf]


@pytest.mark.parametrize("bound", [margin_bound, poisoning_bound])
def test_models_outside_the_theorems_are_refused(bound):
    X, y = [[0], [1], [2]], [0, 0, 1]
    with pytest.raises(TypeError, match="KNeighborsClassifier"):
        bound(KNeighborsClassifier(1).fit(X, y), X)
    with pytest.raises(ValueError, match="weights='distance'"):
        bound(VerifiedKNNClassifier(3, weights="distance").fit(X, y), X)
