"""What `audit` returns."""

from os import PathLike
from pathlib import Path

from verified_knn._text.words import counted
from verified_knn.engine.internal import Bools
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.report import audit_page
from verified_knn.robustness.auditing.summary import AuditSummary
from verified_knn.robustness.auditing.table import table_lines
from verified_knn.robustness.radius import Radii
from verified_knn.spec.certificates.writing import JsonList


class Audit:
    """The findings of `audit`. `str` gives the summary that `verified-knn audit` prints."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def radii(self) -> Radii:
        """Each row's bracket, example and any certificate."""
        return self._findings.radii

    @property
    def correct(self) -> Bools:
        """Whether the model answers each row with its true label."""
        return self._findings.correct

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report: one file, with no scripts. This asks the model again, so do not fit
        it anew in between.
        """
        Path(path).write_text(audit_page(self._findings), encoding="utf-8", newline="")

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write each row's answer, bracket and example."""
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.writelines(table_lines(self._findings))

    def write_certificates(self, path: str | PathLike[str]) -> None:
        """Write the certificates as a JSON list, for `verified-knn check`."""
        if self.radii.certificates is None:
            raise ValueError("This audit has no certificates. Pass certify=True to audit.")
        text = "".join(JsonList().lines(self.radii.certificates))
        Path(path).write_text(text, encoding="utf-8", newline="")

    def __str__(self) -> str:
        return "\n".join(AuditSummary(self._findings).lines())

    def __repr__(self) -> str:
        return f"<Audit of {counted(len(self._findings), 'row')}: print it for the summary>"
