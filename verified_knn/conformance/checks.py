"""The checks, which are the theorems and four optional promises, and how a case is judged by them.

Each check puts a case to `ask`. It raises a `Violation` if the answer fails, and
`NotImplementedError` if the target does not return what the check is about.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from attrs import evolve, frozen

from verified_knn import spec
from verified_knn.conformance.adapter import Reply
from verified_knn.conformance.cases import Case
from verified_knn.conformance.rounding import UNBOUNDED, Rounding, rankings, rounding_of
from verified_knn.spec import Distances, Violation

Ask = Callable[[Case], Reply]

BATCH = 32  # the batch check repeats the queries up to this many
Cause = Literal["fault", "rounding", "range"]
"""Rounding cannot explain a failure; or it can; or a score may overflow or underflow."""

# The clauses of a call that gave no usable answer, and the check that reports each.
_NO_ANSWER = {"crash": "crash", "shape": "crash", "died": "crash", "hang": "hang"}


def neighbors(ask: Ask, case: Case, rounding: Rounding | None = None) -> None:
    """Check that the rows are a valid nearest set: `knn_search_build_kdtree_correct`."""
    for query, rows in enumerate(_given(ask(case).neighbors)):
        if not _is_nearest_set(rankings(case, query, rounding), case.K, rows):
            with _at(query):
                spec.check_nearest_set(case.distances[query], case.K, rows)


def vote(ask: Ask, case: Case, rounding: Rounding | None = None) -> None:
    """Check that the label is not outvoted, and that `None` means a tie: `classify_correct`."""
    for violation in _wrong_outcomes(ask(case), case, rounding):
        if violation.clause != "tied_vote":
            raise violation


def tied_vote(ask: Ask, case: Case, rounding: Rounding | None = None) -> None:
    """Check that no winner is named on a tied vote: the strictness of `IsPlurality`."""
    for violation in _wrong_outcomes(ask(case), case, rounding):
        if violation.clause == "tied_vote":
            raise violation


def _wrong_outcomes(reply: Reply, case: Case, rounding: Rounding | None) -> Iterator[Violation]:
    y = case.y.tolist()
    for query, label in enumerate(_given(reply.labels)):
        rows = reply.neighbors[query] if reply.neighbors else None
        try:
            with _at(query):
                _check_label(partial(rankings, case, query, rounding), y, case.K, rows, label)
        except Violation as violation:
            yield violation


def _check_label(
    ranked: Callable[[], Iterator[Distances]], y: list[int], K: int, rows: Any, label: Any
) -> None:
    """Raise a `Violation` unless `label` is the vote of a nearest set of some ranking.

    If the target's own `rows` are no nearest set, their vote is accepted too.
    """
    violations = []
    for distances in ranked():
        try:
            return spec.check_outcome(distances, y, K, label)
        except Violation as violation:
            violations.append(violation)
    if rows is None or _is_nearest_set(ranked(), K, rows):
        raise next((v for v in violations if v.clause == "tied_vote"), violations[0])
    # The wrong rows are reported apart. Were at least their votes counted right?
    return spec.check_vote([y[int(row)] for row in rows if row in range(len(y))], label)


def _is_nearest_set(ranked: Iterator[Distances], K: int, rows: list[Any]) -> bool:
    for distances in ranked:
        with suppress(Violation):
            spec.check_nearest_set(distances, K, rows)
            return True
    return False


def row_order(ask: Ask, case: Case) -> None:
    """Check that reversing the training rows changes neither the points found nor the label."""
    reverse = evolve(case, X=case.X[::-1], y=case.y[::-1])
    before, after = _summaries(ask(case), case), _summaries(ask(reverse), reverse)
    for query, (old, new) in enumerate(zip(before, after, strict=True)):
        if old != new:
            raise Violation("row_order", f"query {query}: {old}, but with the rows reversed, {new}")


def _summaries(reply: Reply, case: Case) -> list[dict[str, Any]]:
    """Return each query's answer, with its row numbers replaced by the points, sorted."""
    points = dict(enumerate(case.X.tolist()))
    answers = _answers(reply)
    for answer in answers:
        if "neighbors" in answer:
            answer["neighbors"] = sorted(points.get(row, []) for row in answer["neighbors"])
    return answers


def batch(ask: Ask, case: Case) -> None:
    """Check that a query gets the same rows and label alone as among others."""
    together = _answers(ask(evolve(case, Q=np.resize(case.Q, (BATCH, case.Q.shape[1])))))
    for query in range(len(case.Q)):
        [alone] = _answers(ask(evolve(case, Q=case.Q[[query]])))
        for answer in together[query :: len(case.Q)]:
            if answer != alone:
                raise Violation(
                    "batch", f"query {query}: {alone} alone, but {answer} in a batch of {BATCH}"
                )


