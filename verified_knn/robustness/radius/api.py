"""The public calls: check the arguments, spread the queries over workers, gather the brackets."""

import math
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from joblib import effective_n_jobs

from verified_knn._runtime.arguments import require_number, require_whole
from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.engine.internal import QUERIES, TRAINING, as_written
from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.adapters.pipeline import ScaledAdapter
from verified_knn.robustness.norms import Norm, check_norm
from verified_knn.robustness.parallel import as_finished
from verified_knn.robustness.radius.bracket import QueryBracket, StopRule
from verified_knn.robustness.radius.conversions import DecimalGrid, RawUnits
from verified_knn.robustness.radius.euclidean.search import EuclideanSearch
from verified_knn.robustness.radius.general.search import GeneralSearch
from verified_knn.robustness.radius.limits import check_limits
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.neighbors import Neighbors
from verified_knn.robustness.radius.result import Radii
from verified_knn.robustness.radius.steps import move_onto_steps
from verified_knn.robustness.radius.trees.forest import ForestSearch
from verified_knn.robustness.radius.trees.nodes import TreeSearch
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.radius import is_exact

_BATCHES_PER_WORKER = 4  # some queries take far longer than others
_SHARE_FOR_STEPS = 0.2  # of the time limit


class _Queries(NamedTuple):
    points: Floats
    answers: Ints
    low: Floats
    high: Floats
    scale: Floats
    steps: Floats

    def brackets(self, adapter: Adapter, norm: Norm) -> list[QueryBracket]:
        """Start a bracket for each query. It is closed if the vote is tied or nothing can move."""
        brackets = []
        for x, answer, low, high, scale, _ in zip(*self, strict=True):
            brackets.append(QueryBracket(adapter, x, int(answer), norm, (low, high), scale))
            if answer == TIED:
                brackets[-1].upper, brackets[-1].example = 0.0, x
            elif (low == high).all():
                brackets[-1].raise_lower(math.inf)
        return brackets


