"""What cannot follow an estimator's arguments refuses them by name."""

from inspect import signature

import numpy as np
import pytest
from sklearn.base import clone

from verified_knn import (
    VerifiedKNNClassifier,
    VerifiedRadiusNeighborsClassifier,
    VerifiedRadiusNeighborsRegressor,
)
from verified_knn import robustness as tools
from verified_knn.robustness import attacks, defenses
from verified_knn.robustness.radius import approximate_region_examples

X = np.random.default_rng(0).random((12, 12))  # square, to serve as distances too
y = np.arange(12) % 2
BEYOND_A_CERTIFICATE = [
    (VerifiedKNNClassifier(3, class_weight="balanced"), y, "class_weight"),
    (VerifiedKNNClassifier(3, weights=np.exp), y, "a function for weights"),
    (VerifiedKNNClassifier(3, metric="precomputed"), y, "metric='precomputed'"),
    (VerifiedKNNClassifier(3), np.column_stack([y, y]), "several outputs|multi-output"),
]
REFUSED = [
    *BEYOND_A_CERTIFICATE,
    (VerifiedKNNClassifier(3, metric="cosine"), y, "metric='cosine'"),
    (VerifiedKNNClassifier(3, metric="inner_product"), y, "metric='inner_product'"),
    (VerifiedKNNClassifier(3, metric="jaccard"), y, "metric='jaccard'"),
    (VerifiedRadiusNeighborsClassifier(9), y, "not take a VerifiedRadiusNeighborsClassifier"),
    (VerifiedRadiusNeighborsRegressor(9), y, "not take a VerifiedRadiusNeighborsRegressor"),
]
ATTACKS = [
    kind(X) if "pool" in signature(kind).parameters else kind()
    for kind in map(vars(attacks).get, attacks.__all__)
    if isinstance(kind, type) and issubclass(kind, attacks.Attack) and kind is not attacks.Attack
]


@pytest.mark.parametrize(("model", "labels", "name"), BEYOND_A_CERTIFICATE)
def test_certify(model, labels, name):
    with pytest.raises(ValueError, match=f"certify does not take ({name})"):
        clone(model).fit(X, labels).certify(X)


@pytest.mark.parametrize(("model", "labels", "name"), REFUSED)
def test_radii_bounds_attacks_and_measures(model, labels, name):
    model = clone(model).fit(X, labels)
    assert len(ATTACKS) > 5
    for tool in (
        tools.robustness_radius,
        tools.margin_bound,
        tools.poisoning_bound,
        approximate_region_examples,
        lambda model, X: tools.correctly_classified(model, X, y),
        lambda model, X: tools.empirical_robustness(model, X, y, ATTACKS[0]),
        lambda model, X: defenses.defense_score(model, model, X, y),
        *(lambda model, X, it=it: it.run(model, X, budget=0.1) for it in ATTACKS),
    ):
        with pytest.raises((TypeError, ValueError), match=name):
            tool(model, X)


@pytest.mark.parametrize(("model", "labels", "name"), REFUSED)
def test_defenses(model, labels, name):
    kinds = [kind for kind in map(vars(defenses).get, defenses.__all__) if hasattr(kind, "fit")]
    wrappers = [kind(estimator=model) for kind in kinds if "estimator" in kind().get_params()]
    assert len(wrappers) >= 3
    for defense in wrappers:
        with pytest.raises((TypeError, ValueError), match=name):
            defense.fit(X, labels)
    with pytest.raises((TypeError, ValueError), match=name):
        defenses.sweep_pruning(X, labels, X, labels, estimator=model)


@pytest.mark.parametrize("argument", [{"class_weight": {0: 9}}, {"metric": "precomputed"}])
def test_it_is_the_fit_that_counts_when_an_argument_is_set_back(argument):
    model = VerifiedKNNClassifier(3, **argument).fit(X, y)
    model.set_params(class_weight=None, metric="euclidean")
    for tool in model.certify, lambda X: tools.margin_bound(model, X):
        with pytest.raises(ValueError, match=next(iter(argument))):
            tool(X)