def _answers(reply: Reply) -> list[dict[str, Any]]:
    given = {"neighbors": reply.neighbors, "label": reply.labels}
    columns = {key: values for key, values in given.items() if values is not None}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def prefix(ask: Ask, case: Case) -> None:
    """Check that the K − 1 neighbours are the first of the K."""
    longer = _given(ask(case).neighbors)
    if case.K == 1:
        raise NotImplementedError
    shorter = _given(ask(evolve(case, K=case.K - 1)).neighbors)
    for query, (few, more) in enumerate(zip(shorter, longer, strict=True)):
        if few != more[:-1]:
            raise Violation(
                "prefix",
                f"query {query}: the rows are {more} at K = {case.K}, "
                f"but {few} at K = {case.K - 1}",
            )


def lowest_row(ask: Ask, case: Case) -> None:
    """Check that the rows come nearest first, and equally distant ones by row number."""
    for query, rows in enumerate(_given(ask(case).neighbors)):
        with _at(query):
            spec.check_first_rows(case.distances[query], case.K, rows)


def _given(values: list[Any] | None) -> list[Any]:
    if values is None:
        raise NotImplementedError
    return values


@contextmanager
def _at(query: int) -> Iterator[None]:
    """Put the query's number before the reason of any `Violation` raised within."""
    try:
        yield
    except Violation as violation:
        reason = f"query {query}: {violation.reason}"
        raise Violation(violation.clause, reason, violation.rows) from None


def answers(ask: Ask, case: Case) -> None:
    """Check that the target answers at all. Whatever `ask` raises is the finding."""
    ask(case)


THEOREMS = {"neighbors": neighbors, "vote": vote, "tied-vote": tied_vote}
"""The checks that state the theorems. Only these can allow for rounding."""
CHECKS: dict[str, Callable[[Ask, Case], None]] = {
    "crash": answers,
    "hang": answers,
    **THEOREMS,
    "row-order": row_order,
    "batch": batch,
    "prefix": prefix,
    "lowest-row": lowest_row,
}
REQUIRED = ("crash", "hang", "neighbors", "vote", "tied-vote")
"""The checks that an implementation must pass, unless the caller names others."""


@frozen
class Failure:
    """A check that failed.

    Attributes:
        questions: What the check asked: the case, and any variants of it.
        rounding: What was allowed for in finding the violation.
    """

    violation: Violation
    case: Case
    questions: list[Case]
    cause: Cause = "fault"
    rounding: Rounding | None = None


def judge(ask: Ask, case: Case, checks: Iterable[str], format: str) -> dict[str, Failure | None]:
    """Return each applicable check's failure or `None`, and {} if the target declines the case.

    Where a theorem fails, the cause says whether arithmetic in `format` could be to blame. The
    target is asked the case once, so that every check is about the same answer.
    """
    ask, checks = cache(ask), list(checks)
    results = _run_checks(ask, case, checks, None)
    theorems = [name for name in THEOREMS if name in results]
    if case.metric in UNBOUNDED or not any(results[name] for name in theorems):
        return results
    rounding = rounding_of(case, format)
    faults = _run_checks(ask, case, theorems, rounding) if rounding else {}
    for name in theorems:
        exact = results[name]
        excused = exact and evolve(exact, cause="rounding" if rounding else "range")
        results[name] = faults.get(name) or excused
    return results


def _run_checks(
    ask: Ask, case: Case, checks: Iterable[str], rounding: Rounding | None
) -> dict[str, Failure | None]:
    """Run the checks, allowing for `rounding`, and return each one's failure or `None`.

    A crash or a hang ends them. It is reported with the case that caused it, which may be a check's
    variant of `case`.
    """
    questions: list[Case] = []

    def noting(question: Case) -> Reply:
        questions.append(question)
        return ask(question)

    results: dict[str, Failure | None] = {}
    is_answered = False
    for name in checks:
        questions = []
        try:
            if not is_answered:
                ask(case)
                is_answered = True
            if rounding:
                THEOREMS[name](noting, case, rounding)
            else:
                CHECKS[name](noting, case)
            results[name] = None
        except NotImplementedError:
            if not is_answered:
                return {}
        except Violation as violation:
            if violation.clause in _NO_ANSWER:
                last = questions[-1] if questions else case
                return results | {_NO_ANSWER[violation.clause]: Failure(violation, last, [last])}
            results[name] = Failure(violation, case, questions, rounding=rounding)
    return results
