"""`audit`, which reads the rows, finds their radii and notes their source, and its result."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from verified_knn._runtime.arguments import require_number
from verified_knn._runtime.arrays import Bools, Floats
from verified_knn._text.words import as_argument, command_line, counted
from verified_knn.engine.internal import QUERIES, TRAINING
from verified_knn.robustness.adapters import adapt, exact_model
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.pipeline import GAP
from verified_knn.robustness.adapters.transformers import NAN, category_key
from verified_knn.robustness.attacks.problem import class_codes
from verified_knn.robustness.auditing.findings import (
    COLUMNS,
    AuditedRows,
    AuditSettings,
    Feature,
    Findings,
    Provenance,
    describe_model,
    table_lines,
)
from verified_knn.robustness.auditing.report import audit_page
from verified_knn.robustness.auditing.summary import AuditSummary
from verified_knn.robustness.auditing.tolerance import find_verdicts
from verified_knn.robustness.certifying import Certificates, disagreements
from verified_knn.robustness.radius import Radii, robustness_radius
from verified_knn.robustness.radius.limits import check_limits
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
            path (str | PathLike): The file to write.
            train (str | PathLike): The rows that the model was fitted on, with their labels.
            certificates (str | PathLike): What `write_certificates` writes.
            queries (str | PathLike): The audited rows, with their labels.
            answers (str | PathLike): What `to_csv` writes.
        """
        findings = self._findings
        for first in (self.radii.certificates or [])[:1]:
            arguments = [as_argument(train), as_argument(certificates)]
            for option, file in (("--queries", queries), ("--answers", answers)):
                arguments += [] if file is None else [option, as_argument(file)]
            command = command_line(["check", *arguments, "--model", digest_of(first)])
            findings = findings.recording(
                {"SHA-256 of the data": first["data"]["sha256"], "To check": command}
            )
        Path(path).write_text(audit_page(findings), encoding="utf-8", newline="")

    def to_csv(self, path: _Path) -> None:
        """Write each row's answer, bracket and example to the CSV file `path`."""
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.writelines(table_lines(self._findings))

    def write_certificates(self, path: _Path) -> None:
        """Write the certificates to the file `path` as a JSON list, for `verified-knn check`."""
        if self.radii.certificates is None:
            raise ValueError("This audit has no certificates. Pass certify=True to audit.")
        Certificates(self.radii.certificates, self.disagreements).write(path)

    def __str__(self) -> str:
        return "\n".join(AuditSummary(self._findings).lines())

    def __repr__(self) -> str:
        return f"<Audit of {counted(len(self._findings), 'row')}: print it for the summary>"


def audit(
    model: Any,
    X: Any,
    y: Any,
    norm: str | None = None,
    time_limit: float | None = 2.0,
    *,
    r: Any = (),
    bounds: Any = None,
    scale: Any = None,
    steps: Any = None,
    count_ties: bool = True,
    X_train: Any = None,
    certify: bool = False,
    stop_early: bool = False,
    n_jobs: int | None = None,
) -> Audit:
    """Find how far each labelled row is from getting another answer, as `verified-knn audit` does.

    `time_limit`, `bounds`, `steps`, `count_ties`, `X_train` and `n_jobs` are as for
    `robustness_radius`.

    Args:
        model: Any fitted model that `robustness_radius` takes.
        X: The rows, shape (m, d): an array, or a data frame, whose index then identifies them.
        y: Their true labels.
        norm: How a perturbation is measured: "l2", "linf" or "l1". By default "l2", or with `scale`
            "linf", which lets every feature be off by its whole tolerance at once.
        r: A size, or several, at which to report robustness and astuteness. By default they are
            the radii's quartiles, or 1 with `scale`.
        scale: Each feature's tolerance, in any form that `robustness_radius` takes. A row whose
            radius is above 1 is safe within them.
        stop_early: With `scale`, end the work on each row once it is known to be safe or to flip.
            Its bracket then stays open.
        certify: Also write certificates. In place of a `KNeighborsClassifier` the audit is then of
            the exact model on the same rows, and lists the rows that the two answer differently.

    Examples:
        >>> from verified_knn import VerifiedKNNClassifier
        >>> model = VerifiedKNNClassifier(1).fit([[0, 0], [4, 0]], ["low", "high"])
        >>> result = audit(model, [[0, 1], [1.5, 0]], ["low", "low"], scale=[0.8, 0.1])
        >>> result.radii.lower.round(3).tolist()
        [2.5, 0.625]
        >>> print(*(line for line in str(result).splitlines() if line.startswith("Safe")))
        Safe: 1 of 2 rows (no change within tolerance alters the answer).
    """
    sizes = [require_number("r", size) for size in np.ravel(r).tolist()]
    if stop_early and scale is None:
        raise ValueError("stop_early=True needs tolerances to stop at. Give them as scale.")
    defaults = ""
    if norm is None:
        norm = "l2" if scale is None else "linf"
        defaults = f"norm={norm!r} was left at its default"
    deployed, model = model, exact_model(model) if certify else model
    adapter = adapt(model).in_raw_units()
    plain = adapter.plain.for_radius()
    description = describe_model(plain)
    rows = _read_rows(adapter, plain, X, y, bounds, scale, steps)
    provenance = _provenance(adapter, plain, description, rows, X_train)
    search = partial(
        robustness_radius,
        model,
        X,
        norm,
        time_limit,
        bounds=bounds,
        scale=scale,
        steps=steps,
        count_ties=count_ties,
        X_train=X_train,
        n_jobs=n_jobs,
    )
    settings = AuditSettings(
        "own" if scale is None else "tolerance", sizes, time_limit, count_ties, defaults, stop_early
    )
    radii, verdicts = find_verdicts(search, rows, settings, certify)
    others = None if model is deployed else disagreements(model, deployed, X)
    return Audit(Findings(plain, rows, radii, verdicts, settings, provenance, others))


