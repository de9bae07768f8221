"""The public calls: check the arguments, spread the queries over workers, gather the brackets."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from verified_knn.engine.internal import (
    QUERIES,
    Floats,
    Ints,
    require_number,
    require_whole,
)
from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.norms import Norm, check_bounds, check_norm
from verified_knn.robustness.parallel import as_finished
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.knn.multipliers import write_certificate
from verified_knn.robustness.radius.methods import Method, choose_method
from verified_knn.robustness.radius.result import Radii

_BATCHES_PER_WORKER = 4  # some queries take far longer than others


class _Queries(NamedTuple):
    points: Floats
    answers: Ints
    low: Floats
    high: Floats

    def brackets(self, adapter: Adapter, norm: Norm) -> list[QueryBracket]:
        brackets = []
        for x, answer, low, high in zip(*self, strict=True):
            brackets.append(QueryBracket(adapter, x, int(answer), norm, (low, high)))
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
    """QueryBracket the distance from each query to the nearest point with another answer.

    A tied vote counts as another answer, so a query whose own vote is tied has radius 0.

    Args:
        model: A fitted `VerifiedKNNClassifier`, or scikit-learn's `KNeighborsClassifier`,
            `DecisionTreeClassifier` or `RandomForestClassifier`, or a defense that wraps one.
        Q: The queries, shape (m, d).
        norm: How a perturbation is measured: "l2", "linf" or "l1". The metric may differ.
        time_limit: Seconds of work for each query, or None for no limit. The bracket is sound
            whenever the work stops.
        bounds: `(low, high)`, the values that features may take. Each side is None, a number, a
            number for each feature, or one for each cell of `Q`. Equal sides hold a feature still.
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
    measure, seconds = check_norm(norm), math.inf
    if time_limit not in (None, math.inf):
        seconds = require_number("time_limit", time_limit)
    method, queries = _prepare(model, Q, bounds, X_train)
    if certify and not method.can_certify:
        raise ValueError(
            "certify=True needs a VerifiedKNNClassifier with n_neighbors=1 and the Euclidean "
            f"metric, but the model is {method.adapter.model!r}."
        )
    workers = effective_n_jobs(n_jobs)
    count = 1 if workers == 1 else min(len(queries.points), workers * _BATCHES_PER_WORKER)
    batches = zip(*(np.array_split(field, max(count, 1)) for field in queries), strict=True)
    job = partial(_narrow, method, measure, seconds, certify)
    finished = dict(as_finished(job, (_Queries(*batch) for batch in batches), n_jobs))
    brackets = [bracket for position in sorted(finished) for bracket in finished[position]]

    certificates = None
    if certify:
        exact = method.adapter.exact_vote()
        data = certifier_of(exact).data
        certificates = [write_certificate(each, data, exact.index_.decimals) for each in brackets]
    return Radii(
        lower=np.array([bracket.lower for bracket in brackets], float),
        upper=np.array([bracket.upper for bracket in brackets], float),
        exact=np.array([bracket.is_closed for bracket in brackets], bool),
        examples=_examples(brackets, queries.points.shape),
        labels=method.adapter.labels_of(queries.answers),
        example_labels=method.adapter.labels_of(np.array([b.example_answer for b in brackets])),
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
            f"random forests, but the model is {method.adapter.model!r}. Use robustness_radius."
        )
    if X_train is None and method.adapter.is_forest:
        raise ValueError("A forest does not keep its training rows: pass them as X_train.")
    count = (
        method.default_regions if n_regions is None else require_whole("n_regions", n_regions, 1)
    )
    brackets = queries.brackets(method.adapter, measure)
    for bracket in brackets:
        if bracket.answer != TIED:
            method.attack_regions(bracket, count)
    return _examples(brackets, queries.points.shape)


def _prepare(model: Any, Q: Any, bounds: Any, X_train: Any) -> tuple[Method, _Queries]:
    adapter = adapt(model)
    method, table = choose_method(adapter, X_train), adapter.read(Q)
    points = table.doubles(QUERIES)
    low, high = check_bounds(bounds, points, table.columns or adapter.columns)
    return method, _Queries(points, method.adapter.answers(points), low, high)


def _narrow(
    method: Method, norm: Norm, seconds: float, certify: bool, queries: _Queries
) -> list[QueryBracket]:
    brackets = queries.brackets(method.adapter, norm)
    untied = [bracket for bracket in brackets if bracket.answer != TIED]
    # Overflow and 0 / 0 only spoil a guess, and no guess is taken on trust.
    with np.errstate(all="ignore"):
        method.begin(untied)
        for bracket in untied:
            bracket.allow(seconds)
            method.narrow(bracket, certify)
    return brackets


def _examples(brackets: list[QueryBracket], shape: tuple[int, ...]) -> Floats:
    examples = np.full(shape, np.nan)
    for row, bracket in enumerate(brackets):
        if bracket.example is not None:
            examples[row] = bracket.example
    return examples
