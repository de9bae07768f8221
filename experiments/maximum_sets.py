"""Ways to choose among the largest r-separated subsets of two classes, from training rows alone."""

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from experiments import yang
from experiments.data import Labels, Points
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.defenses import adversarial_pruning
from verified_knn.robustness.defenses.conflicts import MAX_CONFLICTS, conflict_graph
from verified_knn.robustness.defenses.independent_set import one_of_each_pair
from verified_knn.robustness.defenses.sweep import conflict_onsets
from verified_knn.robustness.measures import correctly_classified
from verified_knn.robustness.norms import metric_of
from verified_knn.spec.embedding import Rows

VOTERS = 25


def choices(X: Points, y: Labels, r: float) -> dict[str, Rows]:
    """The kept rows under each rule. All are equally many."""
    index = KNNIndex(X, metric_of(yang.NORM).name)
    rows = index.searcher.table, index.searcher.metric
    low, high = (adversarial_pruning(X, y, r, yang.NORM, favor=label) for label in np.unique(y))
    # A row that both extremes keep is in every largest subset, and one that both drop is in none.
    certain, contested = np.intersect1d(low, high), np.setxor1d(low, high)
    graph = conflict_graph(*rows, y, 2 * r, MAX_CONFLICTS)[contested][:, contested]

    def heaviest(weights: Points) -> Rows:
        return np.union1d(certain, contested[heaviest_half(graph, weights[contested])])

    _, voters = index.query(None, min(VOTERS, len(y) - 1))
    found = {
        "class 0": low,
        "class 1": high,
        "farthest": heaviest(conflict_onsets(*rows, y)),
        "most typical": heaviest((y[voters] == y[:, None]).mean(axis=1)),
    }
    distinct = {kept.tobytes(): kept for kept in found.values()}.values()
    return found | {"best in training": max(distinct, key=lambda kept: astute_radius(X, y, kept))}


def heaviest_half(graph: sparse.csr_array, weights: Points) -> Rows:
    """The conflict-free half of the rows that weighs most."""
    if len(weights) == 0:
        return np.zeros(0, dtype=np.intp)
    half = LinearConstraint(np.ones(len(weights)), lb=len(weights) // 2)
    constraints = [one_of_each_pair(graph), half]
    result = milp(
        -weights, integrality=1, bounds=(0, 1), constraints=constraints, options={"mip_rel_gap": 0}
    )
    return np.flatnonzero(result.x > 0.5)


def astute_radius(X: Points, y: Labels, kept: Rows) -> float:
    """The mean radius of pruned 1-NN over all training rows, counting a wrong answer as 0."""
    model = VerifiedKNNClassifier(1).fit(X[kept], y[kept])
    correct = correctly_classified(model, X, y)
    return robustness_radius(model, X[correct], yang.NORM, time_limit=None).upper.sum() / len(y)
