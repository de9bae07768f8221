"""Make the objects that a release pickles, and write down what a user can see of them.

The tables are tiny and the metrics few, so that opening them compiles few kernels. No object holds
one of pandas, SciPy or scikit-learn, whose pickles need not open in their other versions.
"""

from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import verified_knn as knn
from tests.release import surface
from verified_knn.robustness import attacks, defenses, robustness, robustness_radius

_random = np.random.default_rng(1)
X = _random.integers(0, 100, (12, 2)) / 100
y = np.where(X.sum(axis=1) + _random.normal(0, 0.2, 12) > 1, "high", "low")
FRAME = pd.DataFrame(X, columns=["width", "height"])
SPARSE = csr_array(np.where(X > 0.3, X, 0))
DISTANCES = np.abs(X[:, None] - X).sum(axis=2)
TWO_OUTPUTS = (X > 0.5).astype(int)
NEW_ROWS = np.array([[0.5, 0.45], [0.1, 0.25]])


def models():
    """Return indexes, estimators, defenses and attacks by name, in every format of pickle."""
    return _indexes() | _estimators() | _changed_estimators() | _defenses()


def _indexes():
    def index(rows, *, add=None, remove=None, **options):
        made = knn.KNNIndex(rows, algorithm="brute", **options)
        if add is not None:
            made.add(add)
        if remove is not None:
            made.remove(remove)
        return made

    mixed = FRAME.assign(width=1_700_000_000 * 10**9 + np.arange(12))
    annotated = index(X)
    annotated.note = "set by its user"
    return {
        "index": index(X, metric="manhattan"),
        "index with an attribute": annotated,
        "index of decimals": knn.KNNIndex(FRAME, algorithm="kd_tree", leaf_size=4, decimals=2),
        "index of mixed columns": index(mixed),
        "sparse index": index(SPARSE, metric="manhattan"),
        "index after add": index(X, add=NEW_ROWS),
        "index after add and remove": index(X, add=NEW_ROWS, remove=[0, 5, 13]),
        "index of mixed columns after remove": index(mixed, remove=[0]),
        "sparse index after remove": index(SPARSE, remove=[2, 11]),
        "index with no row left": index(X, remove=np.arange(12)),
    }


def _estimators():
    classifier, regressor = knn.VerifiedKNNClassifier, knn.VerifiedKNNRegressor
    within = knn.VerifiedRadiusNeighborsClassifier
    annotated = classifier(2, on_tie="abstain", abstain="?").fit(FRAME, y)
    annotated.note = "set by its user"
    graph = csr_array(np.where(DISTANCES < 0.9, DISTANCES + 0.01, 0))
    return {
        "classifier": annotated,
        "unfitted classifier": classifier(7, metric="cosine", leaf_size=4),
        "weighted classifier": classifier(3, weights="distance", p=1, decimals=2).fit(X, y),
        "sparse classifier": classifier(3, on_tie="nearest").fit(SPARSE, y),
        "class weights": classifier(3, class_weight={"high": Fraction(5, 2)}).fit(X, y),
        "balanced outputs": classifier(3, class_weight="balanced").fit(X, TWO_OUTPUTS),
        "precomputed": classifier(3, metric="precomputed").fit(DISTANCES, y),
        "precomputed graph": regressor(2, metric="precomputed").fit(graph, X[:, 0]),
        "regressor": regressor(3, weights="distance").fit(X, X**2),
        "nearest neighbors": knn.VerifiedNearestNeighbors(n_neighbors=2, radius=0.3).fit(FRAME),
        "transformer": knn.VerifiedKNNTransformer(n_neighbors=2).fit(X),
        "radius classifier": within(0.2, outlier_label="most_frequent").fit(X, y),
        "radius outputs": within(0.2, outlier_label=[0, 1]).fit(X, TWO_OUTPUTS),
        "radius regressor": knn.VerifiedRadiusNeighborsRegressor(0.4).fit(X, X[:, 0]),
        "radius transformer": knn.VerifiedRadiusNeighborsTransformer(radius=0.3).fit(X),
    }


def _changed_estimators():
    """Return estimators after `partial_fit` or `forget`. The row labelled "gone" has the id 13."""

    def changed(model, old=None, new=None, **options):
        return model.fit(X, old).partial_fit(NEW_ROWS, new, **options).forget([0, 5, 13])

    classifier, labels = knn.VerifiedKNNClassifier, ["middle", "gone"]
    values = X[:, 0], [0.5, 2.0]
    within = knn.VerifiedRadiusNeighborsClassifier(0.2, outlier_label="most_frequent")
    declared = ["gone", "high", "low", "middle", "unseen"]
    return {
        "classifier after partial_fit": classifier(3).fit(X, y).partial_fit(NEW_ROWS, labels),
        "changed classifier": changed(classifier(3, class_weight="balanced"), y, labels),
        "declared classes": changed(classifier(3), y, labels, classes=declared),
        "changed outputs": changed(classifier(3), TWO_OUTPUTS, [[0, 2], [1, 1]]),
        "changed sparse classifier": classifier(3).fit(SPARSE, y).forget([1]),
        "changed regressor": changed(knn.VerifiedKNNRegressor(3), *values),
        "changed nearest neighbors": changed(knn.VerifiedNearestNeighbors(radius=0.3)),
        "changed transformer": changed(knn.VerifiedKNNTransformer(n_neighbors=2)),
        "changed radius classifier": changed(within, y, labels),
        "changed radius regressor": changed(knn.VerifiedRadiusNeighborsRegressor(), *values),
        "changed radius transformer": changed(knn.VerifiedRadiusNeighborsTransformer(radius=0.3)),
    }


