"""What a run found, as values, as text and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from verified_knn import spec
from verified_knn.conformance.cases import Case
from verified_knn.conformance.checks import CHECKS
from verified_knn.conformance.snippets import cells

ROWS_SHOWN = 12


@frozen
class Finding:
    """The simplest case found that fails one check."""

    check: str
    tier: str
    violation: spec.Violation
    case: Case
    snippet: str

    def __str__(self) -> str:
        lines = [f"Clause {self.violation}"]
        for query, distances in enumerate(self.case.distances):
            lines.append(f"Exact {self.case.metric} distances from query {query}, nearest first:")
            rows = spec.first_rows(distances, len(self.case.X))
            shown = [r for i, r in enumerate(rows) if i < ROWS_SHOWN or r in self.violation.rows]
            lines += [f"    {self._describe(distances, row)}" for row in shown]
            if len(shown) < len(rows):
                lines.append(f"    and {len(rows) - len(shown)} more rows")
        lines += ["To reproduce it:", textwrap.indent(self.snippet, "    ")]
        return f"== {self.check}, on the {self.tier} tier ==\n" + "\n".join(lines)

    def _describe(self, distances: spec.Distances, row: int) -> str:
        line = f"label {self.case.y[row]}: {distances.describe(row)}"
        return f"{line}, exactly {distances.describe_in_full(row)}" if "≈" in line else line

    def to_json(self) -> dict[str, Any]:
        case = self.case
        return {
            "tier": self.tier,
            "clause": self.violation.clause,
            "reason": self.violation.reason,
            "case": {
                "X": cells(case.X),
                "y": case.y.tolist(),
                "Q": cells(case.Q),
                "K": case.K,
                "metric": case.metric,
                "dtype": str(case.X.dtype),
            },
            "distances": [[d.describe_in_full(row) for row in d.keys] for d in case.distances],
            "squared": case.distances[0].squared,
            "snippet": self.snippet,
        }


@frozen
class Report:
    """`judged[check, tier]` cases were judged, and `failed[check, tier]` of them failed.

    `untried` lists what the implementation answered too little of. With any, it does not conform.
    """

    tiers: Sequence[str]
    required: Sequence[str]
    judged: Counter[tuple[str, str]]
    failed: Counter[tuple[str, str]]
    findings: Mapping[str, Finding]
    notes: Sequence[str]
    untried: Sequence[str] = ()

    @property
    def broken(self) -> list[str]:
        """The required checks that failed."""
        return [check for check in self.findings if check in self.required]

    @property
    def conforms(self) -> bool:
        return not self.broken and not self.untried

    def __str__(self) -> str:
        """The findings that break conformance, and then the summary."""
        return "\n\n".join([*(str(self.findings[check]) for check in self.broken), self.summary()])

    def summary(self) -> str:
        """A table of the cases failed, and the verdict."""
        table = [["failed cases", *self.tiers]]
        for check in CHECKS:
            name = check if check in self.required else f"{check} (optional)"
            table.append([name, *(self._cell(check, tier) for tier in self.tiers)])
        lines = [name.ljust(22) + "".join(c.rjust(16) for c in row) for name, *row in table]
        verdict = "Conforms, on the cases tried."
        if self.broken:
            verdict = f"Does not conform. It fails: {', '.join(self.broken)}."
        elif self.untried:
            verdict = " ".join(["Too little was tried to say whether it conforms.", *self.untried])
        return "\n".join([*lines, "", *self.notes, verdict])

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
        return {"conforms": self.conforms, **remarks, "checks": checks}
