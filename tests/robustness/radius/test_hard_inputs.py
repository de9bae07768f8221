"""Fill values, models that round, and searches that could run on past their limit."""

import math

import highspy
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from tests.support.problems import NORMS, assert_example_is_real
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.attacks import Direct
from verified_knn.robustness.radius import bracket, solvers
from verified_knn.robustness.radius.euclidean import search
from verified_knn.robustness.radius.trees import forest, milp
from verified_knn.spec.certificates import TrainingData, check

random = np.random.default_rng(0)
X, Q = random.normal(size=(200, 4)), random.normal(size=(3, 4))
y = (X[:, 0] > 0).astype(int)


@pytest.mark.parametrize(
    ("labels", "radius"), [([0, 1, 1], 0.75), ([0, 0, 1], 5e199), ([0, 1, 0], 0.75)]
)
def test_one_row_far_from_the_others(labels, radius):
    model = VerifiedKNNClassifier(1).fit([[0], [2], [1e200]], labels)
    radii = robustness_radius(model, [[0.25]])
    assert (radii.lower[0], radii.upper[0]) == pytest.approx((radius, radius))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("options", [{"n_neighbors": 1}, {"n_neighbors": 3}, {"p": 1}])
@pytest.mark.parametrize("fill", [3.4e38, 1e200, 1.79e308])
def test_fill_values_change_no_bound(norm, options, fill):
    plain = robustness_radius(VerifiedKNNClassifier(**options).fit(X, y), Q, norm, None)
    rows, labels = np.vstack([[fill, 0, 0, 0], [-fill, -fill, 1, 1], X]), [0, 1, *y]
    model, certify = (
        VerifiedKNNClassifier(**options).fit(rows, labels),
        options.get("n_neighbors") == 1,
    )
    radii = robustness_radius(model, Q, norm, None, certify=certify)
    np.testing.assert_allclose(radii.lower, plain.lower, rtol=1e-6)
    assert (radii.exact == plain.exact).all()
    for certificate in radii.certificates or ():
        assert check(certificate, TrainingData.from_arrays(rows, labels))


@pytest.mark.parametrize("K", [1, 3])
def test_a_column_of_fill_values_changes_no_radius(K):
    filled = [np.pad(rows, ((0, 0), (0, 1)), constant_values=1e200) for rows in (X, Q)]
    radii = robustness_radius(
        VerifiedKNNClassifier(K).fit(filled[0], y), filled[1], time_limit=None
    )
    plain = robustness_radius(VerifiedKNNClassifier(K).fit(X, y), Q, time_limit=None)
    np.testing.assert_allclose([radii.lower, radii.upper], [plain.lower] * 2, rtol=1e-6)


def test_a_fill_value_in_the_query():
    model = VerifiedKNNClassifier(1).fit([[0, 0], [1, 1]], ["low", "high"])
    radii = robustness_radius(model, [[1e200, 0]])
    assert (radii.lower[0], radii.upper[0]) == pytest.approx([1e200 / math.sqrt(2)] * 2)


def test_a_fill_value_does_not_carry_an_attack_off():
    model = VerifiedKNNClassifier(1).fit([[0], [2], [1e200]], [0, 1, 1])
    assert Direct().run(model, [[0.25]]).sizes[0] == pytest.approx(0.75, rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"p": 1}, {"n_neighbors": 3, "weights": "distance"}])
@pytest.mark.parametrize("far", [1e9, 1e15, 1e16])
def test_a_ball_tree_keeps_its_answer_within_the_lower_bound(options, far):
    """It skips a ball by a difference of two large numbers, and so can skip the nearest row."""
    for seed in range(5):
        random = np.random.default_rng(seed)
        rows = np.concatenate([random.normal(0, 0.01, 40), random.normal(1, 0.01, 15), [far] * 25])
        model = KNeighborsClassifier(**{"n_neighbors": 1} | options, algorithm="ball_tree")
        model.fit(rows[:, None], [0] * 40 + [1] * 40)
        radii = robustness_radius(model, [[0.0], [1.0], [0.8]], time_limit=0.1)
        for x, lower in zip([0.0, 1.0, 0.8], radii.lower, strict=True):
            within = x + lower * np.linspace(-1, 1, 2001)[1:-1, None]
            assert (model.predict(within) == model.predict([[x]])).all()
            assert lower > 0.1 or far > 1e9


