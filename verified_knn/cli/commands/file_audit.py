"""The work of `audit`: from two files and the options to the library's findings."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from verified_knn import robustness
from verified_knn.cli.commands.changes import ChangeOptions
from verified_knn.cli.commands.limits import ColumnLimits
from verified_knn.cli.commands.workers import until_interrupted
from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.preparation.encoder import Encoder
from verified_knn.cli.input.preparation.probing import model_to_audit
from verified_knn.cli.output.certificates import Certificate, Certifier
from verified_knn.cli.output.headings import id_headings
from verified_knn.cli.terminal import counted
from verified_knn.engine.internal import (
    METRICS,
    Floats,
    LabeledIndex,
    PrefixSearch,
    PrefixVoter,
    Searcher,
)
from verified_knn.robustness.auditing.findings import (
    AuditedRows,
    AuditSettings,
    Feature,
    Findings,
    Provenance,
    Units,
    joined_radii,
)
from verified_knn.robustness.auditing.models import describe_model
from verified_knn.robustness.auditing.table import table_header
from verified_knn.robustness.radius.limits import Limits


class FileAudit:
    def __init__(
        self,
        train: Dataset,
        test: Dataset,
        changes: ChangeOptions,
        k: int,
        metric: str,
        weights: str,
    ) -> None:
        limits = ColumnLimits(changes, train)
        self._train, self._test = train, test
        self._k, self._metric, self._weights = k, metric, weights
        self._model, self._encoder, self._table, table = model_to_audit(
            train, test, k, metric, weights
        )
        points, fitted = table.given, self._encoder.fitted
        # Without tolerances, a change is measured as the model's distance sees it.
        units = np.ones(points.shape[1])
        if fitted and fitted.factors:
            units[: len(fitted.factors)] = [float(1 / factor) for factor in fitted.factors]
        self.units: Units = (
            "tolerance" if changes.tolerances else "scaled" if train.layout.scale else "own"
        )
        self._rows = _audited_rows(test, train.features, points, limits.of(test, points, units))

    def run(
        self, norm: str, settings: AuditSettings, certify: bool
    ) -> tuple[Findings, BaseException | None]:
        """The findings on the rows that were finished, and what cut the work short."""
        rows, size = self._rows, 1
        if certify:
            is_quick = (self._k, self._metric) == (1, "euclidean")
            size = _certified_batch_size(self._table.shape, is_quick)
        parts = [range(len(rows))[first : first + size] for first in range(0, len(rows), size)]
        job = partial(_radii, self._model, norm, settings.time_limit, certify)
        batches = [rows.select(part) for part in parts]
        finished, interruption = until_interrupted("Auditing", job, batches)
        done = [row for position in finished for row in parts[position]]
        radii = joined_radii(list(finished.values()))
        provenance = self._provenance(self._unlike_classify(done, radii.labels))
        return Findings(self._model, rows.select(done), radii, settings, provenance), interruption

    def certificates(self, findings: Findings) -> Iterator[Certificate]:
        positions = np.searchsorted(self._test.row_numbers, findings.rows.numbers).tolist()
        certifier = Certifier(self._train, self._encoder, self._table)
        return certifier.with_preparation(findings.radii.certificates or (), self._test, positions)

    def _unlike_classify(self, positions: list[int], labels: Sequence[str | None]) -> str:
        """Under --scale the audit works in doubles, which may part a tie that `classify` keeps."""
        train, test, k = self._train, self._test, self._k
        if train.layout.scale is None:
            return ""
        encoder = Encoder(train, [test.digits])
        searcher = Searcher(encoder.table(train), METRICS[self._metric], n_jobs=1)
        labeled = LabeledIndex(searcher, train.label.codes, len(train.classes))
        search = PrefixSearch(searcher, encoder.table(test), k)
        vote = PrefixVoter(labeled, self._weights == "distance").votes(search, [k])[k]
        rows = [
            str(test.row_numbers[i])
            for i, label in zip(positions, labels, strict=True)
            if label != (None if vote.tied[i] else train.classes[vote.lowest[i]])
        ]
        if not rows:
            return ""
        return (
            f"classify gives another answer for {counted(len(rows), 'row')} "
            f"({', '.join(rows[:20])}{', ...' * (len(rows) > 20)}). It scales the numbers as "
            "written, and rounding decides there which training rows are nearest"
        )

    def _provenance(self, caution: str) -> Provenance:
        train, test = self._train, self._test
        prepared = self._encoder.describe_preparation()
        if test.dropped:
            prepared.append(f"Dropped {counted(test.dropped, 'test row')} with missing values.")
        as_doubles, scale = self._encoder.reading.places is None, train.layout.scale
        training = self._encoder.unscaled_table(train) if scale else self._table
        about = {
            "Training data": train.describe(),
            "Preparation": " ".join(prepared).removesuffix("."),
            "Model": describe_model(self._model) + f", {scale} scaling" * bool(scale),
            "Numbers": "read as the nearest doubles" if as_doubles else "read exactly as written",
            "Caution": caution,
        }
        hashes = {"SHA-256 of the training file": train, "SHA-256 of the test file": test}
        return Provenance(
            str(test.sheet.path),
            str(train.sheet.path),
            len(test),
            about,
            {heading: _sha256(data) for heading, data in hashes.items()},
            (training.given, train.labels),
        )


def _audited_rows(test: Dataset, names: list[str], points: Floats, limits: Limits) -> AuditedRows:
    width = len(test.roles.numeric)
    features = [Feature(name, place) for place, name in enumerate(names[:width])]
    for name, coded in zip(names[width:], test.categories, strict=True):
        features.append(Feature(name, None, coded.cells()))
    headings = id_headings(test.sheet, test.roles, table_header(features))
    ids = dict(zip(headings, test.ids, strict=True))
    return AuditedRows(features, points, *limits, test.labels, test.row_numbers, ids)


def _radii(
    model: Any, norm: str, time_limit: float | None, certify: bool, rows: AuditedRows
) -> "robustness.Radii":
    return robustness.robustness_radius(
        model,
        rows.points,
        norm,
        time_limit,
        bounds=(rows.low, rows.high),
        scale=rows.scale,
        steps=rows.steps,
        certify=certify,
        n_jobs=1,
    )


def _certified_batch_size(shape: tuple[int, ...], is_quick: bool) -> int:
    """Each call that certifies hashes all the training data, so let rows share that cost.

    An interruption loses a whole batch, which must be small if a row may take all its time.
    """
    return min(64 if is_quick else 4, 1 + shape[0] * shape[1] // 500)


def _sha256(data: Dataset) -> str:
    """Of the file's bytes, after any decompression."""
    digest = hashlib.sha256()
    with data.sheet.source.binary() as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
