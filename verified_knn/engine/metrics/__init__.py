"""The metrics. Each is one file that defines `METRIC`, and one line in the list below."""

from importlib import import_module

from verified_knn.engine.metrics.base import Metric

_FILES = [
    "euclidean",
    "manhattan",
    "chebyshev",
    "hamming",
    "cosine",
]
METRICS: dict[str, Metric] = {name: import_module(f"{__name__}.{name}").METRIC for name in _FILES}

# By scikit-learn's other names too, and by Minkowski's p.
METRIC_OF_NAME = {name: it for it in METRICS.values() for name in (it.name, *it.aliases)}
METRIC_OF_P = {it.p: it for it in METRICS.values() if it.p is not None}