def robustness_radius(
    model: Any,
    Q: Any,
    norm: str = "l2",
    time_limit: float | None = 2.0,
    *,
    bounds: Any = None,
    scale: Any = None,
    steps: Any = None,
    count_ties: bool = True,
    X_train: Any = None,
    certify: bool = False,
    stop_at: float | None = None,
    n_jobs: int | None = None,
) -> Radii:
    """Bracket the distance from each query to the nearest point with another answer.

    Args:
        model: A fitted `VerifiedKNNClassifier`, or scikit-learn's `KNeighborsClassifier`,
            `DecisionTreeClassifier` or `RandomForestClassifier`, or a defense that wraps one.
            Or a `Pipeline` that scales, fills in or encodes each column before one of these.
        Q: The queries, shape (m, d).
        norm: How a perturbation is measured: "l2", "linf" or "l1". The metric may differ.
        time_limit: Seconds of CPU time for each query, or None for no limit. Compiling does not
            count. The bracket is sound whenever the work stops.
        bounds: `(low, high)`, the values that features may take. Each side is None, a number, a
            number for each feature, or one for each cell of `Q`. Equal sides hold a feature still.
        scale: Each feature's unit of change: a perturbation is measured as `delta / scale`.
            A number, one for each feature, one for each cell of `Q`, or a mapping from the names
            of columns, as a side of `bounds` may be too. 0 holds a feature still.
        steps: In the same shapes, what each feature of an example moves by multiples of. 0 lets it
            move freely. `lower` covers the points between the steps too.
        count_ties: Whether a tied vote counts as another answer, so that a query whose own vote
            is tied has radius 0. If not, only a change in `predict` counts.
        X_train: A forest's training rows, from which its attack starts. Without them it starts
            from points in random leaves. Other models do not use it.
        certify: Also write certificates. The classifier, alone or in a pipeline or a defense, must
            be a `VerifiedKNNClassifier` with uniform weights.
        stop_at: A size. The work on a query stops once its bracket is on one side of it.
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
    target = StopRule() if stop_at is None else StopRule(*[require_number("stop_at", stop_at)] * 2)
    method, queries = _prepare(model, Q, bounds, X_train, scale, steps, count_ties)
    if certify:
        method.require_certificates()
    workers = effective_n_jobs(n_jobs)
    count = 1 if workers == 1 else min(len(queries.points), workers * _BATCHES_PER_WORKER)
    batches = zip(*(np.array_split(field, max(count, 1)) for field in queries), strict=True)
    job = partial(_narrow, method, measure, seconds, certify, target)
    finished = dict(as_finished(job, (_Queries(*batch) for batch in batches), n_jobs))
    brackets = [bracket for position in sorted(finished) for bracket in finished[position]]

    exact, certificates = np.array([bracket.is_closed for bracket in brackets], bool), None
    if certify:
        certificates = [method.certificate(bracket) for bracket in brackets]
        data = certifier_of(method.adapter.final.exact_vote()).data
        exact &= np.array([is_exact(Fields(each), data) for each in certificates], bool)
    radii = Radii(
        lower=np.array([bracket.lower for bracket in brackets], float),
        upper=np.array([bracket.upper for bracket in brackets], float),
        exact=exact,
        examples=_examples(brackets, queries.points.shape),
        labels=method.adapter.labels_of(queries.answers),
        example_labels=method.adapter.labels_of(np.array([b.example_answer for b in brackets])),
        norm=measure,
        method=method.name,
        certificates=certificates,
    )
    return method.deliver(radii, Q, queries.points)


def approximate_region_examples(
    model: Any,
    Q: Any,
    norm: str = "l2",
    *,
    X_train: Any = None,
    n_regions: int | None = None,
    bounds: Any = None,
) -> Floats:
    """Return the examples of the approximate region attack, or a row of NaN where it finds none.

    It projects each query onto the regions of the nearest training rows that the model answers
    otherwise. Every example is confirmed by the model.

    Args:
        model: Euclidean k-NN with uniform weights or a random forest, as for `robustness_radius`.
        Q: The queries, shape (m, d).
        norm: How a perturbation is measured: "l2", "linf" or "l1".
        X_train: The training rows, which a forest needs.
        n_regions: How many rows to try. By default 50 for k-NN and 100 for a forest.
        bounds: `(low, high)`, as for `robustness_radius`.
    """
    measure = check_norm(norm)
    method, queries = _prepare(model, Q, bounds, X_train)
    if not method.default_regions:
        raise ValueError(
            "The approximate region attack is for Euclidean k-NN with uniform weights and for "
            f"random forests, but the model is {method.adapter.model!r}. Use robustness_radius."
        )
    if X_train is None and method.adapter.final.is_forest:
        raise ValueError("A forest does not keep its training rows: pass them as X_train.")
    if n_regions is None:
        n_regions = method.default_regions
    count = require_whole("n_regions", n_regions, 1)
    brackets = queries.brackets(method.adapter, measure)
    for bracket in brackets:
        if not bracket.is_closed:
            method.attack_regions(bracket, count)
    examples: Floats = method.adapter.with_cells_of(Q, _examples(brackets, queries.points.shape))
    return examples


def _prepare(
    model: Any,
    Q: Any,
    bounds: Any,
    X_train: Any,
    scale: Any = None,
    steps: Any = None,
    count_ties: bool = True,
) -> tuple[Method, _Queries]:
    adapter = adapt(model).in_raw_units()
    answering, rows = adapter.plain.for_radius(), None
    if not count_ties:
        answering = answering.by_predict()
    if X_train is not None and answering.final.is_forest:
        rows = adapter.points(X_train, TRAINING)
    method, table = _choose_method(answering, rows), adapter.read(Q)
    points = table.doubles(QUERIES)
    method.accept(Q, points)
    columns = table.columns or adapter.columns
    units, strides, low, high = check_limits(points, columns, method.adapter, bounds, scale, steps)
    if (is_frozen := units == 0).any():
        low, high = np.where(is_frozen, points, low), np.where(is_frozen, points, high)
        units = np.where(is_frozen, 1.0, units)
    if strides.any() and (view := method.adapter.in_units) is not None:
        if method.adapter.decimals is not None:
            _require_decimals(strides, method.adapter.decimals)
        strides = np.where(strides == 0, view.steps, strides)
    return method, _Queries(points, method.adapter.answers(points), low, high, units, strides)


def _choose_method(adapter: Adapter, X_train: Floats | None = None) -> Method:
    """Return the method that suits what an adapter offers. Only a forest uses `X_train`."""
    if adapter.final is not adapter:
        pipeline = cast(ScaledAdapter, adapter)
        rows = None if X_train is None else pipeline.transform(X_train)
        inner = _choose_method(pipeline.final, rows)
        return RawUnits(pipeline, inner, pipeline.unscaled(inner.rows))
    if (rule := adapter.neighbor_rule()) is None:
        return ForestSearch(adapter, X_train) if adapter.is_forest else TreeSearch(adapter)
    if (view := adapter.in_units) is not None:
        in_units = adapt(view.unit_model)
        inner = _choose_method(in_units if adapter.counts_ties else in_units.by_predict())
        return DecimalGrid(adapter, view, inner)
    has_polyhedral_regions = rule.metric == "l2" and not rule.weighted
    return (EuclideanSearch if has_polyhedral_regions else GeneralSearch)(adapter, Neighbors(rule))


def _require_decimals(steps: Floats, decimals: int) -> None:
    for step in np.unique(steps).tolist():
        if as_written(step) * 10**decimals % 1:
            raise ValueError(
                f"steps has {step}, but the model reads only numbers of {decimals} decimal places."
            )


def _narrow(
    method: Method, norm: Norm, seconds: float, certify: bool, target: StopRule, queries: _Queries
) -> list[QueryBracket]:
    brackets = queries.brackets(method.adapter, norm)
    still_open = [row for row, bracket in enumerate(brackets) if not bracket.is_closed]
    # Overflow and 0 / 0 only spoil a guess, and no guess is taken on trust.
    with np.errstate(all="ignore"):
        method.begin([brackets[row] for row in still_open])
        for row in still_open:
            bracket, steps = brackets[row], queries.steps[row]
            has_steps = steps.any()
            bracket.target = target.with_room(2 * bracket.size(steps)) if has_steps else target
            bracket.allow(seconds * (1 - _SHARE_FOR_STEPS * has_steps))
            method.narrow(bracket, certify)
            if has_steps:
                bracket.target = target
                bracket.allow(seconds * _SHARE_FOR_STEPS)
                move_onto_steps(bracket, steps, bracket.example, method.rows)
    return brackets


def _examples(brackets: list[QueryBracket], shape: tuple[int, ...]) -> Floats:
    examples = np.full(shape, np.nan)
    for row, bracket in enumerate(brackets):
        if bracket.example is not None:
            examples[row] = bracket.example
    return examples
