"""The public calls: check the arguments, spread the queries over workers, gather the brackets."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.ensemble import RandomForestClassifier

from verified_knn.engine.columns import column_names
from verified_knn.robustness.models import (
    TIED,
    Codes,
    answers,
    as_queries,
    fitted_columns,
    labels_of,
)
from verified_knn.robustness.norms import Floats, Norm, check_bounds, check_norm
from verified_knn.robustness.radius.bracket import Bracket
from verified_knn.robustness.radius.methods import Method, choose_method
from verified_knn.robustness.radius.multipliers import write_certificate
from verified_knn.robustness.radius.result import Radii
from verified_knn.spec.certificates.data import TrainingData

_BATCHES_PER_WORKER = 4  # some queries take far longer than others


class _Queries(NamedTuple):
    points: Floats
    answers: Codes
    low: Floats
    high: Floats

    def brackets(self, model: Any, norm: Norm) -> list[Bracket]:
        brackets = []
        for x, answer, low, high in zip(*self, strict=True):
            brackets.append(Bracket(model, x, int(answer), norm, (low, high)))
            if answer == TIED:
                brackets[-1].upper, brackets[-1].example = 0.0, x
        return brackets


def robustness_radius(
    model: Any,
    Q: Any,
    norm: str = "l2",
    time_limit: float | None = 2.0,
    *,
    bounds: Any = None,
    X_train: Any = None,
    certify: bool = False,
    n_jobs: int | None = None,
) -> Radii:
    """Bracket the distance from each query to the nearest point with another answer.

    A tied vote counts as another answer, so a query whose own vote is tied has radius 0.

    Args:
        model: A fitted `VerifiedKNNClassifier`, or scikit-learn's `KNeighborsClassifier`,
            `DecisionTreeClassifier` or `RandomForestClassifier`, or a defense that wraps one.
        Q: The queries, shape (m, d).
        norm: How a perturbation is measured: "l2", "linf" or "l1". The metric may differ.
        time_limit: Seconds of work for each query, or None for no limit. The bracket is sound
            whenever the work stops.
        bounds: `(low, high)`, the values that features may take. Each side is None, a number, one
            number a feature, or one for each cell of `Q`. Equal sides hold a feature still.
        X_train: A forest's training rows, from which its attack starts. Without them it starts
            from points in random leaves. Other models do not use it.
        certify: Also write certificates. Only for a Euclidean 1-NN `VerifiedKNNClassifier`.
        n_jobs: Workers, as in joblib, whose current backend runs them.

    Examples:
        >>> from verified_knn import VerifiedKNNClassifier
        >>> model = VerifiedKNNClassifier(1).fit([[0, 0], [2, 2]], ["low", "high"])
        >>> radii = robustness_radius(model, [[0, 1]], norm="linf")
        >>> radii.lower.round(6).tolist(), radii.exact.tolist(), radii.example_labels
        ([0.5], [True], ['high'])
    """
    measure, seconds = check_norm(norm), _check_time_limit(time_limit)
    method, queries = _prepare(model, Q, bounds, X_train)
    if certify and not method.can_certify:
        raise ValueError(
            "certify=True needs a VerifiedKNNClassifier with n_neighbors=1 and the Euclidean "
            f"metric, but the model is {method.model!r}."
        )
    workers = effective_n_jobs(n_jobs)
    count = 1 if workers == 1 else min(len(queries.points), workers * _BATCHES_PER_WORKER)
    batches = zip(*(np.array_split(field, max(count, 1)) for field in queries), strict=True)
    tasks = [
        delayed(_narrow)(method, _Queries(*batch), measure, seconds, certify) for batch in batches
    ]
    brackets = [bracket for batch in Parallel(n_jobs, max_nbytes=None)(tasks) for bracket in batch]

    certificates = None
    if certify:
        index, labels = method.model.index_, method.model.classes_[method.model.label_codes_]
        data = TrainingData.from_arrays(index.data, labels, index.decimals)
        certificates = [write_certificate(bracket, data, index.decimals) for bracket in brackets]
    return Radii(
        lower=np.array([bracket.lower for bracket in brackets], float),
        upper=np.array([bracket.upper for bracket in brackets], float),
        exact=np.array([bracket.is_closed for bracket in brackets], bool),
        examples=_examples(brackets, queries.points.shape),
        labels=labels_of(method.model, queries.answers),
        example_labels=labels_of(method.model, np.array([b.example_answer for b in brackets])),
        norm=measure,
        method=method.name,
        certificates=certificates,
    )


def approximate_region_examples(
    model: Any,
    Q: Any,
    norm: str = "l2",
    *,
    X_train: Any = None,
    n_regions: int | None = None,
    bounds: Any = None,
) -> Floats:
    """The examples of the approximate region attack on Euclidean k-NN or a random forest.

    It projects each query onto the regions of the `n_regions` nearest training rows that the
    model answers otherwise: by default 50 for k-NN and 100 for a forest, which needs `X_train`.
    Every example is confirmed by the model. A row is NaN where none was found.
    """
    measure = check_norm(norm)
    method, queries = _prepare(model, Q, bounds, X_train)
    if not method.default_regions:
        raise ValueError(
            "The approximate region attack is for Euclidean k-NN with uniform weights and for "
            f"random forests, but the model is {method.model!r}. Use robustness_radius."
        )
    if X_train is None and isinstance(method.model, RandomForestClassifier):
        raise ValueError("A forest does not keep its training rows: pass them as X_train.")
    count = method.default_regions if n_regions is None else n_regions
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"n_regions must be a whole number, 1 or more, but is {count!r}.")
    brackets = queries.brackets(method.model, measure)
    for bracket in brackets:
        if bracket.answer != TIED:
            method.attack_regions(bracket, int(count))
    return _examples(brackets, queries.points.shape)


def _check_time_limit(time_limit: object) -> float:
    if time_limit is None:
        return math.inf
    if not isinstance(time_limit, Real) or not float(time_limit) >= 0:
        raise ValueError(f"time_limit must be seconds, 0 or more, or None, but is {time_limit!r}.")
    return float(time_limit)


def _prepare(model: Any, Q: Any, bounds: Any, X_train: Any) -> tuple[Method, _Queries]:
    method = choose_method(model, X_train)
    points = as_queries(model, Q)
    low, high = check_bounds(bounds, points, column_names(Q) or fitted_columns(model))
    return method, _Queries(points, answers(method.model, points), low, high)


def _narrow(
    method: Method, queries: _Queries, norm: Norm, seconds: float, certify: bool
) -> list[Bracket]:
    brackets = queries.brackets(method.model, norm)
    untied = [bracket for bracket in brackets if bracket.answer != TIED]
    # Overflow and 0 / 0 only spoil a guess, and no guess is taken on trust.
    with np.errstate(all="ignore"):
        method.begin(untied)
        for bracket in untied:
            bracket.allow(seconds)
            method.narrow(bracket, certify)
    for bracket in brackets:
        bracket.model = None  # or each worker would send back a copy
    return brackets


def _examples(brackets: list[Bracket], shape: tuple[int, ...]) -> Floats:
    examples = np.full(shape, np.nan)
    for row, bracket in enumerate(brackets):
        if bracket.example is not None:
            examples[row] = bracket.example
    return examples
