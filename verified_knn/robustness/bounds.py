"""Two guarantees that cost about as much as a prediction. Coq: Margin.v, Poisoning.v."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import Searcher
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.norms import EPS, check_norm, norm_of, stretch


def margin_bound(model: Any, Q: Any, norm: str | None = None) -> Floats:
    """Return, for each query, a distance such that every smaller perturbation keeps the vote.

    Let m = K // 2 + 1, a the distance to the m-th nearest row of the winning class, and b that to
    the (K - m + 1)-th nearest row of the other classes. The bound is (b - a) / 2, rounded down.
    It holds for every valid choice among tied rows. It is 0 where no class has a majority, and
    infinite where the other classes have too few rows to deny one.

    Args:
        model: A fitted `VerifiedKNNClassifier` with uniform weights, alone or at the end of a
            pipeline that `robustness_radius` takes. The bound is then in the units of Q, and the
            categories and the cells that are filled in stay as they are.
        Q: The queries, shape (m, d).
        norm: "l2", "linf" or "l1", to measure perturbations otherwise than by the model's metric.

    Examples:
        >>> from verified_knn import VerifiedKNNClassifier
        >>> model = VerifiedKNNClassifier(1).fit([[0], [10]], ["near", "far"])
        >>> margin_bound(model, [[1], [5]]).round(9).tolist()
        [4.0, 0.0]
    """
    adapter, model = _plain_vote(model, "margin_bound")
    queries, searcher, K = adapter.final_queries(Q), model.index_.searcher, model.n_neighbors
    metric = norm_of(searcher.metric.name)
    if metric is None:
        raise ValueError(
            f"margin_bound needs a metric that comes from a norm, not {searcher.metric.name!r}."
        )
    slopes, slack, reach = adapter.distortion(Q)
    factor = stretch(metric if norm is None else check_norm(norm), metric, slopes)
    decisions = model.decide(queries)
    majority, to_deny = margin_ranks(K)

    friendly = model.label_codes_[decisions.neighbors] == decisions.codes[:, None]
    has_majority = friendly.sum(axis=1) >= majority
    place = (friendly.cumsum(axis=1) >= majority).argmax(axis=1)
    a = decisions.distances[np.arange(len(place)), place]

    bounds, slack = np.zeros(len(place)), np.broadcast_to(slack, len(place))
    for code in np.unique(decisions.codes[has_majority]):
        chosen = has_majority & (decisions.codes == code)
        enemies = searcher.table[model.label_codes_ != code]
        if len(enemies) < to_deny:
            bounds[chosen] = np.inf
            continue
        others = Searcher(enemies, searcher.metric, n_jobs=searcher.n_jobs)
        b = others.nearest(queries[chosen], to_deny).distances[:, -1]
        # The engine rounds distances up, so a is safe as it is, and b has to come down.
        b = np.nextafter(b, 0) * (1 - 4 * EPS)
        gap = np.maximum(b - a[chosen] * (1 + EPS) - 2 * slack[chosen], 0)
        if factor == 0:  # every column is a category
            bounds[chosen] = np.where(gap > 0, np.inf, 0)
        else:
            bounds[chosen] = np.nextafter(gap / (2 * factor) * (1 - 2 * EPS), 0)
    return np.minimum(bounds, reach)


def margin_ranks(K: int, largest_rival: float = math.inf) -> tuple[int, int]:
    """Return how many of the K votes are sure to win, and how many other rows can deny them.

    Fewer than a majority win where no other class has the rows to match them.
    """
    majority = int(min(K // 2, largest_rival)) + 1
    return majority, K - majority + 1


def poisoning_bound(model: Any, Q: Any) -> NDArray[np.int64]:
    """Return how many training rows may be added or removed without changing each query's vote.

    That is the largest t such that the winner leads by more than 2t votes and K rows remain.
    The other rows must keep their order. Changing a row counts as two: one removed, one added.
    A tied vote gets -1.

    Args:
        model: A fitted `VerifiedKNNClassifier` with uniform weights, alone or at the end of a
            pipeline that `robustness_radius` takes. The earlier steps stay as they were fitted:
            the bound does not cover fitting a scaler again on the edited rows.
        Q: The queries, shape (m, d).

    Examples:
        >>> from verified_knn import VerifiedKNNClassifier
        >>> model = VerifiedKNNClassifier(3).fit([[0], [1], [2], [8], [9]], list("aaabb"))
        >>> poisoning_bound(model, [[0], [9]]).tolist()
        [1, 0]
    """
    adapter, model = _plain_vote(model, "poisoning_bound")
    decisions = model.decide(None if Q is None else adapter.final_queries(Q))
    # A column of zeros stands for a class that only the added rows have.
    votes = np.sort(np.pad(decisions.votes, ((0, 0), (0, 1))), axis=1).astype(np.int64)
    lead = votes[:, -1] - votes[:, -2]
    spare_rows = model.index_.shape[0] - model.n_neighbors
    return np.where(decisions.codes == TIED, -1, np.minimum((lead - 1) // 2, spare_rows))


def _plain_vote(model: Any, function: str) -> tuple[Adapter, Any]:
    """Return the adapter that reads the queries, and the classifier whose uniform vote answers."""
    adapter = adapt(model)
    try:
        adapter = adapter.in_raw_units()
    except TypeError as error:
        raise TypeError(f"{function} takes the pipelines that a radius takes. {error}") from None
    model = adapter.final.plain.exact_vote()
    if model is None:
        raise TypeError(
            f"{function} takes a VerifiedKNNClassifier, not {adapter.final.plain.name}: the "
            "theorem needs exact neighbours."
        )
    if model.weights == "distance" and model.n_neighbors > 1:
        raise ValueError(
            f"{function} counts votes, so it does not hold for weights='distance'. "
            "Fit with weights='uniform', or use robustness_radius."
        )
    return adapter, model
