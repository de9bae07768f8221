"""Hold an implementation to the checks, on one case or on a whole run of them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from random import Random

from numpy.typing import DTypeLike

from verified_knn.conformance.adapter import Adapter, AdapterError, Reply, call
from verified_knn.conformance.cases import Case, random_case
from verified_knn.conformance.checks import CHECKS, REQUIRED, Ask
from verified_knn.conformance.isolation import Worker
from verified_knn.conformance.report import Finding, Report
from verified_knn.conformance.shrinking import shrink
from verified_knn.conformance.snippets import definition, snippet
from verified_knn.conformance.tiers import TIERS
from verified_knn.spec import METRICS, Violation
from verified_knn.spec.distances import ALL_METRICS

# The clauses of a call that gave no usable answer, and the check that reports each.
_NO_ANSWER = {"crash": "crash", "shape": "crash", "died": "crash", "hang": "hang"}
# Losing the process is slow. So many losses end a tier, or the shrinking of one finding.
_PATIENCE = {"hang": 3, "died": 10}
_SHRINKING_ATTEMPTS = 2000
_ENOUGH_ANSWERS = 50  # in a tier, or else half of those asked for

Failure = tuple[Violation, Case]


def check(adapter: Adapter, case: Case, checks: Iterable[str] = REQUIRED) -> None:
    """Raise a `Violation` if the adapter fails one of `checks` on this case."""
    checks = _known(checks, CHECKS, "check")
    verdicts = _judge(partial(call, adapter), case, checks)
    if not verdicts:
        raise AdapterError(
            f"The adapter declined the case, or returns nothing for {checks} to judge."
        )
    for name, failure in verdicts.items():
        if failure:
            violation, culprit = failure
            violation.add_note(snippet(name, culprit, definition(adapter)))
            raise violation


def run(
    target: Adapter | str,
    *,
    required: Iterable[str] = REQUIRED,
    tiers: Iterable[str] = tuple(TIERS),
    metrics: Iterable[str] = METRICS,
    dtype: DTypeLike = "float64",
    cases: int = 200,
    seed: int = 0,
    timeout: float = 20,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """Try every check on `cases` cases of each tier, and shrink one failure of each check.

    An adapter named `"module:function"` runs in a process of its own, where a call may take
    `timeout` seconds. A function runs in this one, without a limit.
    """
    required = sorted({"crash", "hang", *_known(required, CHECKS, "check")})
    tiers, metrics = _known(tiers, TIERS, "tier"), _known(metrics, ALL_METRICS, "metric")
    judged: Counter[tuple[str, str]] = Counter()
    failed: Counter[tuple[str, str]] = Counter()
    plainest: dict[str, tuple[str, Failure]] = {}
    notes = []
    asked: Counter[tuple[str, str]] = Counter()
    answered: Counter[tuple[str, str]] = Counter()
    with _connect(target, timeout) as (ask, define_knn):
        for tiers_done, tier in enumerate(tiers):
            random = Random(f"{seed} {tier}")
            clauses: Counter[str] = Counter()
            for done in range(1, cases + 1):
                case = random_case(random, tier, metrics, dtype)
                verdicts = _judge(ask, case, CHECKS)
                asked[tier, case.metric] += 1
                answered[tier, case.metric] += bool(verdicts)
                for name, failure in verdicts.items():
                    judged[name, tier] += 1
                    if failure:
                        failed[name, tier] += 1
                        clauses[failure[0].clause] += 1
                        _keep_plainest(plainest, name, tier, failure)
                progress(tiers_done * cases + done, len(tiers) * cases)
                if done < cases and _out_of_patience(clauses):
                    notes.append(f"Hangs or crashes ended the {tier} tier after {done} cases.")
                    break
        findings = {
            name: _finding(ask, name, *plainest[name], define_knn)
            for name in CHECKS
            if name in plainest
        }
    if not judged:
        raise AdapterError("The target answered no case, so nothing was checked.")
    if declined := asked.total() - answered.total():
        notes.append(f"The target declined {declined} cases.")
    offered = [metric for metric in metrics if any(answered[tier, metric] for tier in tiers)]
    if lacking := sorted({metric for _, metric in asked} - {*offered}):
        notes.append(f"It answered no case of these metrics: {', '.join(lacking)}.")
    untried = list(_thin_tiers(tiers, offered, asked, answered))
    if unjudged := [name for name in required if not any(judged[name, t] for t in tiers)]:
        notes.append(f"The target returned nothing to judge for: {', '.join(unjudged)}.")
    # A target may leave out the search or the vote, but not what the caller added to the checks.
    untried += [f"No case showed {name}." for name in unjudged if name not in REQUIRED]
    return Report(tiers, required, judged, failed, findings, notes, untried)


def _thin_tiers(
    tiers: Sequence[str],
    metrics: Sequence[str],
    asked: Counter[tuple[str, str]],
    answered: Counter[tuple[str, str]],
) -> Iterator[str]:
    """A sentence for each tier in which the target declined too many cases of these metrics."""
    for tier in tiers:
        total = sum(asked[tier, metric] for metric in metrics)
        done = sum(answered[tier, metric] for metric in metrics)
        needed = max(1, min(_ENOUGH_ANSWERS, math.ceil(total / 2)))
        if done < needed:
            yield f"The {tier} tier needs {needed} answered cases, and has {done}."


def _known(names: Iterable[str], known: Iterable[str], noun: str) -> Sequence[str]:
    names = [names] if isinstance(names, str) else list(names)
    if not names or set(names) - set(known):
        unknown = ", ".join(repr(name) for name in names if name not in known) or "none"
        raise ValueError(f"A {noun} must be one of {', '.join(known)}, but {unknown} was given.")
    return [name for name in known if name in names]


@contextmanager
def _connect(target: Adapter | str, timeout: float) -> Iterator[tuple[Ask, str]]:
    if isinstance(target, str):
        with closing(Worker(target, timeout)) as worker:
            yield worker.ask, worker.start()
    else:
        yield partial(call, target), definition(target)


def _judge(ask: Ask, case: Case, checks: Iterable[str]) -> dict[str, Failure | None]:
    """The verdict of each check that applies; nothing if the target declines the case.

    Some checks ask about a variant of the case. If that call is the one to crash or hang, the
    variant is what gets reported.
    """
    replies: dict[Case, Reply] = {}
    asked = [case]

    def ask_once(question: Case) -> Reply:
        if question not in replies:
            asked.append(question)
            replies[question] = ask(question)
        return replies[question]

    verdicts: dict[str, Failure | None] = {}
    for name in checks:
        try:
            CHECKS[name](ask_once, case)
            verdicts[name] = None
        except NotImplementedError:
            if case not in replies:
                return {}
        except Violation as violation:
            if violation.clause in _NO_ANSWER:
                return verdicts | {_NO_ANSWER[violation.clause]: (violation, asked[-1])}
            verdicts[name] = violation, case
    return verdicts


def _keep_plainest(
    plainest: dict[str, tuple[str, Failure]], name: str, tier: str, failure: Failure
) -> None:
    """Shrink from the easiest tier that fails, and there from the case with the fewest digits."""
    kept_tier, kept = plainest.setdefault(name, (tier, failure))
    if tier == kept_tier and _digits(failure[1]) < _digits(kept[1]):
        plainest[name] = tier, failure


def _digits(case: Case) -> int:
    keys = (key for distances in case.distances for key in distances.keys.values())
    return sum(8 + (key.numerator * key.denominator).bit_length() for key in keys)


def _out_of_patience(clauses: Counter[str]) -> bool:
    return any(clauses[clause] >= limit for clause, limit in _PATIENCE.items())


def _finding(ask: Ask, name: str, tier: str, failure: Failure, define_knn: str) -> Finding:
    violation, case = failure
    clauses: Counter[str] = Counter()

    def still_fails(candidate: Case) -> bool:
        nonlocal violation
        if clauses.total() >= _SHRINKING_ATTEMPTS or _out_of_patience(clauses):
            return False
        failures = [f[0] for f in _judge(ask, candidate, [name]).values() if f]
        clause = failures[0].clause if failures else "none"
        clauses[clause] += 1
        if clause == violation.clause:
            violation = failures[0]
        return clause == violation.clause

    case = shrink(case, still_fails)
    return Finding(name, tier, violation, case, snippet(name, case, define_knn))
