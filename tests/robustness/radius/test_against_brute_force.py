"""Brackets against the true radius, on problems small enough to solve in fractions."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.support.brute_force import flips, knn_radius, raised, trees_radius
from tests.support.problems import Problem, assert_brackets, assert_example_is_real, problems
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.norms import size
from verified_knn.robustness.radius import approximate_region_examples
from verified_knn.robustness.radius.euclidean import search

SQUARE = [[0, 0], [2, 2], [0, 2], [2, 0], [1, 1]]


def radius_of(model, problem, time_limit=None):
    radii = robustness_radius(model, [problem.x], problem.norm, time_limit, bounds=problem.bounds)
    assert_example_is_real(model, radii, problem.x, problem.bounds)
    return radii


def assert_closes_on_the_true_radius(problem):
    radii = radius_of(VerifiedKNNClassifier(problem.K).fit(problem.X, problem.y), problem)
    radius, has_inside = knn_radius(*problem)
    assert_brackets(radii, radius)
    assert float(raised(radii.lower[0], problem.norm)) == pytest.approx(float(radius), rel=1e-6)
    assert radii.exact[0] or not has_inside  # a flat cell may hold no double


@given(problems(ks=[1]))
@example(Problem([[0], [2], [2], [6]], [0, 0, 1, 1], 1, [0], "l2", None))  # a hidden enemy
@example(Problem([[0], [2], [2], [6]], [0, 1, 0, 1], 1, [0], "l2", None))  # a hidden friend
@example(Problem([[0], [2]], [0, 1], 1, [0], "l2", ([0], [1])))  # the cell touches the bound
@example(Problem([[2], [0]], [1, 0], 1, [0], "l2", ([0], [1])))  # and there the enemy comes first
@example(Problem([[3], [2], [2]], [1, 0, 1], 1, [2.5], "l2", ([0], [2.5])))  # a hidden and a flat
@example(Problem([[2], [3], [2]], [0, 1, 1], 1, [2.5], "l2", ([0], [2.5])))
def test_one_neighbour_is_exact(problem):
    assert_closes_on_the_true_radius(problem)


@given(problems(ks=[2, 3, 4, 5]))
@example(Problem(SQUARE, [0, 0, 1, 1, 0], 3, [0, 0], "l2", None))  # enemies win nowhere
@example(Problem(SQUARE, [1, 1, 0, 0, 0], 3, [0, 2], "l2", None))  # or just at the centre
@example(  # an enemy hidden behind one of a third class
    Problem([[1], [4], [4], [0], [2], [4], [4]], [0, 1, 3, 0, 2, 2, 1], 5, [-0.5], "l1", None)
)
def test_the_search_closes_given_time(problem):
    assert_closes_on_the_true_radius(problem)


@given(problems())
@example(Problem([[0], [0], [1], [2]], [0, 0, 1, 1], 3, [1], "l2", None))  # on a tie and an enemy
def test_the_search_closes_without_a_first_attack(problem):
    """The attack is so often the best that it would hide a branch that the search forgets."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "attack", lambda geometry: None)
        patch.setattr(search, "_guess", lambda screening: None)
        patch.setattr("verified_knn.robustness.radius.euclidean.geometry._MANY_ENEMIES", 1)
        assert_closes_on_the_true_radius(problem)


@given(problems(), st.integers(0, 25) | st.integers(0, 200))
def test_the_bracket_is_sound_whenever_it_stops(problem, ticks):
    """A clock that advances at each look stops the search at every step in turn."""
    model = VerifiedKNNClassifier(problem.K).fit(problem.X, problem.y)
    clock = iter(range(10**6))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("verified_knn.robustness.radius.bracket.working_time", lambda: next(clock))
        radii = radius_of(model, problem, time_limit=ticks)
    assert_brackets(radii, knn_radius(*problem)[0])


@given(problems(), st.sampled_from([2.0**-600, 2.0**-40, 1, 2.0**600]), st.sampled_from([0, 2**30]))
def test_scale_and_offset_change_nothing(problem, scale, offset):
    def moved(values):
        return ((np.array(values) + offset) * scale).tolist()

    bounds = problem.bounds and tuple(moved(side) for side in problem.bounds)
    far = problem._replace(X=moved(problem.X), x=moved(problem.x), bounds=bounds)
    radii = radius_of(VerifiedKNNClassifier(far.K).fit(far.X, far.y), far)
    radius, has_inside = knn_radius(*problem)
    assert_brackets(radii, radius if radius == math.inf else radius * raised(scale, far.norm))
    assert radii.exact[0] or not has_inside or offset


