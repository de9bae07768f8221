"""What every attack promises, judged by the models' own `predict_proba`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness.attacks import (
    BlackBoxKernel,
    BlackBoxNet,
    Direct,
    HardLabel,
    KernelSubstitute,
    PapernotTree,
    ProjectedGradient,
    RegionBased,
)
from verified_knn.robustness.defenses import PrunedClassifier

POINTS, CODES = make_blobs(
    150, centers=[[0, 0, 0], [2, 1, 0], [0, 2, 1]], cluster_std=0.5, random_state=0
)
POINTS, LABELS = POINTS.round(2), np.array(["ant", "bee", "cat"])[CODES]
TRAIN, POOL, X = (POINTS[:60], LABELS[:60]), POINTS[60:140], POINTS[140:]
ORDER = {"l2": 2, "linf": np.inf, "l1": 1}

NET = BlackBoxNet(POOL, hidden=8, activation="tanh", epochs=10, learning_rate=0.1, rounds=1)
CASES = {
    "direct": (Direct(), VerifiedKNNClassifier(1)),
    "direct-on-decimals": (Direct(3), VerifiedKNNClassifier(3, decimals=2)),
    "kernel": (KernelSubstitute(steps=3), KNeighborsClassifier(2)),
    "black-box-kernel": (BlackBoxKernel(POOL), VerifiedKNNClassifier(3, metric="manhattan")),
    "black-box-net": (NET, VerifiedKNNClassifier(3, decimals=2)),
    "hard-label": (HardLabel(iterations=3), DecisionTreeClassifier(random_state=0)),
    "papernot": (PapernotTree(), DecisionTreeClassifier(random_state=0)),
    "region": (RegionBased(time_limit=None), VerifiedKNNClassifier(1)),
    "region-3nn": (RegionBased(n_regions=3), VerifiedKNNClassifier(3)),
    "region-forest": (RegionBased(n_regions=5), RandomForestClassifier(4, random_state=0)),
    "gradient": (ProjectedGradient(), LogisticRegression()),
    "gradient-net": (ProjectedGradient(), MLPClassifier(8, solver="lbfgs", random_state=0)),
}


@pytest.fixture(params=CASES)
def case(request):
    attack, model = CASES[request.param]
    return attack, model.fit(*TRAIN)


def assert_truthful(result, model, norm):
    before, after = model.predict_proba(X), model.predict_proba(result.examples)
    own = after[np.arange(len(X)), before.argmax(axis=1)]
    tied_before = (before == before.max(axis=1, keepdims=True)).sum(axis=1) > 1
    caught_up = (after >= own[:, None]).sum(axis=1) > 1
    assert result.worked.tolist() == (tied_before | caught_up).tolist()
    np.testing.assert_allclose(result.sizes, np.linalg.norm(result.examples - X, ORDER[norm], 1))


@pytest.mark.parametrize("norm", ORDER)
def test_without_a_budget_an_example_works_or_is_the_point_itself(case, norm):
    attack, model = case
    result = attack.run(model, X, norm=norm, train=TRAIN)
    assert_truthful(result, model, norm)
    assert result.worked.sum() >= 5
    assert (result.examples[~result.worked] == X[~result.worked]).all()
    assert (result.queries is not None) == attack.black_box


@pytest.mark.parametrize("norm", ORDER)
def test_examples_keep_to_the_budget_and_the_bounds(case, norm):
    attack, model = case
    low, high = X - [0.105, 2, 2], X + np.array([2, 2, 0.005])
    budgets = [0, 0.1, 0.7, 3]
    results = attack.sweep(model, X, budgets, norm=norm, train=TRAIN, bounds=(low, high))
    for budget, result in zip(budgets, results, strict=True):
        assert_truthful(result, model, norm)
        assert (result.sizes <= budget).all()
        assert ((low <= result.examples) & (result.examples <= high)).all()
    assert results[-1].worked.sum() > results[0].worked.sum()


def test_a_run_equals_its_place_in_a_sweep_after_pickling(case):
    attack, model = case
    once = attack.run(model, X, budget=1.0, train=TRAIN, seed=7)
    swept = pickle.loads(pickle.dumps(attack)).sweep(model, X, [2.0, 1.0], train=TRAIN, seed=7)[1]
    np.testing.assert_array_equal(once.examples, swept.examples)
    np.testing.assert_array_equal(once.queries, swept.queries)


@pytest.mark.parametrize("attack", [NET, HardLabel(iterations=2)])
def test_the_seed_matters_to_the_random_attacks(attack):
    model = VerifiedKNNClassifier(1).fit(*TRAIN)
    first, second = (attack.run(model, X, seed=seed).examples for seed in (1, 2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("name", [name for name in CASES if "region-" not in name])
def test_nothing_works_on_a_model_of_one_class(name):
    model = VerifiedKNNClassifier(1).fit(POOL, ["ant"] * len(POOL))
    if name == "papernot":
        model = DecisionTreeClassifier().fit(POOL, ["ant"] * len(POOL))
    result = CASES[name][0].run(model, X[:2])
    assert not result.worked.any()
    assert (result.examples == X[:2]).all()


@pytest.mark.parametrize("attack", [Direct(), KernelSubstitute(), HardLabel(2), RegionBased()])
@pytest.mark.parametrize("budget", [None, 0.5])
def test_a_point_whose_vote_is_tied_is_its_own_example(attack, budget):
    model = VerifiedKNNClassifier(2).fit([[0], [1], [5], [6]], list("abbb"))
    result = attack.run(model, [[0.25]], budget=budget)
    assert (result.worked[0], result.sizes[0]) == (True, 0)


def test_reaching_a_tie_counts_though_predict_keeps_its_answer():
    model = KNeighborsClassifier(2).fit([[0], [1], [5]], list("aab"))
    result = Direct().run(model, [[0.0]])
    assert model.predict(result.examples) == ["a"]
    assert result.worked[0]
    assert result.sizes[0] == pytest.approx(2.5, rel=1e-5)


class Counting:
    """A classifier that offers only `predict`, and counts the rows that it is asked about."""

    classes_ = np.array([0, 1])
    asked = 0

    def predict(self, Z):
        self.asked += len(Z)
        return (Z[:, 0] > 1).astype(int)


@pytest.mark.parametrize("budget", [None, 1.0])
@pytest.mark.parametrize(
    ("attack", "setup"), [(BlackBoxKernel(POOL), 80), (NET, 160), (HardLabel(iterations=5), 0)]
)
def test_every_query_is_counted(attack, setup, budget):
    model = Counting()
    result = attack.run(model, X, budget=budget)
    assert result.setup_queries == setup
    assert result.queries.sum() + setup == model.asked


def test_a_pipeline_fitted_on_a_data_frame():
    frame = pd.DataFrame(POINTS, columns=list("uvw"))
    model = make_pipeline(StandardScaler(), LinearSVC()).fit(frame, LABELS)
    result = Direct().run(model, frame[:5], train=(frame, LABELS))
    after = model.predict(pd.DataFrame(result.examples, columns=frame.columns))
    assert result.worked.any()
    assert (after != model.predict(frame[:5])).tolist() == result.worked.tolist()
    with pytest.raises(ValueError, match=r"`train`.*Column 0"):
        Direct().run(model, frame[:5], train=(frame[list("wvu")], LABELS))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_defense_that_lost_a_class_is_attacked_through_what_it_kept():
    model = PrunedClassifier(r=0.5).fit([[0.1], [0], [0.2], [8]], list("abbc"))
    result = Direct().run(model, [[0.2]], y=["b"])
    assert result.sizes[0] == pytest.approx(3.9, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": "l3"}, "norm='l3'"),
        ({"budget": -1}, "budget"),
        ({"budget": np.nan}, "budget"),
        ({"budget": "wide"}, "budget"),
        ({"seed": -1}, "seed"),
        ({"y": ["ant"]}, "one label for each of 10 rows"),
        ({"y": [0] * 10}, "has 0 at row 0.*'ant'"),
        ({"train": POOL}, "must be a pair"),
        ({"train": (POOL[:, :2], LABELS[:80])}, "`train`.*2 columns"),
        ({"train": (POOL[:0], [])}, "`train` has no rows"),
        ({"bounds": (0, 0.1)}, "outside the bounds"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Direct().run(VerifiedKNNClassifier(1).fit(*TRAIN), X, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Direct(0), "n_enemies"),
        (lambda: KernelSubstitute(bandwidth=0), "bandwidth"),
        (lambda: ProjectedGradient(steps=2.5), "steps"),
        (lambda: BlackBoxNet(POOL, activation="gelu"), "activation"),
        (lambda: BlackBoxNet(POOL, hidden=(4, 0)), "hidden"),
        (lambda: RegionBased(time_limit=-1), "time_limit"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_an_unsuitable_model_is_refused_by_name():
    tree = DecisionTreeClassifier().fit(*TRAIN)
    with pytest.raises(TypeError, match="got a DecisionTreeClassifier"):
        ProjectedGradient().run(tree, X)
    with pytest.raises(TypeError, match="not a LogisticRegression"):
        PapernotTree().run(LogisticRegression().fit(*TRAIN), X)
    with pytest.raises(TypeError, match="LinearRegression"):
        HardLabel().run(LinearRegression().fit(POINTS, CODES), X)
    with pytest.raises(TypeError, match="one output"):
        HardLabel().run(DecisionTreeClassifier().fit(POINTS, np.c_[CODES, CODES]), X)
    with pytest.raises(ValueError, match=r"Pass train="):
        Direct().run(tree, X)
    with pytest.raises(ValueError, match="not fitted"):
        Direct().run(VerifiedKNNClassifier(), X)
