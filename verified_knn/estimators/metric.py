"""From scikit-learn's ways of naming a metric to the engine's, or to a refusal."""

from typing import Any

import numpy as np
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import VALID_METRICS

from verified_knn.engine.internal import METRIC_OF_NAME, METRIC_OF_P, METRICS, brief

PRECOMPUTED = "precomputed"
_OTHERS = "For any other distance, compute the distances and pass them with metric='precomputed'."
_HAVERSINE = (
    "For haversine, the Euclidean distance between unit vectors has the same order: the recipe is "
    "under 'Places on a sphere' in docs/guides/other-distances.md."
)


def metric_name(metric: Any, p: Any, metric_params: Any) -> str:
    """The metric's name in `KNNIndex`, or "precomputed"."""
    if metric_params:
        raise ValueError(
            f"metric_params={brief(metric_params)} is not offered: the exact metrics take no "
            f"parameters. To weight the columns, scale them first. {_OTHERS}"
        )
    if not isinstance(metric, str):
        if name := name_of_object(metric):
            return name
    elif metric == PRECOMPUTED:
        return PRECOMPUTED
    elif metric in METRIC_OF_NAME:
        return METRIC_OF_NAME[metric].name
    elif metric == "minkowski":
        if p in tuple(METRIC_OF_P):
            return METRIC_OF_P[p].name
        offered = ", ".join(map(str, sorted(METRIC_OF_P)))
        raise ValueError(f"p={brief(p)} is not offered. Use {offered}. {_OTHERS}")
    offered = ", ".join(map(repr, ("minkowski", *METRIC_OF_NAME)))
    advice = f" {_HAVERSINE}" if isinstance(metric, str) and metric == "haversine" else ""
    raise ValueError(f"metric={brief(metric)} is not offered. Use {offered}. {_OTHERS}{advice}")


def name_of_object(metric: object) -> str | None:
    """Which of our metrics this is, if it is scikit-learn's `DistanceMetric` for one."""
    names = {
        type(DistanceMetric.get_metric(name, dtype)): name
        for name in METRICS
        if name in VALID_METRICS["ball_tree"]
        for dtype in (np.float64, np.float32)
    }
    return names.get(type(metric))
