"""ConfidentLabel and RobustNN (Wang, Jha and Chaudhuri, 2018)."""

import math
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from verified_knn._runtime.arguments import require_number
from verified_knn._runtime.arrays import Bools, Ints
from verified_knn.engine.internal import Metric, Searcher, Table
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.defenses.base import Defense, fit_copy, training_set
from verified_knn.robustness.defenses.conflicts import MAX_CONFLICTS, conflict_graph
from verified_knn.robustness.defenses.independent_set import independent_set
from verified_knn.robustness.defenses.pruning import exact_r, warn_of_lost_classes
from verified_knn.robustness.norms import metric_of

UNSURE = -1
NEIGHBORS_IN_A_BATCH = 2_000_000


class ConfidentLabel(Defense):
    """Name a class only where it has at least ½ + `margin` of a large neighbourhood.

    The neighbourhood has k = min(n, ⌊3·log₂(n/δ)/Δ²⌋) rows, as in the authors' code.
    `predict_or_abstain` applies the rule. `predict` must name a class, so it gives the plurality
    of the same k rows, which is the confident label wherever there is one.

    Args:
        margin: Δ, the share beyond ½ that a class needs: above 0 and at most ½.
        failure_probability: δ, above 0 and at most ½. A smaller one makes k larger.
        norm: The distance between rows: "l2", "linf" or "l1".

    Attributes:
        n_neighbors_: k.
        votes_needed_: The votes out of k that make a class confident.
        defended_model_: k-NN on all the rows.
    """

    def __init__(
        self, margin: float = 0.45, *, failure_probability: float = 0.1, norm: str = "l2"
    ) -> None:
        self.margin = margin
        self.failure_probability = failure_probability
        self.norm = norm

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = training_set(X, y)
        k, votes_needed = neighborhood(len(table), self.margin, self.failure_probability)
        model = VerifiedKNNClassifier(k, metric=metric_of(self.norm).name).fit(table.given, labels)
        self.n_neighbors_, self.votes_needed_ = k, votes_needed
        return self._finish_fit(model, X, labels)

    def predict_or_abstain(self, X: ArrayLike) -> list[Any]:
        """Return the confident class of each row of `X`, or None where there is none."""
        queries = self._queries(X)
        votes = self.defended_model_.decide(queries).votes
        classes = self.classes_.tolist()
        return [
            None if c == UNSURE else classes[c]
            for c in confident_winners(votes, self.votes_needed_)
        ]


class RobustNN(Defense):
    """Train on a large r-separated subset that holds all the trusted rows.

    A row is trusted when its own label is the confident label (see `ConfidentLabel`) of every
    row closer than 2r, itself included. Rows that conflict with a trusted row go, and the rest
    are pruned. The result is always r-separated. With no trusted row this is adversarial pruning.

    Args:
        estimator: The classifier to train. By default Euclidean 1-NN.
        r: Half the gap between classes.
        norm: The distance between rows: "l2", "linf" or "l1".
        margin: As for `ConfidentLabel`.
        failure_probability: As for `ConfidentLabel`.
        max_conflicts: As for `prune`; it counts only the conflicts left to prune.

    Attributes:
        trusted_: The trusted training rows.
        kept_: The training rows that stayed, the trusted ones among them.
        gap_: At most this many more could have stayed. Always 0 for two classes.
        defended_model_: The fitted copy of `estimator`; a constant model if one class is left.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        r: float = 0.05,
        norm: str = "l2",
        margin: float = 0.45,
        failure_probability: float = 0.1,
        max_conflicts: int = MAX_CONFLICTS,
    ) -> None:
        self.estimator = estimator
        self.r = r
        self.norm = norm
        self.margin = margin
        self.failure_probability = failure_probability
        self.max_conflicts = max_conflicts

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        r = exact_r(self.r)
        table, labels = training_set(X, y, estimator=self.estimator)
        classes, codes = np.unique(labels, return_inverse=True)
        metric = metric_of(self.norm)

        k, votes_needed = neighborhood(len(table), self.margin, self.failure_probability)
        confident = confident_codes(table, metric, codes, k, votes_needed)
        trusted = confident == codes
        for code in np.unique(codes[trusted]):
            trusted &= ~near_any(table, metric, trusted & (codes == code), confident != code, 2 * r)

        undecided = ~trusted
        for code in np.unique(codes[trusted]):
            trusted_in_class = trusted & (codes == code)
            undecided &= ~near_any(
                table, metric, undecided & (codes != code), trusted_in_class, 2 * r
            )

        kept, rest, gap = trusted.copy(), np.flatnonzero(undecided), 0
        if len(rest):
            graph = conflict_graph(table[rest], metric, codes[rest], 2 * r, self.max_conflicts)
            chosen, _, upper_bound = independent_set(graph, codes[rest])
            kept[rest[chosen]] = True
            gap = upper_bound - len(chosen)

        warn_of_lost_classes(classes, codes[kept], r)
        model = fit_copy(self.estimator, table.given[kept], labels[kept])
        self.trusted_, self.kept_, self.gap_ = np.flatnonzero(trusted), np.flatnonzero(kept), gap
        return self._finish_fit(model, X, labels)


def neighborhood(n_rows: int, margin: float, failure_probability: float) -> tuple[int, int]:
    """Return k, the number of rows that vote, and the votes that make a class confident."""
    margin = require_number("margin", margin, 0.5, zero=False)
    risk = require_number("failure_probability", failure_probability, 0.5, zero=False)
    k = int(min(n_rows, 3 * math.log2(n_rows / risk) / margin / margin))
    # The margin as written: 19 of 20 is exactly 0.45 from ½, which counts, but not in doubles.
    return k, math.ceil(k * (Fraction(1, 2) + Fraction(repr(margin))))


def confident_winners(votes: NDArray[Any], needed: int) -> Ints:
    return np.where(votes.max(axis=1) >= needed, votes.argmax(axis=1), UNSURE)


def confident_codes(table: Table, metric: Metric, codes: Ints, k: int, votes_needed: int) -> Ints:
    """Return each row's confident class code, or `UNSURE`. It votes with its k - 1 nearest."""
    n_rows, n_classes = len(codes), codes.max() + 1
    searcher, found = Searcher(table, metric), []
    for batch in np.array_split(np.arange(n_rows), math.ceil(n_rows * k / NEIGHBORS_IN_A_BATCH)):
        voters = searcher.nearest(table[batch], k).rows
        # Only k earlier copies of a row can crowd it out of its own neighbourhood.
        crowded_out = (voters != batch[:, None]).all(axis=1)
        voters[crowded_out, -1] = batch[crowded_out]
        votes = np.zeros((len(batch), n_classes), dtype=np.intp)
        np.add.at(votes, (np.arange(len(batch))[:, None], codes[voters]), 1)
        found.append(confident_winners(votes, votes_needed))
    return np.concatenate(found)


def near_any(
    table: Table, metric: Metric, asked: Bools, targets: Bools, gap: float | Fraction
) -> Bools:
    """Return a mask of the `asked` rows that are closer than `gap` to one of the `targets`."""
    near = np.zeros_like(asked)
    if asked.any() and targets.any():
        among = Searcher(table[targets], metric)
        distances = among.nearest(table[asked], 1).distances
        near[asked] = distances[:, 0] < float(gap)
        # Distances are rounded, so the engine decides those that come close to the gap.
        borderline = np.flatnonzero(asked)[np.isclose(distances[:, 0], float(gap), atol=1e-300)]
        if len(borderline):
            near[borderline] = among.count_within(table[borderline], gap, inclusive=False) > 0
    return near