def _read_rows(
    adapter: Adapter, plain: Adapter, X: Any, y: Any, bounds: Any, scale: Any, steps: Any
) -> AuditedRows:
    table = adapter.read(X)
    points, columns = table.doubles(QUERIES).copy(), table.columns or adapter.columns
    if not len(points):
        raise ValueError("X has no rows, so there is nothing to audit.")
    names = [f"x{j}" for j in range(points.shape[1])] if columns is None else map(str, columns)
    features = [Feature(name, place) for place, name in enumerate(names)]
    cells = plain.with_cells_of(X, points)
    for j in plain.held:
        texts = ["" if category_key(x) in (NAN, None) else str(x) for x in cells[:, j].tolist()]
        features[j] = Feature(features[j].name, None, texts)
    limits = check_limits(points, columns, plain, bounds, scale, steps)
    actual = _labels(adapter, y, len(points))
    return AuditedRows(features, points, *limits, actual, np.arange(len(points)), _index_of(X))


def _labels(adapter: Adapter, y: Any, count: int) -> list[str]:
    """Return y as texts. A label that equals a class is spelled as that class: 1.0 as 1."""
    class_codes(adapter, y, count, "y")  # for its checks
    classes = {label: label for label in np.asarray(adapter.model.classes_).tolist()}
    return [str(classes.get(label, label)) for label in np.ravel(y).tolist()]


def _index_of(X: Any) -> dict[str, list[str]]:
    """Return a data frame's index as a column of identifiers, unless it only counts the rows."""
    index: Any = getattr(X, "index", None)
    if not hasattr(index, "names") or list(index) == list(range(len(index))):
        return {}
    name = "index" if index.name is None else str(index.name)
    is_taken = name in COLUMNS or name.startswith("example:")
    return {f"id:{name}" if is_taken else name: list(map(str, index))}


def _provenance(
    adapter: Adapter, plain: Adapter, description: str, rows: AuditedRows, X_train: Any
) -> Provenance:
    model = adapter.model
    record = {"Estimator": " ".join(repr(model).split())}
    training: tuple[Floats, list[str] | None] | None = None
    if (kept := plain.final.training_set()) is not None:
        labels = [str(label) for label in plain.final.labels_of(kept[1])]
        training = plain.unscaled(kept[0]), labels
        record["SHA-256 of the model's rows"] = _sha256(kept[0], [labels])
    elif X_train is not None:
        training = adapter.points(X_train, TRAINING), None
        record["SHA-256 of X_train"] = _sha256(training[0], [])
    texts = [each.categories for each in rows.features if each.place is None]
    numbers = np.where(rows.points == GAP, np.nan, rows.points)[:, list(rows.numeric)]
    record["SHA-256 of X and y"] = _sha256(numbers, [*texts, rows.actual])

    counts = [counted(len(training[0]), "row")] if training else []
    counts.append(counted(len(rows.features), "feature"))
    counts.append(counted(len(model.classes_), "class", "classes"))
    if type(plain.final.model) is not type(model):
        description += f", within its {adapter.name}"
    about = {"Training data": ", ".join(counts), "Model": description}
    return Provenance(None, None, len(rows), about, record, training)


def _sha256(points: Floats, texts: Sequence[Sequence[str]]) -> str:
    """Hash the numbers as little-endian doubles, row by row, and then each text column as JSON."""
    digest = hashlib.sha256(np.ascontiguousarray(points, "<f8").tobytes())
    for column in texts:
        digest.update(json.dumps(list(column)).encode())
    return digest.hexdigest()
