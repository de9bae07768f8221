"""What a run has seen so far, and how that becomes a report."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from verified_knn.conformance.adapter import AdapterError
from verified_knn.conformance.cases import Case
from verified_knn.conformance.checks import CHECKS, REQUIRED, THEOREMS
from verified_knn.conformance.judging import Failure
from verified_knn.conformance.report import Finding, Report
from verified_knn.conformance.rounding import UNBOUNDED
from verified_knn.conformance.suite import Suite

_ENOUGH_ANSWERS = 50  # in a tier, or else half of those asked for
_CAUSES = ("fault", "rounding", "range")  # the most telling first


class RunResults:
    """The counts of a run, and the simplest failure of each check in each family.

    Attributes:
        format: Whose rounding is told from a fault.
        float32_explains: Whether float32's rounding or range could be behind every fault so far.
    """

    def __init__(
        self, suite: Suite, required: Sequence[str], format: str, allows_rounding: bool
    ) -> None:
        self.required, self.format = required, format
        self.float32_explains = format != "float32"
        self.notes: list[str] = []
        self._suite, self._allows_rounding = suite, allows_rounding
        # By (check, tier).
        self._judged: Counter[tuple[str, str]] = Counter()
        self._failed: Counter[tuple[str, str]] = Counter()
        # By (tier, metric).
        self._asked: Counter[tuple[str, str]] = Counter()
        self._answered: Counter[tuple[str, str]] = Counter()
        self._beyond_range: Counter[tuple[str, str]] = Counter()
        self._causes: Counter[str] = Counter()
        # By (check, family): how plain the failure is, its tier, and the failure.
        self._plainest: dict[tuple[str, str], tuple[tuple[int, ...], str, Failure]] = {}

    def add(self, tier: str, case: Case, found: Mapping[str, Failure | None]) -> None:
        self._asked[tier, case.metric] += 1
        self._answered[tier, case.metric] += bool(found)
        counted = (found.get(name) for name in REQUIRED if name in self.required)
        if causes := [failure.cause for failure in counted if failure]:
            self._causes[min(causes, key=_CAUSES.index)] += 1
        if self._allows_rounding and any(f and f.cause == "range" for f in found.values()):
            self._beyond_range[tier, case.metric] += 1
            found = {name: failure for name, failure in found.items() if name not in THEOREMS}
        for name, failure in found.items():
            self._judged[name, tier] += 1
            if failure and (failure.cause == "fault" or not self._allows_rounding):
                self._failed[name, tier] += 1
                self._keep_if_plainest(name, tier, failure)

    def _keep_if_plainest(self, name: str, tier: str, failure: Failure) -> None:
        """Keep a failure if it ranks first: by cause, then easiest tier, then fewest digits."""
        rank = _CAUSES.index(failure.cause), self._suite.tiers.index(tier), _digits(failure.case)
        key = name, failure.case.family
        if key not in self._plainest or rank < self._plainest[key][0]:
            self._plainest[key] = rank, tier, failure

    def report(self, shrunk: Callable[[str, str, Failure], Finding]) -> Report:
        """Return the report. `shrunk(check, tier, failure)` makes each of its findings."""
        if not self._answered.total():
            raise AdapterError("The target answered no case, so nothing was checked.")

        @cache
        def finding(name: str, family: str) -> Finding:
            return shrunk(name, *self._plainest[name, family][1:])

        ranked = sorted(self._plainest, key=lambda key: self._plainest[key][0])
        findings = {
            name: finding(*key)
            for name in CHECKS
            if (key := next((key for key in ranked if key[0] == name), None))
        }
        # A family is shown by its most telling cause, and then by the first check that it fails.
        ranked.sort(key=lambda key: (self._plainest[key][0][0], list(CHECKS).index(key[0])))
        families: dict[str, Finding] = {}
        for name, family in ranked:
            if name in self.required and family not in families:
                families[family] = finding(name, family)

        notes, untried = self._remarks()
        return Report(
            self._suite.tiers,
            self.required,
            self._judged,
            self._failed,
            findings,
            notes,
            untried,
            families=families,
            causes={cause: self._causes[cause] for cause in _CAUSES},
            format=self.format,
            allows_rounding=self._allows_rounding,
        )

    def _remarks(self) -> tuple[list[str], list[str]]:
        """Return the report's `notes` and `untried`."""
        tiers, notes = self._suite.tiers, list(self.notes)
        if declined := self._asked.total() - self._answered.total():
            notes.append(f"The target declined {declined} cases.")
        offered = {metric for _, metric in +self._answered}
        if lacking := sorted({metric for _, metric in self._asked} - offered):
            notes.append(f"It answered no case of these metrics: {', '.join(lacking)}.")
        unjudged = [n for n in self.required if not any(self._judged[n, t] for t in tiers)]
        if unjudged:
            notes.append(f"The target returned nothing to judge for: {', '.join(unjudged)}.")
        unbounded = " or ".join(metric for metric in UNBOUNDED if metric in offered)
        if self._causes["fault"] and unbounded:
            notes.append(
                f"No proved bound covers {unbounded}, so there rounding counts as a fault."
            )
        elif self._causes["fault"] and self.float32_explains:
            notes.append(
                "Arithmetic in float32 could explain every fault. "
                "If that is intended, pass --allow-rounding float32."
            )
        # A target may leave out the search or the vote, but not what the caller added.
        unmet = [f"No case showed {name}." for name in unjudged if name not in REQUIRED]
        return notes, [*self._thin_tiers(offered), *unmet]

    def _thin_tiers(self, metrics: set[str]) -> Iterator[str]:
        """Yield a sentence for each tier in which too few cases of these metrics were judged."""
        for tier in self._suite.tiers:
            total, answered, beyond = (
                sum(counts[tier, metric] for metric in metrics)
                for counts in (self._asked, self._answered, self._beyond_range)
            )
            needed = max(1, min(_ENOUGH_ANSWERS, math.ceil(total / 2)))
            if (done := answered - beyond) < needed:
                within = f" within the range of {self.format}" if beyond else ""
                yield f"The {tier} tier needs {needed} answered cases{within}, and has {done}."


def _digits(case: Case) -> int:
    keys = (key for distances in case.distances for key in distances.keys.values())
    return case.X.size + sum(8 + (key.numerator * key.denominator).bit_length() for key in keys)
