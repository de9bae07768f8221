"""The tally of a run, and its report as values, as text and as JSON."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from attrs import frozen

from verified_knn import spec
from verified_knn.conformance.adapter import AdapterError
from verified_knn.conformance.cases import Case, Suite, as_json
from verified_knn.conformance.checks import CHECKS, REQUIRED, THEOREMS, Failure
from verified_knn.conformance.rounding import UNBOUNDED

ROWS_SHOWN = 12
# The text leaves out what is longer than this. The JSON has it all.
LONGEST_NUMBER, LONGEST_REASON, LONGEST_SNIPPET = 40, 400, 4000
_CAUSE_LINES = {
    "fault": [],
    "rounding": ["Rounding can explain this."],
    "range": ["Overflow or underflow can explain this."],
}
_ENOUGH_ANSWERS = 50  # in a tier, or else half of those asked for
_CAUSES = tuple(_CAUSE_LINES)  # the most telling first


@frozen
class Finding:
    """The simplest `case` found that fails one `check`, with the `tier` that it came from.

    Attributes:
        violation: The clause that the answer breaks, and how.
        snippet: Code that reproduces it without this library.
        cause: "rounding" if rounding can explain it, "range" if overflow or underflow can, and
            otherwise "fault".
    """

    check: str
    tier: str
    violation: spec.Violation
    case: Case
    snippet: str
    cause: str = "fault"

    def __str__(self) -> str:
        clause = textwrap.shorten(f"Clause {self.violation}", LONGEST_REASON, placeholder=" ...")
        lines = [clause, *_CAUSE_LINES[self.cause]]
        for query, distances in enumerate(self.case.distances):
            lines.append(f"Exact {self.case.metric} distances from query {query}, nearest first:")
            rows = spec.first_rows(distances, len(self.case.X))
            shown = [r for i, r in enumerate(rows) if i < ROWS_SHOWN or r in self.violation.rows]
            lines += [f"    {self._describe(distances, row)}" for row in shown]
            if len(shown) < len(rows):
                lines.append(f"    and {len(rows) - len(shown)} more rows")
        if len(self.snippet) <= LONGEST_SNIPPET:
            # A here-document must end at the start of a line.
            indent = "" if self.snippet.endswith("\nEND") else "    "
            lines += ["To reproduce it:", textwrap.indent(self.snippet, indent)]
        else:
            n, width = self.case.X.shape
            lines.append(
                f"The case is {n} rows by {width}, with K = {self.case.K}. "
                "The JSON report has the code to reproduce it."
            )
        family = f" ({self.case.family})" if self.case.family else ""
        return f"== {self.check}, on the {self.tier} tier{family} ==\n" + "\n".join(lines)

    def _describe(self, distances: spec.Distances, row: int) -> str:
        line = f"label {self.case.y[row]}: {distances.describe(row)}"
        exact = distances.describe_in_full(row)
        return f"{line}, exactly {exact}" if "≈" in line and len(exact) <= LONGEST_NUMBER else line

    def to_json(self) -> dict[str, Any]:
        case = self.case
        return {
            "tier": self.tier,
            "clause": self.violation.clause,
            "reason": self.violation.reason,
            "case": as_json(case),
            "distances": [[d.describe_in_full(row) for row in d.keys] for d in case.distances],
            "squared": case.distances[0].squared,
            "snippet": self.snippet,
            "check": self.check,
            "family": case.family,
            "cause": self.cause,
        }


@frozen
class Report:
    """What `run` found on these `tiers`, with these checks `required`.

    Attributes:
        judged: The number of cases judged, by (check, tier).
        failed: How many of those failed.
        findings: A finding for each check that failed.
        notes: Remarks on the run, such as the cases that the target declined.
        untried: What the target answered too little of. With any, it does not conform.
        families: A finding for each family of cases that failed a required check.
        causes: The number of inexact answers, by the `cause` of a `Finding`.
        format: The float format whose rounding is told from a fault.
        allows_rounding: Whether only faults count as failures.
    """

    tiers: Sequence[str]
    required: Sequence[str]
    judged: Counter[tuple[str, str]]
    failed: Counter[tuple[str, str]]
    findings: Mapping[str, Finding]
    notes: Sequence[str]
    untried: Sequence[str]
    families: Mapping[str, Finding]
    causes: Mapping[str, int]
    format: str
    allows_rounding: bool

    @property
    def verdict(self) -> str | None:
        """`"exact"`, `"right up to rounding"` or `"wrong"`; `None` if too little was tried."""
        if self.causes.get("fault"):
            return "wrong"
        if self.untried:
            return None
        return "right up to rounding" if any(self.causes.values()) else "exact"

    @property
    def broken(self) -> list[str]:
        """The required checks that failed."""
        return [check for check in self.findings if check in self.required]

    @property
    def conforms(self) -> bool:
        """Whether no required check failed, and nothing is `untried`."""
        return not self.broken and not self.untried

    def __str__(self) -> str:
        """Show a finding for each failed family and any other broken check, then the summary."""
        shown = list(self.families.values())
        shown += [self.findings[c] for c in self.broken if all(f.check != c for f in shown)]
        return "\n\n".join([*_without_repeats(shown), self.summary()])

    def summary(self) -> str:
        """Return a table of the cases failed, and the verdict."""
        table = [["failed cases", *self.tiers]]
        for check in CHECKS:
            name = check if check in self.required else f"{check} (optional)"
            table.append([name, *(self._cell(check, tier) for tier in self.tiers)])
        lines = [name.ljust(22) + "".join(c.rjust(16) for c in row) for name, *row in table]
        ending = "Conforms, on the cases tried."
        if self.broken:
            ending = f"Does not conform. It fails: {', '.join(self.broken)}."
        elif self.untried:
            ending = " ".join(["Too little was tried to say whether it conforms.", *self.untried])
        return "\n".join([*lines, "", *self.notes, *self._explain_verdict(), ending])

    def _explain_verdict(self) -> list[str]:
        meanings = {
            "fault": f"Failed cases that {self.format} rounding does not excuse",
            "rounding": f"Inexact cases within the bound on {self.format} rounding",
            "range": f"Inexact cases where {self.format} may overflow or underflow, "
            "and no bound holds",
        }
        lines = [f"{meanings[cause]}: {count}." for cause, count in self.causes.items() if count]
        if self.verdict == "right up to rounding" and not self.allows_rounding:
            lines.append(f"To accept these, pass --allow-rounding {self.format}.")
        return [*lines, f"Verdict: {self.verdict}."] if self.verdict else lines

    def _cell(self, check: str, tier: str) -> str:
        judged = self.judged[check, tier]
        return f"{self.failed[check, tier]} of {judged}" if judged else "not judged"

    def to_json(self) -> dict[str, Any]:
        checks = {
            check: {
                "required": check in self.required,
                "judged": {tier: self.judged[check, tier] for tier in self.tiers},
                "failed": {tier: self.failed[check, tier] for tier in self.tiers},
                "finding": self.findings[check].to_json() if check in self.findings else None,
            }
            for check in CHECKS
        }
        return {
            "conforms": self.conforms,
            "verdict": self.verdict,
            "rounding": {"format": self.format, "allowed": self.allows_rounding},
            "causes": dict(self.causes),
            "notes": list(self.notes),
            "untried": list(self.untried),
            "checks": checks,
            "families": {family: found.to_json() for family, found in self.families.items()},
        }


def _without_repeats(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield each finding's text, or a pointer back if an earlier one shrank to the same case."""
    first: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        text, earlier = str(finding), first.setdefault((finding.check, finding.snippet), finding)
        heading = text.partition("\n")[0]
        yield text if earlier is finding else f"{heading}\nAs for {earlier.case.family}, above."


