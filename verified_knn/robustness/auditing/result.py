"""What `audit` returns."""

from os import PathLike
from pathlib import Path
from typing import Any

from verified_knn._runtime.arrays import Bools
from verified_knn._text.words import as_argument, command_line, counted
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.report import audit_page
from verified_knn.robustness.auditing.summary import AuditSummary
from verified_knn.robustness.auditing.table import table_lines
from verified_knn.robustness.certifying import Certificates
from verified_knn.robustness.radius import Radii
from verified_knn.spec.certificates.model import digest_of

_Path = str | PathLike[str]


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

    @property
    def disagreements(self) -> dict[int, tuple[Any, Any]]:
        """By row, the exact model's answer and the deployed one's, wherever they differ."""
        return dict(self._findings.disagreements or {})

    def to_html(
        self,
        path: _Path,
        *,
        train: _Path = "TRAIN.csv",
        certificates: _Path = "CERTIFICATES.json",
        queries: _Path | None = None,
        answers: _Path | None = None,
    ) -> None:
        """Write the report: one file, with no scripts. This asks the model, so do not refit it.

        With certificates, the report has the command that checks them. The other arguments are the
        names of the files in that command, and none of those is opened.

        Args:
            train: The rows that the model was fitted on, with their labels.
            certificates: What `write_certificates` writes.
            queries: The audited rows, with their labels.
            answers: What `to_csv` writes.
        """
        findings = self._findings
        for first in (self.radii.certificates or [])[:1]:
            words = [as_argument(train), as_argument(certificates)]
            for option, file in (("--queries", queries), ("--answers", answers)):
                words += [] if file is None else [option, as_argument(file)]
            command = command_line(["check", *words, "--model", digest_of(first)])
            findings = findings.recording(
                {"SHA-256 of the data": first["data"]["sha256"], "To check": command}
            )
        Path(path).write_text(audit_page(findings), encoding="utf-8", newline="")

    def to_csv(self, path: _Path) -> None:
        """Write each row's answer, bracket and example."""
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.writelines(table_lines(self._findings))

    def write_certificates(self, path: _Path) -> None:
        """Write the certificates as a JSON list, for `verified-knn check`."""
        if self.radii.certificates is None:
            raise ValueError("This audit has no certificates. Pass certify=True to audit.")
        Certificates(self.radii.certificates, self.disagreements).write(path)

    def __str__(self) -> str:
        return "\n".join(AuditSummary(self._findings).lines())

    def __repr__(self) -> str:
        return f"<Audit of {counted(len(self._findings), 'row')}: print it for the summary>"
