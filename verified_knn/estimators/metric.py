"""An estimator's `metric`, `p` and `metric_params`, resolved to one metric and its parameters."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import VALID_METRICS

from verified_knn._runtime.arguments import brief
from verified_knn.engine.internal import METRIC_OF_NAME, METRIC_OF_P, METRICS

MetricArgument: TypeAlias = str | Callable[..., float] | DistanceMetric

PRECOMPUTED = "precomputed"
_NAMES = sorted({*METRIC_OF_NAME}.union(*VALID_METRICS.values()))


class EffectiveMetric(NamedTuple):
    """A metric under its one name, with the parameters that it reads."""

    metric: Any  # a name, a function or a `DistanceMetric`
    params: dict[str, Any]

    @property
    def is_exact(self) -> bool:
        """Whether the engine computes it. If not, its distances are given or are scikit-learn's."""
        return isinstance(self.metric, str) and self.metric in METRICS and not self.params

    @property
    def takes_sparse(self) -> bool:
        """Whether the training rows may be sparse."""
        return self.is_exact or self.metric == PRECOMPUTED or not isinstance(self.metric, str)

    def __str__(self) -> str:
        """Return the argument that chose it, for a message."""
        if not isinstance(self.metric, str):
            return f"metric={getattr(self.metric, '__name__', type(self.metric).__name__)}"
        if self.metric == "minkowski" and self.params.get("w") is None:
            return f"metric='minkowski' with p={brief(self.params['p'])}"
        has_params = any(value is not None for value in self.params.values())
        return f"metric={self.metric!r}{' with metric_params' if has_params else ''}"


def effective_metric(metric: Any, p: Any, metric_params: Any) -> EffectiveMetric:
    """Check the three arguments, and resolve them to the engine's metric wherever it has one."""
    if not isinstance(metric_params, dict | None):
        raise ValueError(f"metric_params must be a dict or None, but is {brief(metric_params)}.")
    params = {
        name: value.copy() if isinstance(value, np.ndarray | list) else value
        for name, value in (metric_params or {}).items()
    }
    if isinstance(metric, DistanceMetric):
        return EffectiveMetric(name_of_object(metric) or metric, {})
    if callable(metric):
        return EffectiveMetric(metric, params)
    if not isinstance(metric, str) or metric not in _NAMES:
        raise ValueError(
            f"metric={brief(metric)} is not offered. Use a function of two rows, or one of "
            f"{', '.join(map(repr, _NAMES))}."
        )
    if metric == "minkowski":
        return _minkowski({"p": p} | params)
    if metric == "p":  # under this name scikit-learn does not read the argument p
        return _minkowski({"p": 2} | params)
    if metric == "pyfunc":
        if not callable(params.get("func")):
            raise ValueError("metric='pyfunc' needs a function, as metric_params={'func': ...}.")
        return EffectiveMetric(params.pop("func"), params)
    if metric == PRECOMPUTED:
        return EffectiveMetric(PRECOMPUTED, {})
    metric = "chebyshev" if metric == "infinity" else metric
    return EffectiveMetric(
        METRIC_OF_NAME[metric].name if metric in METRIC_OF_NAME else metric, params
    )


def _minkowski(params: dict[str, Any]) -> EffectiveMetric:
    p, w = params.pop("p"), params.pop("w", None)
    if not (isinstance(p, Real) and float(p) > 0):
        raise ValueError(f"p={brief(p)} is not offered. Use a number above 0.")
    if w is None and float(p) in METRIC_OF_P:
        return EffectiveMetric(METRIC_OF_P[float(p)].name, params)
    return EffectiveMetric("minkowski", params | {"p": p, "w": w})


def is_signed(metric: object) -> bool:
    """Return whether this names a metric of the engine whose distances may be negative."""
    return isinstance(metric, str) and metric in METRICS and METRICS[metric].is_signed


def warn_about_p(metric: EffectiveMetric, p: Any, metric_params: dict[str, Any] | None) -> None:
    """Warn, as scikit-learn does, of a power below 1, and if `metric_params` overrides p."""
    if metric.metric == "minkowski" and metric.params["p"] < 1:
        warnings.warn(
            "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. Continuing the "
            "execution with `algorithm='brute'`.",
            stacklevel=4,
        )
    if p is not None and "p" in (metric_params or {}):
        warnings.warn(
            f"Parameter p is found in metric_params, so the argument p={brief(p)} is ignored. "
            "Pass p=None to say so.",
            SyntaxWarning,
            stacklevel=4,
        )


def name_of_object(metric: object) -> str | None:
    """Return the engine's name for a `DistanceMetric` of scikit-learn's, or None if it has none."""
    names = {
        type(DistanceMetric.get_metric(name, dtype)): name
        for name in METRICS
        if name in VALID_METRICS["ball_tree"]
        for dtype in (np.float64, np.float32)
    }
    return names.get(type(metric))