class RunResults:
    """The counts of a run, and the simplest failure of each check in each family.

    Attributes:
        format: The float format whose rounding is told from a fault.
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
        # By (check, family): the simplest failure's rank, its tier, and itself.
        self._simplest: dict[tuple[str, str], tuple[tuple[int, ...], str, Failure]] = {}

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
                self._keep_if_simplest(name, tier, failure)

    def _keep_if_simplest(self, name: str, tier: str, failure: Failure) -> None:
        """Keep a failure if it ranks first: by cause, then easiest tier, then fewest digits."""
        rank = _CAUSES.index(failure.cause), self._suite.tiers.index(tier), _digits(failure.case)
        key = name, failure.case.family
        if key not in self._simplest or rank < self._simplest[key][0]:
            self._simplest[key] = rank, tier, failure

    def report(self, shrunk: Callable[[str, str, Failure], Finding]) -> Report:
        """Return the report. `shrunk(check, tier, failure)` makes each of its findings."""
        if not self._answered.total():
            raise AdapterError("The target answered no case, so nothing was checked.")

        @cache
        def finding(name: str, family: str) -> Finding:
            return shrunk(name, *self._simplest[name, family][1:])

        ranked = sorted(self._simplest, key=lambda key: self._simplest[key][0])
        findings = {
            name: finding(*key)
            for name in CHECKS
            if (key := next((key for key in ranked if key[0] == name), None))
        }
        # A family is shown by its most telling cause, and then by the first check that it fails.
        ranked.sort(key=lambda key: (self._simplest[key][0][0], list(CHECKS).index(key[0])))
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
        return notes, [*self._undertested_tiers(offered), *unmet]

    def _undertested_tiers(self, metrics: set[str]) -> Iterator[str]:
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