def _defenses():
    three_nn = knn.VerifiedKNNClassifier(3)
    every_attack = [
        *(attacks.Direct(2), attacks.KernelSubstitute(steps=2), attacks.HardLabel(2)),
        *(attacks.BlackBoxKernel(X[:4]), attacks.BlackBoxNet(X[:4], epochs=1)),
        *(attacks.RegionBased(5), attacks.PapernotTree(0.01), attacks.ProjectedGradient(3)),
    ]
    pruned = defenses.PrunedClassifier(three_nn, r=Fraction(1, 10), decimals=2, favor="low")
    return {
        "pruned": pruned.fit(FRAME, y),
        "r-optimal": defenses.ROptimalClassifier(0.1, norm="l2").fit(X, y),
        "confident label": defenses.ConfidentLabel(0.1).fit(X, y),
        "robust nn": defenses.RobustNN(r=0.1).fit(X, y),
        "large k": defenses.LargeKClassifier().fit(X, y),
        "adversarial training": defenses.AdversarialTraining(three_nn).fit(X, y),
        "atnn": defenses.ATNN(0.05).fit(X, y),
        "atnn all": defenses.ATNNAll(attacks=every_attack[:1]).fit(X, y),
        "attacks": every_attack,
    }


def results():
    """Return, by name, what the index, the classifiers and the robustness tools give back."""
    model = knn.VerifiedKNNClassifier(1).fit(X, y)
    pruned = defenses.PrunedClassifier(r=0.1).fit(X, y)
    radii = robustness_radius(model, NEW_ROWS)
    return {
        "decisions": knn.VerifiedKNNClassifier(2).fit(X, y).decide(NEW_ROWS),
        "radius decisions": knn.VerifiedRadiusNeighborsClassifier(0.3).fit(X, y).decide(NEW_ROWS),
        "radius graph": knn.KNNIndex(X).radius_graph(NEW_ROWS, 0.3),
        "radii": radii,
        "bracket": robustness(radii, [0.01, 0.1]),
        "attack result": attacks.Direct().run(model, NEW_ROWS),
        "pruning": defenses.prune(X, y, 0.1),
        "sweep": defenses.sweep_pruning(X[:8], y[:8], X[8:], y[8:], radii=[0.1]),
        "defense score": defenses.defense_score(pruned, model, X, y),
    }


def behaviour(value, names):
    """Return what a user can see of `value` as JSON, in which a dict stands for an object.

    `names` is the release's `documented_names`. An object is described by its documented
    attributes and parameters, and by its answers to `surface.QUESTIONS`.
    """
    if entry := _entry_of(value, names):
        seen = {name: surface.observe(value, name) for name in _observable(value, entry)}
        state = {name: behaviour(it, names) for name, it in seen.items()}
        if isinstance(seen.get("index_"), knn.KNNIndex):
            del state["index_"]["algorithm"]  # which "auto" chose, and may choose otherwise
        else:
            state.pop("index_", None)  # the docs show nothing of a precomputed model's index
        return state
    items = surface.items_of(value)
    return surface.plain(value) if items is None else [behaviour(it, names) for it in items]


def _entry_of(value, names):
    """Return the entry in `names` of the class of `value`, or None if it is not documented."""
    return next((names[path] for path in names if surface.resolve(path) is type(value)), None)


def _observable(thing, entry):
    """List the names by which `surface.observe` sees the documented state and answers."""
    is_index = isinstance(thing, knn.KNNIndex)
    shown = [*entry.get("members", []), *entry.get("methods", [])]
    shown.append("note")  # a pickle also keeps any attribute that its user has set
    if not is_index:  # the other classes keep their parameters as attributes
        shown += [name for name, *_ in entry.get("parameters", [])]
    present = [name for name in dict.fromkeys(shown) if hasattr(thing, name)]
    state = [name for name in present if not callable(getattr(thing, name))]
    can_answer = len(thing) > 0 if is_index else hasattr(thing, "n_features_in_")
    questions = [name for name in present if name in surface.QUESTIONS and can_answer]
    return ["class", *state, *questions]
