"""ConfidentLabel and RobustNN (Wang, Jha and Chaudhuri, 2018)."""

import math
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from verified_knn.engine import KNNIndex
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.defenses.base import Defense, fit_copy
from verified_knn.robustness.defenses.checks import check_number, training_set
from verified_knn.robustness.defenses.conflicts import MAX_CONFLICTS, conflict_graph, index_of
from verified_knn.robustness.defenses.matching import Mask, Rows
from verified_knn.robustness.defenses.pruning import exact_r, separate, warn_of_lost_classes
from verified_knn.robustness.models import reads_decimals
from verified_knn.robustness.norms import METRIC, check_norm

UNSURE = -1
NEIGHBORS_IN_A_BATCH = 2_000_000


class ConfidentLabel(Defense):
    """Name a class only where it has at least ½ + `margin` of a large neighbourhood.

    The neighbourhood has k = min(n, ⌊3·log₂(n/δ)/Δ²⌋) rows, as in the authors' code.
    `predict_or_abstain` applies the rule. `predict` must name a class, so it gives the plurality
    of the same k rows, which is the confident label wherever there is one.

    Args:
        margin: Δ, above 0 and at most ½.
        failure_probability: δ, above 0 and at most ½.
        norm: "l2", "linf" or "l1".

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
        points, labels = training_set(X, y)
        k, votes_needed = neighborhood(len(points), self.margin, self.failure_probability)
        model = VerifiedKNNClassifier(k, metric=METRIC[check_norm(self.norm)]).fit(points, labels)
        self.n_neighbors_, self.votes_needed_ = k, votes_needed
        return self._adopt(model, X, labels)

    def predict_or_abstain(self, X: ArrayLike) -> list[Any]:
        """The confident class of each query, or None."""
        queries = self._queries(X)
        votes = self.defended_model_.decide(queries).votes
        classes = self.classes_.tolist()
        return [None if c == UNSURE else classes[c] for c in winners(votes, self.votes_needed_)]


class RobustNN(Defense):
    """Train on a largest r-separated subset that holds all the trusted rows.

    A row is trusted when its own label is the confident label (see `ConfidentLabel`) of every
    row closer than 2r, itself included. Rows that conflict with a trusted row go, and the rest
    are pruned. The result is always r-separated. With no trusted row this is adversarial pruning.

    Args:
        estimator: The classifier to train. By default Euclidean 1-NN.
        r: Half the gap between classes.
        norm: "l2", "linf" or "l1".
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
        points, labels = training_set(X, y, reads_decimals(self))
        classes, codes = np.unique(labels, return_inverse=True)
        index = KNNIndex(points, METRIC[check_norm(self.norm)])

        k, votes_needed = neighborhood(len(points), self.margin, self.failure_probability)
        confident = confident_codes(index, codes, k, votes_needed)
        trusted = confident == codes
        for code in np.unique(codes[trusted]):
            trusted &= ~near_any(index, trusted & (codes == code), confident != code, 2 * r)

        undecided = ~trusted
        for code in np.unique(codes[trusted]):
            guards = trusted & (codes == code)
            undecided &= ~near_any(index, undecided & (codes != code), guards, 2 * r)

        kept, rest, gap = trusted.copy(), np.flatnonzero(undecided), 0
        if len(rest):
            graph = conflict_graph(index_of(index, rest), codes[rest], 2 * r, self.max_conflicts)
            chosen, _, upper_bound = separate(graph, codes[rest])
            kept[rest[chosen]] = True
            gap = upper_bound - len(chosen)

        warn_of_lost_classes(classes, codes[kept], r)
        model = fit_copy(self.estimator, points[kept], labels[kept])
        self.trusted_, self.kept_, self.gap_ = np.flatnonzero(trusted), np.flatnonzero(kept), gap
        return self._adopt(model, X, labels)


def neighborhood(n_rows: int, margin: float, failure_probability: float) -> tuple[int, int]:
    """How many rows vote, and how many of their votes make a class confident."""
    margin = check_number("margin", margin, 0.5, zero=False)
    risk = check_number("failure_probability", failure_probability, 0.5, zero=False)
    k = int(min(n_rows, 3 * math.log2(n_rows / risk) / margin / margin))
    # The margin as written: 19 of 20 is exactly 0.45 from ½, which counts, but not in doubles.
    return k, math.ceil(k * (Fraction(1, 2) + Fraction(repr(margin))))


def winners(votes: NDArray[Any], needed: int) -> Rows:
    return np.where(votes.max(axis=1) >= needed, votes.argmax(axis=1), UNSURE)


def confident_codes(index: KNNIndex, codes: Rows, k: int, votes_needed: int) -> Rows:
    """The confident label of each training row, from itself and its k - 1 nearest."""
    n_rows, n_classes = len(codes), codes.max() + 1
    found = []
    for batch in np.array_split(np.arange(n_rows), math.ceil(n_rows * k / NEIGHBORS_IN_A_BATCH)):
        _, voters = index.query(index.data[batch], k)
        # Only k earlier copies of a row can crowd it out of its own neighbourhood.
        crowded_out = (voters != batch[:, None]).all(axis=1)
        voters[crowded_out, -1] = batch[crowded_out]
        votes = np.zeros((len(batch), n_classes), dtype=np.intp)
        np.add.at(votes, (np.arange(len(batch))[:, None], codes[voters]), 1)
        found.append(winners(votes, votes_needed))
    return np.concatenate(found)


def near_any(index: KNNIndex, asked: Mask, targets: Mask, gap: float | Fraction) -> Mask:
    """Mark the `asked` rows that are closer than `gap` to one of the `targets`."""
    near = np.zeros_like(asked)
    if asked.any() and targets.any():
        among = index_of(index, np.flatnonzero(targets))
        distances, _ = among.query(index.data[asked], 1)
        near[asked] = distances[:, 0] < float(gap)
        # Distances are rounded, so the engine decides those that come close to the gap.
        level = np.flatnonzero(asked)[np.isclose(distances[:, 0], float(gap), atol=1e-300)]
        if len(level):
            near[level] = among.count_within(index.data[level], gap, inclusive=False) > 0
    return near
