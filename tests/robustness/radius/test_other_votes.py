"""Other metrics and distance weights: no flip that brute force finds is nearer than `lower`."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale as standardise

from tests.support.problems import NORMS, assert_example_is_real, problems
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import margin_bound, robustness_radius
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.norms import size
from verified_knn.robustness.radius.general import branch_and_cut, search
from verified_knn.robustness.radius.general.ball import Ball

VOTES = [
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    *({"metric": name, "weights": "distance"} for name in ("euclidean", "manhattan", "chebyshev")),
]
fewer = settings(max_examples=settings().max_examples // 4)


def radius_in(ticks, model, x, norm, **options):
    """On a clock that advances at each look, so that the result is the same on every machine."""
    clock = itertools.count()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("verified_knn.robustness.radius.bracket.working_time", lambda: next(clock))
        patch.setattr("verified_knn.robustness.radius.bracket.GRACE", 10)
        patch.setattr(
            "verified_knn.robustness.radius.bracket.QueryBracket._batch_size", lambda _, n: n
        )
        return robustness_radius(model, [x], norm, ticks, **options)


def nearest_flip(model, x, points, norm, scale=1, count_ties=True):
    adapter = adapt(model) if count_ties else adapt(model).by_predict()
    answers = adapter.answers(np.vstack([x, points]))
    flipped = points[(answers[1:] != answers[0]) | (answers[1:] < 0)]
    return size((flipped - x) / scale, norm).min(initial=math.inf)


def grid_around(x, reach, bounds):
    """Steps that land on the ties of whole-number data, and random points between them."""
    step = 2.0 ** math.ceil(math.log2(reach / {1: 256, 2: 24, 3: 6}[len(x)]))
    steps = np.arange(-(reach // step) - 1, reach // step + 2) * step
    moves = np.array(list(itertools.product(steps, repeat=len(x))))
    moves = np.vstack([moves, np.random.default_rng(0).uniform(-reach, reach, (500, len(x)))])
    return np.clip(x + moves, *bounds or (-math.inf, math.inf))


def without(patch, *steps):
    """A good example would cap `lower`, and so hide a case that a search forgets."""
    patch.setattr(search.GeneralSearch, "_attack", lambda self, bracket: self.rows[:0])
    patch.setattr(search, "_ask_the_model", lambda bracket: None)
    patch.setattr(branch_and_cut, "descend", lambda *arguments: None)
    patch.setattr(Ball, "offer", lambda *arguments: None)
    for step in steps:
        patch.setattr(step, lambda *arguments: None)


SEARCHES = {
    "cuts": f"{search.__name__}.subdivide_ball",
    "boxes": f"{search.__name__}.BranchAndCut.run",
}


@pytest.mark.parametrize("left_out", SEARCHES.values(), ids=SEARCHES)
@given(
    problems(ks=(1, 2, 3, 4, 5, 5, 6), widths=(1, 2, 2, 3), most_rows=10),
    st.sampled_from(VOTES),
    st.sampled_from([VerifiedKNNClassifier, KNeighborsClassifier]),
    st.lists(st.sampled_from([1, 1, 0.5, 3]), min_size=3, max_size=3),
    st.booleans(),
    st.sampled_from([5, 30, 150, 150]),
)
def test_each_search_is_sound_whenever_it_stops(
    left_out, problem, vote, kind, scale, count_ties, ticks
):
    X, y, K, x, norm, bounds = problem
    model, scale = (
        kind(max(K, 1 + ("weights" in vote)), **vote).fit(X, y),
        np.array(scale[: len(x)]),
    )
    with pytest.MonkeyPatch.context() as patch:
        without(patch, left_out)
        options = {"bounds": bounds, "scale": scale, "count_ties": count_ties}
        [lower] = radius_in(ticks, model, x, norm, **options).lower
    points = grid_around(x, min(max(lower * scale.max(), 0.01), 40), bounds)
    assert lower <= nearest_flip(model, x, points, norm, scale, count_ties)


@given(st.integers(0, 10**6), st.sampled_from(VOTES), st.sampled_from(NORMS))
@fewer
def test_no_bound_passes_an_example_in_more_dimensions(seed, vote, norm):
    random = np.random.default_rng(seed)
    width, K = random.integers(3, 8), int(random.integers(1 + ("weights" in vote), 8))
    X, y = random.normal(size=(16, width)), np.arange(16) % random.integers(2, 4)
    x = X[0] + random.normal(size=width) * random.choice([0, 0.1, 1])
    model = VerifiedKNNClassifier(K, **vote).fit(X, y)
    radii = radius_in(150, model, x, norm)
    assert_example_is_real(model, radii, x)
    with pytest.MonkeyPatch.context() as patch:
        without(patch)
        assert radius_in(200, model, x, norm).lower[0] <= radii.upper[0]


@given(problems(), st.sampled_from(VOTES))
@fewer
def test_the_whole_method_brackets_the_flips_of_a_lattice(problem, vote):
    X, y, K, x, norm, bounds = problem
    model = VerifiedKNNClassifier(K, **vote).fit(X, y)
    radii = radius_in(100, model, x, norm, bounds=bounds)
    assert_example_is_real(model, radii, x, bounds)
    assert radii.lower[0] <= nearest_flip(model, x, grid_around(x, 3, bounds), norm)
    if "weights" not in vote:
        assert radii.lower[0] >= margin_bound(model, [x], norm)[0] * (1 - 1e-9)


@pytest.mark.parametrize(
    ("rows", "labels", "options", "norm", "radius"),
    [
        # The move (t, t) makes the enemy 6 - 2t away, and the friend 1 + 2t.
        ([[-1, 0], [3, 3]], [0, 1], {"p": 1}, "l2", 1.25 * math.sqrt(2)),
        ([[-1, 0], [3, 3]], [0, 1], {"p": 1}, "linf", 1.25),
        ([[-1, 0], [3, 3]], [0, 1], {"metric": "chebyshev"}, "l1", 2),
        # One enemy outweighs two friends once it is half as far: 2 (5 - t) = 1 + t.
        ([[-1], [-1], [5]], [0, 0, 1], {"n_neighbors": 3, "weights": "distance"}, "l2", 3),
        # Where the first feature decides both distances, the earlier row wins the tie.
        ([[4, 5], [4, 0]], [1, 0], {"metric": "chebyshev"}, "linf", 0.5),
        ([[4, 0], [4, 5]], [0, 1], {"metric": "chebyshev"}, "linf", 2.5),
    ],
)
@pytest.mark.parametrize("unit", [1, 2.0**-600, 2.0**600])
def test_radii_worked_out_on_paper(monkeypatch, rows, labels, options, norm, radius, unit):
    model = VerifiedKNNClassifier(**{"n_neighbors": 1} | options).fit(
        np.multiply(rows, unit), labels
    )
    radii = robustness_radius(model, [[0] * len(rows[0])], norm, None)
    assert radii.lower[0] <= radius * unit <= radii.upper[0]
    assert radii.exact[0]
    without(monkeypatch)
    assert robustness_radius(model, [[0] * len(rows[0])], norm, None).lower[0] <= radius * unit


@pytest.mark.parametrize("vote", VOTES, ids=str)
def test_a_wrong_solver_proves_nothing_false(monkeypatch, vote):
    random = np.random.default_rng(0)
    X, x = random.normal(size=(30, 8)), random.normal(size=8)
    model = VerifiedKNNClassifier(3, **vote).fit(X, X[:, 0] > 0)
    [upper] = radius_in(300, model, x, "l2").upper

    def solutions(A, b, *_):
        yield None, random.normal(size=len(b))
        yield random.normal(size=A.shape[1]) * 10, random.normal(size=len(b))

    monkeypatch.setattr("verified_knn.robustness.radius.general.ball.solutions", solutions)
    without(monkeypatch)
    assert radius_in(300, model, x, "l2").lower[0] <= upper


@pytest.fixture(scope="module")
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    X = standardise(X)
    return X[20:], y[20:], X[:20]


@pytest.mark.parametrize(
    ("options", "norm", "ratio"),
    [
        ({"n_neighbors": 1, "metric": "manhattan"}, "l2", 1.1),
        ({"n_neighbors": 1, "metric": "chebyshev"}, "linf", 1.1),
        ({"n_neighbors": 5, "weights": "distance"}, "l2", 1.3),
    ],
)
def test_more_work_tightens_the_brackets_of_breast_cancer(cancer, options, norm, ratio):
    X, y, Q = cancer
    model = VerifiedKNNClassifier(**options).fit(X, y)
    brief, long = (radius_in(ticks, model, Q[1], norm) for ticks in (50, 3000))
    assert brief.lower[0] < long.lower[0] <= long.upper[0] <= brief.upper[0]
    assert long.upper[0] <= ratio * long.lower[0]


@pytest.mark.parametrize("vote", VOTES, ids=str)
def test_frozen_features_raise_the_bound_and_no_sampled_flip_is_missed(cancer, vote):
    X, y, Q = cancer
    model, x = VerifiedKNNClassifier(5, **vote).fit(X, y), Q[10]
    room = np.where(np.isin(np.arange(30), [7, 20, 21, 27]), 6.0, 0.0)
    radii = radius_in(600, model, x, "l2", bounds=(x - room, x + room))
    points = x + room * np.random.default_rng(1).uniform(-1, 1, (2000, 30))
    assert radii.upper[0] <= nearest_flip(model, x, points, "l2") < math.inf
    assert radii.lower[0] > radius_in(100, model, x, "l2").upper[0]


def test_sampling_finds_a_flip_that_no_row_leads_to(monkeypatch):
    """Two thirds of the box flip, from 8 on. Moved into the bounds, the enemy lands at 5."""
    model = VerifiedKNNClassifier(2, metric="chebyshev", weights="distance")
    model.fit([[0, 0], [5, 8]], [0, 1])
    monkeypatch.setattr(search.GeneralSearch, "_search", lambda *arguments: None)
    radii = robustness_radius(model, [[0, 0]], "l2", None, bounds=([0, 0], [24, 0]))
    assert radii.upper[0] == pytest.approx(8)


def test_bounds_that_allow_no_flip_close_the_bracket():
    """The triangle inequality alone allows a flip: a move of 2 makes up the gap of 4."""
    model = VerifiedKNNClassifier(1, metric="manhattan").fit([[0, 0], [4, 0]], [0, 1])
    radii = robustness_radius(model, [[0, 0]], bounds=([-9, -9], [1, 9]), time_limit=None)
    assert (radii.lower[0], radii.exact[0]) == (math.inf, True)


def test_a_certified_lower_end_is_the_margin_bound(cancer):
    X, y, Q = cancer
    model = VerifiedKNNClassifier(1, metric="chebyshev").fit(X, y)
    plain, certified = (radius_in(1000, model, Q[1], "l2", certify=each) for each in (False, True))
    assert certified.lower == pytest.approx(margin_bound(model, Q[1:2], "l2"))
    assert certified.lower[0] < plain.lower[0] <= certified.upper[0] == plain.upper[0]
