"""Hold an implementation to the checks, on one case or on a whole run of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, DTypeLike

from verified_knn.conformance.adapter import Adapter, AdapterError, Worker, call, definition
from verified_knn.conformance.cases import DATA_TIER, LARGE, Case, Suite, checked_table
from verified_knn.conformance.checks import CHECKS, REQUIRED, THEOREMS, Ask, Failure, judge
from verified_knn.conformance.executable import ChildProgram, Executable
from verified_knn.conformance.export import python_snippet, shell_snippet
from verified_knn.conformance.report import Finding, Report, RunResults
from verified_knn.conformance.rounding import FORMATS, UNBOUNDED
from verified_knn.conformance.shrinking import shrink
from verified_knn.conformance.tiers import TIERS
from verified_knn.spec import METRICS
from verified_knn.spec.distances import ALL_METRICS

# Losing the process is slow. So many losses end a tier, or the shrinking of one check's findings.
_PATIENCE = {"hang": 3, "died": 10}
_PROGRAM_PATIENCE = {"hang": 3, "died": 50, "shape": 50}  # a program starts sooner than Python
# The most cases, and the most cells in all, that are tried in shrinking one finding.
_SHRINKING_ATTEMPTS, _SHRINKING_CELLS = 2000, 200_000


@frozen
class Connection:
    """How to ask a target, how to reproduce a failure of a check, and when to give up."""

    ask: Ask
    snippet: Callable[[str, Failure], str]
    patience: Mapping[str, int]

    def is_lost_too_often(self, clauses: Counter[str]) -> bool:
        return any(clauses[clause] >= limit for clause, limit in self.patience.items())


def check(
    adapter: Adapter,
    case: Case,
    checks: Iterable[str] = REQUIRED,
    *,
    allow_rounding: str | None = None,
) -> None:
    """Raise a `Violation` if `adapter` fails one of `checks`, given by name, on this `case`.

    `allow_rounding` is as for `run`. With it, only a crash fails a case beyond that format's range.
    """
    checks = _known(checks, CHECKS, "check")
    format = _format(allow_rounding, [case.metric], case.X.dtype)
    results = judge(partial(call, adapter), case, checks, format)
    if not results:
        raise AdapterError(
            f"The adapter declined the case, or returns nothing for {checks} to judge."
        )
    for name, failure in results.items():
        if failure and (failure.cause == "fault" or not allow_rounding):
            failure.violation.add_note(python_snippet(definition(adapter), name, failure))
            raise failure.violation


def run(
    target: Adapter | str | Executable,
    *,
    required: Iterable[str] = REQUIRED,
    tiers: Iterable[str] = tuple(TIERS),
    metrics: Iterable[str] = METRICS,
    dtype: DTypeLike = "float64",
    cases: int = 200,
    seed: int = 0,
    timeout: float = 20,
    progress: Callable[[int, int], None] = lambda done, total: None,
    allow_rounding: str | None = None,
    data: tuple[ArrayLike, ArrayLike] | None = None,
) -> Report:
    """Try the checks on many cases, and shrink a failure of each check and family.

    Args:
        target: An adapter, which runs in this process without a limit of time. One that is named
            `"module:function"`, or an `Executable`, runs in a process of its own.
        required: The checks that it must pass. "crash" and "hang" are always among them.
        tiers: Any of "small", "ordinary" and "hard".
        metrics: The names of the metrics to try.
        dtype: That of the rows and the queries.
        cases: How many to try in each tier.
        seed: Another seed gives other cases.
        timeout: The seconds after which a call to another process counts as a hang.
        progress: Is called with the number of cases done, and their total.
        allow_rounding: "float64" or "float32", to accept what arithmetic in that format can do.
        data: A pair `(X, y)` from which every case is drawn, in one tier named "data".
    """
    required = sorted({"crash", "hang", *_known(required, CHECKS, "check")})
    suite = checked_suite(tiers, metrics, dtype, cases, seed, allow_rounding, data)
    format = _format(allow_rounding, suite.metrics, dtype)
    results = RunResults(suite, required, format, allows_rounding=bool(allow_rounding))
    with _connect(target, timeout) as connection:
        for tiers_done, tier in enumerate(suite.tiers):
            clauses: Counter[str] = Counter()
            for done, case in enumerate(suite.cases(tier), 1):
                clauses.update(_try_case(connection, tier, case, results))
                progress(tiers_done * cases + done, len(suite.tiers) * cases)
                if done < cases and connection.is_lost_too_often(clauses):
                    note = f"Hangs or crashes ended the {tier} tier after {done} cases."
                    results.notes.append(note)
                    break
        return results.report(partial(_shrunk_finding, connection, format, defaultdict(Counter)))


def checked_suite(
    tiers: Iterable[str],
    metrics: Iterable[str],
    dtype: DTypeLike,
    cases: int,
    seed: int,
    allow_rounding: str | None,
    data: tuple[ArrayLike, ArrayLike] | None,
) -> Suite:
    """Validate these arguments of `run`, and return the suite that they ask for."""
    tiers, metrics = _known(tiers, TIERS, "tier"), _known(metrics, ALL_METRICS, "metric")
    _format(allow_rounding, metrics, dtype)
    if data is None:
        return Suite(tiers, metrics, dtype, cases, seed)
    return Suite([DATA_TIER], metrics, dtype, cases, seed, checked_table(*data, dtype))


def _format(allow_rounding: str | None, metrics: Sequence[str], dtype: DTypeLike) -> str:
    """Return the float format by which rounding is told from a fault, allowed or not."""
    if allow_rounding is None:
        return "float32" if np.dtype(dtype) in (np.float32, np.float16) else "float64"
    if unbounded := " or ".join(metric for metric in UNBOUNDED if metric in metrics):
        raise ValueError(
            f"Rounding cannot be allowed under {unbounded}, which the proved bound does not cover."
        )
    return _known([allow_rounding], FORMATS, "format of rounding")[0]


def _known(names: Iterable[str], known: Iterable[str], noun: str) -> Sequence[str]:
    """Return `names` in the order of `known`. None at all, or an unknown one, is a `ValueError`."""
    names = [names] if isinstance(names, str) else list(names)
    if not names or set(names) - set(known):
        unknown = ", ".join(repr(name) for name in names if name not in known) or "none"
        raise ValueError(f"A {noun} must be one of {', '.join(known)}, but {unknown} was given.")
    return [name for name in known if name in names]


@contextmanager
def _connect(target: Adapter | str | Executable, timeout: float) -> Iterator[Connection]:
    if isinstance(target, Executable):
        with closing(ChildProgram(target, timeout)) as program:
            program.start()
            yield Connection(program.ask, partial(shell_snippet, target), _PROGRAM_PATIENCE)
    elif isinstance(target, str):
        with closing(Worker(target, timeout)) as worker:
            yield Connection(worker.ask, partial(python_snippet, worker.start()), _PATIENCE)
    else:
        snippet = partial(python_snippet, definition(target))
        yield Connection(partial(call, target), snippet, _PATIENCE)


def _try_case(connection: Connection, tier: str, case: Case, results: RunResults) -> list[str]:
    """Judge and record a case, and return the clauses that it broke."""
    ask = cache(connection.ask)  # both judgements below must be of one answer
    # The optional checks ask several more questions, which is slow on a large case.
    skipped = set(CHECKS) - {*REQUIRED, *results.required} if case.family in LARGE else set()
    found = judge(ask, case, [name for name in CHECKS if name not in skipped], results.format)
    results.add(tier, case, found)
    faults = [n for n, f in found.items() if f and f.cause == "fault" and n in results.required]
    if faults and results.float32_explains:
        results.float32_explains = set(faults) <= set(THEOREMS) and not any(
            failure and failure.cause == "fault"
            for failure in judge(ask, case, faults, "float32").values()
        )
    return [failure.violation.clause for failure in found.values() if failure]


def _shrunk_finding(
    connection: Connection,
    format: str,
    clauses: Mapping[str, Counter[str]],
    name: str,
    tier: str,
    failure: Failure,
) -> Finding:
    """Shrink a failure of the check `name` to a simpler one of the same clause and cause.

    `clauses` counts, for each check, the clauses broken in shrinking all of its findings.
    """
    attempts = cells = 0

    def is_spent() -> bool:
        is_over = attempts >= _SHRINKING_ATTEMPTS or cells >= _SHRINKING_CELLS
        return is_over or connection.is_lost_too_often(clauses[name])

    def still_fails(candidate: Case) -> bool:
        nonlocal failure, attempts, cells
        attempts, cells = attempts + 1, cells + candidate.X.size
        for new in filter(None, judge(connection.ask, candidate, [name], format).values()):
            clauses[name][new.violation.clause] += 1
            if (new.violation.clause, new.cause) == (failure.violation.clause, failure.cause):
                failure = new
                return True
        return False

    shrink(failure.case, still_fails, is_spent)
    snippet = connection.snippet(name, failure)
    return Finding(name, tier, failure.violation, failure.case, snippet, failure.cause)