@given(problems(), st.sampled_from([1e40, -1e200, 1.7e308]), st.sampled_from([1, 2.0**-900]))
def test_fill_values_in_other_rows_change_nothing_nearby(problem, fill, scale):
    radius, has_inside = knn_radius(*problem)
    X = np.vstack([np.full((2, len(problem.x)), fill) * [[1], [-1]], np.multiply(problem.X, scale)])
    bounds = problem.bounds and tuple(np.multiply(side, scale) for side in problem.bounds)
    far = problem._replace(x=np.multiply(problem.x, scale), bounds=bounds)
    radii = radius_of(VerifiedKNNClassifier(far.K).fit(X, [0, 1, *problem.y]), far)
    if radius < math.inf:
        assert_brackets(radii, radius * raised(scale, far.norm))
        assert radii.exact[0] or not has_inside
    else:
        assert radii.lower[0] > 2**90 * scale


@given(problems(), st.sampled_from(["brute", "kd_tree", "ball_tree"]))
def test_scikit_learn_is_bounded_whichever_way_it_breaks_ties(problem, algorithm):
    model = KNeighborsClassifier(problem.K, algorithm=algorithm).fit(problem.X, problem.y)
    radii = radius_of(model, problem)
    points = lattice(problem)
    flipped = points[flips(model, points, problem.x)]
    assert radii.lower[0] <= size(flipped - problem.x, problem.norm).min(initial=math.inf)


def lattice(problem):
    """Quarter steps around the query: they land on the ties of whole-number data."""
    low, high = problem.bounds or (-math.inf, math.inf)
    steps = list(product(np.arange(-12, 13) / 4, repeat=len(problem.x)))
    return np.clip(np.array(problem.x) + steps, low, high)


@given(problems(ks=[1, 3]))
def test_the_approximate_attack_is_real_and_never_too_good(problem):
    model = VerifiedKNNClassifier(problem.K).fit(problem.X, problem.y)
    [z] = approximate_region_examples(model, [problem.x], problem.norm, bounds=problem.bounds)
    radii = radius_of(model, problem)
    # It starts from the rows that are answered otherwise, so it fails only if there is none.
    starts = model.decide(np.clip(problem.X, *problem.bounds or (None, math.inf))).labels
    assert np.isnan(z).any() == (radii.labels[0] is not None and {*starts} == {radii.labels[0]})
    if not np.isnan(z).any():
        after = model.decide([z]).labels[0]
        assert after is None or after != radii.labels[0]
        assert size(z - problem.x, problem.norm) >= radii.lower[0]
    if problem.K == 1 and problem.bounds is None:  # every cell holds a training row
        assert np.nan_to_num(size(z - problem.x, problem.norm), nan=math.inf, posinf=math.inf) == (
            pytest.approx(radii.upper[0], rel=1e-6, abs=1e-9)
        )


@given(problems(ks=[1], widths=(1, 2, 3), most_rows=12), st.sampled_from([1, 0.1]))
def test_a_tree_is_exact(problem, scale):
    model = DecisionTreeClassifier(random_state=0).fit(np.array(problem.X) * scale, problem.y)
    radii = radius_of(model, problem)
    assert_brackets(radii, trees_radius(model, problem.x, problem.norm, problem.bounds))
    assert radii.exact[0]


@given(problems(ks=[5], widths=(1, 2, 3), most_rows=14), st.sampled_from([1, 2, 5]), st.booleans())
@settings(max_examples=settings().max_examples // 3)
def test_a_forest_closes_given_time(problem, n_trees, attacks_first):
    model = RandomForestClassifier(n_trees, random_state=0).fit(problem.X, problem.y)
    with pytest.MonkeyPatch.context() as patch:
        if not attacks_first:
            patch.setattr(
                "verified_knn.robustness.radius.trees.forest._attack", lambda *arguments: None
            )
        radii = radius_of(model, problem)
    assert_brackets(radii, trees_radius(model, problem.x, problem.norm, problem.bounds))
    assert radii.exact[0]
