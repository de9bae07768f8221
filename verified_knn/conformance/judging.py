"""Judge one case, and tell a fault from rounding."""

from collections.abc import Iterable
from typing import Literal

from attrs import evolve, frozen

from verified_knn.conformance.adapter import Reply
from verified_knn.conformance.cases import Case
from verified_knn.conformance.checks import CHECKS, THEOREMS, Ask
from verified_knn.conformance.rounding import UNBOUNDED, Rounding, rounding_of
from verified_knn.spec import Violation

Cause = Literal["fault", "rounding", "range"]
"""Rounding cannot explain a failure; or it can; or a score may overflow or underflow."""

# The clauses of a call that gave no usable answer, and the check that reports each.
_NO_ANSWER = {"crash": "crash", "shape": "crash", "died": "crash", "hang": "hang"}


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


def remembering(ask: Ask) -> Ask:
    """Ask each case once, so that every judgement of it is about the same answer."""
    replies: dict[Case, Reply] = {}

    def ask_once(case: Case) -> Reply:
        if case not in replies:
            replies[case] = ask(case)
        return replies[case]

    return ask_once


def judge(ask: Ask, case: Case, checks: Iterable[str], format: str) -> dict[str, Failure | None]:
    """Return each applicable check's failure or `None`, and {} if the target declines the case.

    Where a theorem fails, the cause says whether arithmetic in `format` could be to blame. The
    target is asked the case once, so that every check is about the same answer.
    """
    ask, checks = remembering(ask), list(checks)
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
