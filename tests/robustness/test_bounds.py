"""The vectorised margin and poisoning bounds, against the mirror's twins of the Coq."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from tests.support.brute_force import exact_size, move_between, raised
from tests.support.problems import problems
from verified_knn import VerifiedKNNClassifier, chebyshev_dist, manhattan_dist, sq_euclidean_dist
from verified_knn.reference.margin import margin_certifies, within_margin, within_sq_margin
from verified_knn.reference.poisoning import vote_lead
from verified_knn.robustness import margin_bound, poisoning_bound, robustness_radius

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


def table_with_a_category():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"mm": random.normal(900, 300, 60), "kg": random.normal(2, 0.01, 60)})
    X["colour"] = random.choice(["red", "blue"], 60)
    return X, (X.mm > 900).to_numpy()


@pytest.mark.parametrize("metric", sorted(MIRROR))
@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_a_pipelines_margin_bound_is_below_its_radius_in_raw_units(metric, norm):
    X, y = table_with_a_category()
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=StandardScaler())
    model = make_pipeline(columns, VerifiedKNNClassifier(1, metric=metric)).fit(X[6:], y[6:])
    bounds = margin_bound(model, X[:6], norm)
    assert (bounds <= robustness_radius(model, X[:6], norm, time_limit=0.2).upper).all()
    if norm == MIRROR[metric][0]:  # the steepest column sets it
        scaled = margin_bound(model[-1], model[0].transform(X[:6]))
        assert bounds == pytest.approx(scaled * X.kg[6:].std(ddof=0))
    assert bounds.max() > 0


@given(st.floats(-1e17, 1e17), st.floats(1, 1e4), st.floats(0, 0.49), st.floats(-1e17, 0))
def test_a_pipelines_margin_bound_allows_for_its_rounding(start, gap, place, far):
    """In one column the bound is tight, and a far row makes the scaler round coarsely."""
    X, x = [[start], [start + gap], [start + far]], start + place * gap
    model = make_pipeline(MinMaxScaler(), VerifiedKNNClassifier(1)).fit(X, ["a", "b", "a"])
    [bound] = margin_bound(model, [[x]])
    moved = x + bound
    while Fraction(moved) - Fraction(x) >= bound > 0:
        moved = math.nextafter(moved, -math.inf)
    here, there = model[-1].decide(model[0].transform([[x], [moved]])).labels
    assert here == there


def test_a_margin_bound_stops_before_a_number_that_is_filled_in():
    model = make_pipeline(SimpleImputer(missing_values=-1), VerifiedKNNClassifier(1))
    model.fit([[0], [100], [100]], ["a", "b", "b"])
    assert model.predict([[1], [-1]]).tolist() == ["a", "b"]
    assert margin_bound(model, [[1]]) == pytest.approx([2])


def test_nothing_moves_in_a_pipeline_of_categories():
    model = make_pipeline(OneHotEncoder(), VerifiedKNNClassifier(1))
    model.fit([["p"], ["q"], ["q"]], [0, 0, 1])
    assert margin_bound(model, [["p"], ["q"]]).tolist() == [math.inf, 0]


def test_a_pipelines_poisoning_bound_is_that_of_its_last_step():
    X, y = table_with_a_category()
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=StandardScaler())
    model = make_pipeline(columns, VerifiedKNNClassifier(7)).fit(X, y)
    bounds = poisoning_bound(model, X)
    assert bounds.tolist() == poisoning_bound(model[-1], model[0].transform(X)).tolist()
    assert set(bounds) == {0, 1, 2, 3}
    assert poisoning_bound(model, None).tolist() == poisoning_bound(model[-1], None).tolist()


@pytest.mark.parametrize("bound", [margin_bound, poisoning_bound])
def test_a_pipeline_takes_no_queries(bound):
    model = make_pipeline(StandardScaler(), VerifiedKNNClassifier(1)).fit([[0], [1]], [0, 1])
    assert bound(model, np.empty((0, 1))).shape == (0,)


@pytest.mark.parametrize("bound", [margin_bound, poisoning_bound])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (make_pipeline(PCA(), VerifiedKNNClassifier()), "_bound takes .* has a PCA"),
        (with_samplers(SMOTE(), VerifiedKNNClassifier()), "_bound takes .*Pipeline"),
        (make_pipeline(MinMaxScaler(clip=True), VerifiedKNNClassifier()), "clip=True"),
        (make_pipeline(MinMaxScaler(), KNeighborsClassifier()), "not KNeighborsClassifier"),
        (make_pipeline(MinMaxScaler(), VerifiedKNNClassifier(weights="distance")), "weights="),
    ],
)
def test_other_pipelines_are_refused_by_name(bound, model, name):
    X, y = table_with_a_category()
    X = X[["mm", "kg"]]
    with pytest.raises((TypeError, ValueError), match=name):
        bound(clone(model).fit(X, y), X)
