"""Two guarantees that cost about as much as a prediction. Coq: Margin.v, Poisoning.v."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine import KNNIndex
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.models import TIED, checked_queries, unwrap
from verified_knn.robustness.norms import EPS, NORM_OF, Floats, check_norm, stretch


def margin_bound(model: Any, Q: Any, norm: str | None = None) -> Floats:
    """For each query, a distance such that every smaller perturbation keeps the vote.

    Let m = K // 2 + 1, a the distance to the m-th nearest row of the winning class, and b that to
    the (K - m + 1)-th nearest row of the other classes. The bound is (b - a) / 2, rounded down.
    It holds for every valid choice among tied rows. It is 0 where no class has a majority, and
    infinite where the other classes have too few rows to deny one.

    Args:
        model: A fitted `VerifiedKNNClassifier` with uniform weights.
        Q: The queries, shape (m, d).
        norm: "l2", "linf" or "l1", to measure perturbations otherwise than by the model's metric.

    Examples:
        >>> model = VerifiedKNNClassifier(1).fit([[0], [10]], ["near", "far"])
        >>> margin_bound(model, [[1], [5]]).round(9).tolist()
        [4.0, 0.0]
    """
    given, model = model, _require_plain_vote(model, "margin_bound")
    queries = checked_queries(given, Q)
    index, K = model.index_, model.n_neighbors
    metric = NORM_OF[index.metric]
    factor = stretch(metric if norm is None else check_norm(norm), metric, index.shape[1])
    decisions = model.decide(Q if model is given else queries)
    majority = K // 2 + 1

    friendly = model.label_codes_[decisions.neighbors] == decisions.codes[:, None]
    has_majority = friendly.sum(axis=1) >= majority
    place = (friendly.cumsum(axis=1) >= majority).argmax(axis=1)
    a = decisions.distances[np.arange(len(place)), place]

    bounds = np.zeros(len(place))
    for code in np.unique(decisions.codes[has_majority]):
        chosen = has_majority & (decisions.codes == code)
        enemies = index.data[model.label_codes_ != code]
        if len(enemies) < K - majority + 1:
            bounds[chosen] = np.inf
            continue
        others = KNNIndex(enemies, index.metric, index.n_jobs, decimals=index.decimals)
        b = others.query(queries[chosen], K - majority + 1)[0][:, -1]
        # The engine rounds distances up, so a is safe as it is, and b has to come down.
        b = np.nextafter(b, 0) * (1 - 4 * EPS)
        half_gap = np.maximum(b - a[chosen] * (1 + EPS), 0) / (2 * factor)
        bounds[chosen] = np.nextafter(half_gap * (1 - 2 * EPS), 0)
    return bounds


def poisoning_bound(model: Any, Q: Any) -> NDArray[np.int64]:
    """For each query, how many training rows may be added or removed without changing its vote.

    That is the largest t such that the winner leads by more than 2t votes and K rows remain.
    The other rows must keep their order. Changing a row counts as two: one removed, one added.
    A tied vote gets -1.

    Args:
        model: A fitted `VerifiedKNNClassifier` with uniform weights.
        Q: The queries, shape (m, d).

    Examples:
        >>> model = VerifiedKNNClassifier(3).fit([[0], [1], [2], [8], [9]], list("aaabb"))
        >>> poisoning_bound(model, [[0], [9]]).tolist()
        [1, 0]
    """
    given, model = model, _require_plain_vote(model, "poisoning_bound")
    decisions = model.decide(Q if model is given or Q is None else checked_queries(given, Q))
    # A column of zeros stands for a class that only the added rows have.
    votes = np.sort(np.pad(decisions.votes, ((0, 0), (0, 1))), axis=1).astype(np.int64)
    lead = votes[:, -1] - votes[:, -2]
    spare_rows = model.index_.shape[0] - model.n_neighbors
    return np.where(decisions.codes == TIED, -1, np.minimum((lead - 1) // 2, spare_rows))


def _require_plain_vote(model: Any, function: str) -> Any:
    model = unwrap(model)
    if not isinstance(model, VerifiedKNNClassifier):
        raise TypeError(
            f"{function} takes a VerifiedKNNClassifier, not {type(model).__name__}: the theorem "
            "needs exact neighbours."
        )
    if model.weights == "distance" and model.n_neighbors > 1:
        raise ValueError(
            f"{function} counts votes, so it does not hold for weights='distance'. "
            "Fit with weights='uniform', or use robustness_radius."
        )
    return model
