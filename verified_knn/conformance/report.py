"""The tally of a run, and its report as values, as text and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import field, frozen

from verified_knn import spec
from verified_knn.conformance.cases import Case, as_json
from verified_knn.conformance.checks import CHECKS

ROWS_SHOWN = 12
# The text leaves out what is longer than this. The JSON has it all.
LONGEST_NUMBER, LONGEST_REASON, LONGEST_SNIPPET = 40, 400, 4000
_CAUSES = {
    "fault": [],
    "rounding": ["Rounding can explain this."],
    "range": ["Overflow or underflow can explain this."],
}


@frozen
class Finding:
    """The simplest case found that fails one check.

    `cause` is `"rounding"` or `"range"` if rounding, or else overflow or underflow, can explain it.
    """

    check: str
    tier: str
    violation: spec.Violation
    case: Case
    snippet: str
    cause: str = "fault"

    def __str__(self) -> str:
        clause = textwrap.shorten(f"Clause {self.violation}", LONGEST_REASON, placeholder=" ...")
        lines = [clause, *_CAUSES[self.cause]]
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
    """`judged[check, tier]` cases were judged, and `failed[check, tier]` of them failed.

    `untried` lists what the implementation answered too little of. With any, it does not conform.

    `findings` has a finding for each check that failed, and `families` one for each family of cases
    that failed a required check. `causes` counts the inexact answers by the `cause` of a `Finding`,
    for arithmetic in `format`. If the run `allows_rounding`, only faults are failures.
    """

    tiers: Sequence[str]
    required: Sequence[str]
    judged: Counter[tuple[str, str]]
    failed: Counter[tuple[str, str]]
    findings: Mapping[str, Finding]
    notes: Sequence[str]
    untried: Sequence[str] = ()
    families: Mapping[str, Finding] = field(factory=dict)
    causes: Mapping[str, int] = field(factory=dict)
    format: str = "float64"
    allows_rounding: bool = False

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
        remarks = {"notes": list(self.notes), "untried": list(self.untried)}
        return {
            "conforms": self.conforms,
            "verdict": self.verdict,
            "rounding": {"format": self.format, "allowed": self.allows_rounding},
            "causes": dict(self.causes),
            **remarks,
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
