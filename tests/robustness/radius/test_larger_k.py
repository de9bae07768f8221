"""The compiled search for Euclidean K-NN, by itself: a good attack would hide its gaps."""

import math
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_digits, make_moons
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale as standardise

from tests.support.brute_force import knn_radius
from tests.support.problems import assert_brackets, assert_example_is_real, problems
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.radius.euclidean import search
from verified_knn.spec.certificates import TrainingData, check

NORMS = st.sampled_from(["l2", "linf", "l1"])
SHORTAGES = {"_MOST_CELLS": 400, "_MOST_ACTIVE": 2, "_MOST_BOUNDS": 0, "_MOST_IN_GRAM": 5}
FEW = settings(max_examples=settings().max_examples // 3)


@contextmanager
def compiled_search_alone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "attack", lambda geometry: None)
        patch.setattr(search, "_guess", lambda screening: None)
        patch.setattr(search, "nearest_flips", lambda *arguments: None)
        yield patch


def random_problem(seed, rows, width):
    """Up to five classes in general position, with uneven scales and some bounds or none."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % random.choice([2, 3, 5])
    X = random.normal(size=(rows, width)) + random.normal(size=(5, width))[y]
    x = X[0] + random.normal(size=width) / 2
    rooms = random.choice([0, 0.3, 1, 30], (2, width)) if seed % 2 else np.full((2, width), 30)
    options = {
        "bounds": (x - rooms[0], x + rooms[1]),
        "scale": random.choice([0.25, 1, 3], width),
        "count_ties": bool(random.integers(2)),
    }
    return X, y, x, options


@given(problems(ks=[2, 3, 4, 5, 6], most_rows=8), NORMS, st.booleans())
def test_it_is_sound_among_ties_and_duplicates(problem, norm, count_ties):
    problem = problem._replace(norm=norm)
    model = VerifiedKNNClassifier(problem.K, on_tie="lowest").fit(problem.X, problem.y)
    with compiled_search_alone():
        radii = robustness_radius(
            model, [problem.x], norm, None, bounds=problem.bounds, count_ties=count_ties
        )
    assert_brackets(radii, knn_radius(*problem, count_ties=count_ties)[0])


@given(st.integers(0, 10**6), st.integers(2, 7), NORMS)
@FEW
def test_it_closes_on_the_true_radius(seed, K, norm):
    X, y, x, options = random_problem(seed, rows=9, width=2)
    model = VerifiedKNNClassifier(K, on_tie="lowest").fit(X, y)
    with compiled_search_alone():
        radii = robustness_radius(model, [x], norm, None, **options)
    assert_brackets(radii, knn_radius(X, y.tolist(), K, x, norm, **options)[0])
    assert radii.exact[0]


@given(st.integers(0, 10**6), st.integers(3, 6), NORMS, st.booleans())
@FEW
def test_the_checker_confirms_it_in_more_dimensions(seed, K, norm, is_ours):
    """The checker is exact, and shares no bound with the search."""
    X, y, x, options = random_problem(seed, rows=30, width=6)
    ours = VerifiedKNNClassifier(K, on_tie="lowest").fit(X, y)
    expected = robustness_radius(ours, [x], norm, None, certify=True, **options)
    check(expected.certificates[0], TrainingData.from_arrays(X, y))
    with compiled_search_alone():
        model = ours if is_ours else KNeighborsClassifier(K).fit(X, y)
        radii = robustness_radius(model, [x], norm, None, **options)
    assert radii.exact[0]
    assert expected.exact[0]
    assert radii.lower[0] <= expected.upper[0]
    assert expected.lower[0] <= radii.upper[0]


@given(
    st.integers(0, 10**6),
    NORMS,
    st.integers(0, 400),
    st.sampled_from([None, *SHORTAGES]),
)
@FEW
def test_it_is_sound_whatever_stops_it(seed, norm, ticks, shortage):
    """The clock advances at each look, and the search may lack room for rows or multipliers."""
    X, y, x, options = random_problem(seed, rows=60, width=3)
    model = VerifiedKNNClassifier(5, on_tie="lowest").fit(X, y)
    expected = robustness_radius(model, [x], norm, None, **options)
    clock = iter(range(10**6))
    with compiled_search_alone() as patch:
        patch.setattr("verified_knn.robustness.radius.bracket.working_time", lambda: next(clock))
        patch.setattr(search, "_SLICE", 500)
        if shortage:
            patch.setattr(search, shortage, SHORTAGES[shortage])
        radii = robustness_radius(model, [x], norm, ticks, **options)
    assert radii.lower[0] <= expected.upper[0]
    assert expected.lower[0] <= radii.upper[0]


def test_an_unfinished_tree_leaves_the_bound_of_the_last_finished_one(monkeypatch):
    X, y = load_breast_cancer(return_X_y=True)
    X = standardise(X)
    model = VerifiedKNNClassifier(15).fit(X[1:], y[1:])
    radius = robustness_radius(model, X[:1], time_limit=None).upper[0]
    explore = search.SearchTree.explore

    def finishes_below_the_radius(tree, **options):
        return tree.goal < radius * tree.geometry.factor and explore(tree, **options)

    monkeypatch.setattr(search.SearchTree, "explore", finishes_below_the_radius)
    with compiled_search_alone():
        radii = robustness_radius(model, X[:1], time_limit=None)
    assert radius / 1.6 < radii.lower[0] < radius


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
@pytest.mark.parametrize(("K", "norm"), [(15, "l2"), (5, "linf")])
def test_it_closes_on_real_data(load, K, norm):
    X, y = load(return_X_y=True)
    X = standardise(X)
    model = VerifiedKNNClassifier(K).fit(X[3:], y[3:])
    with compiled_search_alone():
        radii = robustness_radius(model, X[:3], norm, None)
    assert radii.exact.all()
    for row in range(3):
        assert_example_is_real(model, radii, X[row], row=row)


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("shortage", ["_MOST_ACTIVE", "_MOST_BOUNDS", "_MOST_IN_GRAM"])
def test_a_solver_that_lacks_room_only_slows_it(monkeypatch, shortage, norm):
    X, y, x, options = random_problem(1, rows=30, width=6)
    model = VerifiedKNNClassifier(5, on_tie="lowest").fit(X, y)
    monkeypatch.setattr(search, shortage, SHORTAGES[shortage])
    radii = robustness_radius(model, [x], norm, None, certify=True, **options)
    assert radii.exact[0]
    check(radii.certificates[0], TrainingData.from_arrays(X, y))


def test_fifteen_neighbours_are_certified_on_real_data():
    X, y = load_breast_cancer(return_X_y=True)
    X = standardise(X)
    model, data = (
        VerifiedKNNClassifier(15).fit(X[3:], y[3:]),
        TrainingData.from_arrays(X[3:], y[3:]),
    )
    radii = robustness_radius(model, X[:3], time_limit=None, certify=True)
    assert radii.exact.all()
    assert all("and one of at most" in check(each, data) for each in radii.certificates)


def test_a_projection_uses_only_the_guards_that_are_rivals():
    """An unfinished node leaves most friends free to be inside, even the nearest to its enemies."""
    X, y = make_moons(2200, noise=0.25, random_state=0)
    model, Q = VerifiedKNNClassifier(3).fit(X[40:], y[40:]), X[:40]
    radii = robustness_radius(model, Q, "l1", None, certify=True)
    assert (radii.lower <= radii.upper).all()
    data = TrainingData.from_arrays(X[40:], y[40:])
    assert all(check(each, data) for each in radii.certificates)


@pytest.mark.parametrize("K", [3, 9])
def test_the_attack_finds_flips_that_no_training_row_leads_to(K, monkeypatch):
    """Moved into the bounds, each enemy lands beside a friend. Most of the box flips even so."""
    X = [[0, 0]] * K + [[-1, 3]] * K
    bounds = [-20, 0], [1, 0]
    model = VerifiedKNNClassifier(K).fit(X, ["friend"] * K + ["enemy"] * K)
    monkeypatch.setattr(search, "_search", lambda geometry, certify: search.attack(geometry))
    radii = robustness_radius(model, [[0, 0]], time_limit=None, bounds=bounds)
    assert_example_is_real(model, radii, [0, 0], bounds)
    assert radii.upper[0] == pytest.approx(5, rel=1e-8)  # sampling alone is not so precise


@pytest.mark.parametrize("certify", [False, True])
@pytest.mark.parametrize("K", [1, 3, 5])
def test_the_radius_is_infinite_if_no_free_feature_tells_the_rows_apart(K, certify):
    X = [[row, 7] for row in range(12)]
    model = VerifiedKNNClassifier(K).fit(X, [0] * 6 + [1] * 6)
    radii = robustness_radius(model, [[0.25, 1]], time_limit=None, scale=[0, 1], certify=certify)
    assert (radii.lower[0], radii.exact[0]) == (math.inf, True)