@pytest.mark.parametrize("metric", ["l2", "manhattan", "chebyshev", "euclidean"])
def test_a_model_in_single_precision_keeps_its_answer_within_the_lower_bound(metric):
    rows = np.float32([[-1000], [1000.25]])
    model = KNeighborsClassifier(1, metric=metric, algorithm="brute").fit(rows, [0, 1])
    [lower] = robustness_radius(model, [[1.0]]).lower
    singles = np.linspace(0.12, 0.13, 5000, dtype=np.float32)[:, None]
    assert 0.8 < lower <= 1 - float(singles[model.predict(singles) == 0].max())


@pytest.mark.parametrize(
    ("shape", "model", "norm"),
    [
        ((600, 100), VerifiedKNNClassifier(51), "linf"),
        ((600, 100), VerifiedKNNClassifier(1), "l1"),
        ((5000, 3), VerifiedKNNClassifier(1001), "l2"),
        ((5000, 3), VerifiedKNNClassifier(1001, p=1), "l2"),
    ],
)
@pytest.mark.parametrize("steps", [0, 3, 30])
def test_no_work_starts_after_the_time_limit(monkeypatch, shape, model, norm, steps):
    """On this clock each call of a solver or the tree takes a second, and a point a fiftieth."""
    spent = [0.0]

    def timed(function, seconds):
        def call(*arguments):
            spent[0] += seconds(*arguments)
            return function(*arguments)

        return call

    for name in ("_active_set", "_least_distance", "_simplex"):
        monkeypatch.setattr(solvers, name, timed(getattr(solvers, name), lambda *_: 1))
    monkeypatch.setattr(search, "explore", timed(search.explore, lambda *given: given[-1] > 0))
    monkeypatch.setattr(Adapter, "answers", timed(Adapter.answers, lambda _, Z: len(Z) / 50))
    monkeypatch.setattr(bracket, "working_time", lambda: spent[0])
    rows = np.random.default_rng(1).normal(size=shape)
    x = np.eye(shape[1])[0]
    radii = robustness_radius(model.fit(rows, rows[:, 0] > 0), [x], norm, steps)
    assert spent[0] <= steps + 1.5
    assert 0 < radii.lower[0] <= radii.upper[0]
    assert_example_is_real(model, radii, x)


@pytest.mark.parametrize("failing", ["passModel", "run"])
@pytest.mark.parametrize("norm", NORMS)
def test_a_failure_of_highs_proves_nothing(monkeypatch, failing, norm):
    model = RandomForestClassifier(7, max_depth=3, random_state=0).fit(X, y)
    truth = robustness_radius(model, Q, norm, None)
    monkeypatch.setattr(forest, "_attack", lambda *arguments: None)
    monkeypatch.setattr(highspy.Highs, failing, lambda *_: highspy.HighsStatus.kError)
    monkeypatch.setattr(
        highspy.Highs, "getModelStatus", lambda _: highspy.HighsModelStatus.kInfeasible
    )
    assert (robustness_radius(model, Q, norm, None).lower <= truth.upper).all()


@pytest.mark.parametrize("presolve", ["off", "on"])
@pytest.mark.parametrize("claim", ["infeasible", "optimal"])
@pytest.mark.parametrize("norm", NORMS)
def test_a_false_bound_from_one_run_of_highs_is_not_believed(monkeypatch, presolve, claim, norm):
    model = RandomForestClassifier(7, max_depth=3, random_state=0).fit(X, y)
    truth = robustness_radius(model, Q, norm, None)

    class Mistaken(highspy.Highs):
        def passModel(self, program):
            if self.getOptionValue("presolve")[1] == presolve:
                super().passModel(program)
                self.run()
                best = np.array(self.getSolution().col_value or program.col_lower_)
                # It overlooks every solution, or those that cross what the best one does.
                allowed = best < 0.5 if claim == "optimal" else 0 * best
                is_threshold = np.equal(program.integrality_, highspy.HighsVarType.kInteger)
                program.col_upper_ = np.where(is_threshold, allowed, 1.0)
            return super().passModel(program)

    monkeypatch.setattr(forest, "_attack", lambda *arguments: None)
    monkeypatch.setattr(highspy, "Highs", Mistaken)
    assert (robustness_radius(model, Q, norm, None).lower <= truth.upper).all()


def test_an_option_that_highs_rejects_is_not_passed_over(monkeypatch):
    monkeypatch.setitem(milp._OPTIONS, "no_such_option", True)
    monkeypatch.setattr(forest, "_attack", lambda *arguments: None)
    with pytest.raises(RuntimeError, match="rejects the option no_such_option"):
        robustness_radius(RandomForestClassifier(3, random_state=0).fit(X, y), Q)
