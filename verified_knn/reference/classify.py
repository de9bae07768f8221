"""The classifier. Coq: Classify.v."""

from collections.abc import Iterable

from verified_knn.reference.distance import DistMetric, Label
from verified_knn.reference.hypotheses import require_points, require_positive
from verified_knn.reference.kd_tree import build_kdtree
from verified_knn.reference.label_table import LabelTable, lookup_labels
from verified_knn.reference.plurality import plurality
from verified_knn.reference.search import knn_search


def classify(
    D: DistMetric,
    K: int,
    k: int,
    dataset: Iterable[Iterable[int]],
    labeltable: LabelTable,
    query: Iterable[int],
) -> Label | None:
    """The plurality label of the `K` points of `dataset` nearest to `query`, or `None` on a tie.

    Each point has `k` coordinates and a label in `labeltable`. `D` is as for `knn_search`.

    Coq: `classify`. Refuses whatever breaks a hypothesis of `classify_correct`, but trusts `D`.

    >>> from verified_knn import manhattan_dist
    >>> table = LabelTable.from_items([((0,), "a"), ((2,), "a"), ((7,), "b")])
    >>> [classify(manhattan_dist, K, 1, [(0,), (2,), (7,)], table, (6,)) for K in (1, 2, 3)]
    ['b', None, 'a']
    """
    points = require_points(dataset, "dataset", require_positive(k, "k"))
    if len(points) < require_positive(K, "K"):
        raise ValueError(
            f"K is {K}, but the dataset has {len(points)} points. The vote is proved correct "
            "only for K up to the size of the data (classify_correct). Lower K."
        )
    lookup_labels(labeltable, points)  # every point needs a label, not only the nearest

    neighbors = knn_search(D, K, k, build_kdtree(k, points), query)
    winner, _ = plurality(lookup_labels(labeltable, neighbors))
    return winner
