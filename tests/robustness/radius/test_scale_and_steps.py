"""`scale`, `steps` and `count_ties`, for every kind of model."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.support.brute_force import flips, knn_radius, trees_radius
from tests.support.problems import NORMS, assert_brackets, problems
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.norms import size

MODELS = [
    VerifiedKNNClassifier(1),
    VerifiedKNNClassifier(4, on_tie="lowest"),
    VerifiedKNNClassifier(3, decimals=3),
    VerifiedKNNClassifier(3, metric="manhattan"),
    KNeighborsClassifier(3, weights="distance"),
    DecisionTreeClassifier(random_state=0),
    RandomForestClassifier(6, random_state=0),
]
scales = st.lists(st.sampled_from([1, 0.1, 3, 2.0**-40, 1e9]), min_size=2, max_size=2)


@given(problems(), scales, st.booleans())
def test_euclidean_brackets_hold_the_true_radius(problem, scale, count_ties):
    X, y, K, x, norm, bounds = problem
    scale = scale[: len(x)]
    model = VerifiedKNNClassifier(K).fit(X, y)
    options = {"bounds": bounds, "scale": scale, "count_ties": count_ties}
    radii = robustness_radius(model, [x], norm, None, **options)
    radius, has_inside = knn_radius(*problem, scale, count_ties)
    assert_brackets(radii, radius)
    assert radii.exact[0] or not has_inside or max(scale) > 100 * min(scale)


@given(problems(ks=[5], most_rows=12), st.sampled_from([1, 2, 4]), scales, st.booleans())
@settings(max_examples=settings().max_examples // 2)
def test_trees_close_on_the_true_radius(problem, n_trees, scale, count_ties):
    X, y, _, x, norm, bounds = problem
    scale = np.clip(scale[: len(x)], 0.1, 3)
    model = RandomForestClassifier(n_trees) if n_trees > 1 else DecisionTreeClassifier(max_depth=2)
    model.set_params(random_state=0).fit(X, y)
    options = {"bounds": bounds, "scale": scale, "count_ties": count_ties}
    radii = robustness_radius(model, [x], norm, None, **options)
    assert_brackets(radii, trees_radius(model, x, norm, bounds, scale, count_ties))
    has_whole_votes = len({*map(tuple, X)}) == len(X)
    assert radii.exact[0] or not (count_ties or has_whole_votes or n_trees == 1)


@pytest.fixture(scope="module")
def iris():
    X, y = load_iris(return_X_y=True)
    return X[::2], y[::2], X[[51, 77, 133, 5]]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_scale_of_zero_holds_a_feature_still(model, iris):
    X, y, Q = iris
    scale = np.array([0, 0.5, 0.1, 0.2])
    radii = robustness_radius(clone(model).fit(X, y), Q, "l2", 0.05, scale=scale)
    assert (radii.examples[:, 0] == Q[:, 0]).all()
    assert size((radii.examples - Q)[:, 1:] / scale[1:], "l2") == pytest.approx(radii.upper)
    assert (radii.lower <= radii.upper).all()
    nothing = robustness_radius(clone(model).fit(X, y), Q, scale=0, count_ties=False)
    assert nothing.lower.tolist() == [math.inf] * len(Q)
    assert nothing.exact.all()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_examples_on_steps_survive_being_written_down(model, iris):
    X, y, Q = iris
    model = clone(model).fit(X, y)
    radii = robustness_radius(model, Q, "linf", 0.05, steps=[0.1, 0.1, 0.01, 0], bounds=(0, 8))
    places = (1, 1, 2, 20)
    written = [
        [float(f"{v:.{n}f}") for v, n in zip(z, places, strict=True)] for z in radii.examples
    ]
    assert written == radii.examples.tolist()
    assert all(flips(model, [z], x)[0] for z, x in zip(written, Q, strict=True))


@pytest.mark.parametrize("norm", NORMS)
def test_the_best_example_on_a_small_lattice_is_found(norm):
    random = np.random.default_rng(0)
    X, Q = random.poisson(4, (40, 3)), random.poisson(4, (6, 3))
    model = VerifiedKNNClassifier(3).fit(X, X @ [1, -1, 0.5] + random.normal(size=40) > 2)
    radii = robustness_radius(model, Q, norm, None, steps=1, bounds=(0, 12))
    points = np.array(list(product(range(13), repeat=3)), float)
    best = [size(points[flips(model, points, x)] - x, norm).min() for x in Q]
    assert radii.upper == pytest.approx(best)
    assert (radii.lower <= best).all()


def test_a_step_that_would_leave_the_bounds_is_not_taken():
    model = VerifiedKNNClassifier(1).fit([[0], [3]], ["a", "b"])
    radii = robustness_radius(model, [[0.2]], steps=1, bounds=(0, 2.1))
    assert (radii.lower[0], radii.upper[0]) == (pytest.approx(1.3), math.inf)
    assert robustness_radius(model, [[0.2]], steps=1, bounds=(0, 2.2)).examples.tolist() == [[2.2]]


def test_only_a_change_in_predict_counts():
    model = VerifiedKNNClassifier(2).fit([[0], [1], [4], [9]], [*"aabb"])
    Q = [[0], [3], [9]]
    assert robustness_radius(model, Q).upper == pytest.approx([2, 0, 4])
    radii = robustness_radius(model, Q, count_ties=False)
    assert radii.upper == pytest.approx([5, 2, 4])
    assert (radii.labels, radii.example_labels) == ([*"aab"], [*"bba"])


@pytest.mark.parametrize(
    ("parameters", "options", "complaint"),
    [
        ({}, {"scale": [1, -1]}, "scale is -1.0 in column 1"),
        ({}, {"scale": [1, math.nan]}, "scale is nan in column 1"),
        ({}, {"scale": [1e-60, 1]}, "in column 0, but must be 0, or a number from 1e-50"),
        ({}, {"steps": [math.inf, 1]}, "steps is inf in column 0"),
        ({}, {"steps": [1, 1, 1]}, r"steps must be a number, or an array of shape \(2,\)"),
        ({"decimals": 1}, {"steps": 0.25}, "steps has 0.25, but the model reads only"),
        ({"on_tie": "nearest"}, {"count_ties": False}, "does not take on_tie='nearest'"),
        ({"on_tie": "abstain"}, {"count_ties": False}, "does not take on_tie='abstain'"),
    ],
)
def test_refusals(parameters, options, complaint):
    model = VerifiedKNNClassifier(1, **parameters).fit([[0, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match=complaint):
        robustness_radius(model, [[0, 0]], **options)
