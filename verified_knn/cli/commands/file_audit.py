"""The work of `audit`: from two files and the options to the library's findings."""

import hashlib
import shlex
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from io import BufferedIOBase
from typing import Any, cast

import numpy as np
from attrs import asdict

from verified_knn import robustness
from verified_knn._runtime.arrays import Bools, Floats
from verified_knn._text.spreadsheet import id_headings
from verified_knn._text.words import counted
from verified_knn.cli.commands.changes import ChangeOptions
from verified_knn.cli.commands.limits import ColumnLimits, require_doubles
from verified_knn.cli.commands.options import ON_TIE, ModelDescription
from verified_knn.cli.output.certificates import Certifier
from verified_knn.cli.output.scores import SETTLED, refuse_ties
from verified_knn.cli.process import InputError
from verified_knn.cli.terminal import note, progress
from verified_knn.engine.internal import read_training
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.adapters import adapt, scaled_classifier
from verified_knn.robustness.adapters.base import TIED
from verified_knn.robustness.auditing.findings import (
    AuditedRows,
    AuditSettings,
    Feature,
    Findings,
    Provenance,
    Units,
    describe_model,
    joined_radii,
    table_header,
)
from verified_knn.robustness.auditing.tolerance import find_verdicts
from verified_knn.robustness.parallel import as_finished
from verified_knn.robustness.radius.limits import Limits
from verified_knn.spec.certificates.checker import Certificate
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.options import as_arguments


class FileAudit:
    """An audit of the model that `classify` runs, on the test rows in their files' own units.

    A point has the numeric features, with any gaps filled, and then the one-hot columns.
    """

    def __init__(
        self, train: Dataset, test: Dataset, changes: ChangeOptions, model: ModelDescription
    ) -> None:
        limits, fitted = ColumnLimits(changes, train), train.encoder.fitted
        require_doubles(train, test)
        self._train, self._test, self._model = train, test, model
        self.counts_ties = model.on_tie not in SETTLED
        classifier = VerifiedKNNClassifier(
            model.k, metric=model.metric, weights=model.weights, on_tie="lowest"
        ).fit(train.X, train.cells.labels.codes)
        classifier.classes_ = np.array(train.classes, object)  # in their order, and not as text
        self._adapter = adapt(classifier)
        if fitted.factors:
            self._adapter = scaled_classifier(classifier, fitted.factors, fitted.shifts)

        numeric, _ = train.encoder.filled(test.cells)
        points = np.hstack([numeric, np.asarray(test.X)[:, numeric.shape[1] :]])
        if model.on_tie == "raise":
            refuse_ties(self._adapter.answers(points) == TIED, str(test.sheet.path), test.rows)
        # Without tolerances, a change is measured as the model's distance sees it.
        self._unit, self._shift = np.ones(points.shape[1]), np.zeros(points.shape[1])
        self._unit[: len(fitted.factors)] = [float(1 / factor) for factor in fitted.factors]
        self._shift[: len(fitted.shifts)] = fitted.shifts
        self.units: Units = (
            "tolerance" if changes.tolerance else "scaled" if fitted.factors else "own"
        )
        self._rows = _audited_rows(
            test, train.features, points, limits.of(test, points, self._unit)
        )

    def run(
        self, norm: str, settings: AuditSettings, certify: bool, jobs: int, dask: str | None
    ) -> tuple[Findings, BaseException | None]:
        """Return the findings on the rows that were finished, and any error that cut them short.

        The work runs on the Dask cluster at the address `dask`, or else in `jobs` processes.
        """
        rows, step = self._rows, 1
        if certify:
            is_quick = (self._model.k, self._model.metric) == (1, "euclidean")
            step = _certified_batch_size(self._train.X.shape, is_quick)
        parts = [range(len(rows))[first : first + step] for first in range(0, len(rows), step)]
        job = partial(_radii, self._adapter, norm, settings, certify)
        batches = [rows.select(part) for part in parts]
        results = (
            as_finished(job, batches, jobs) if dask is None else _on_cluster(job, batches, dask)
        )
        finished, interruption = _until_interrupted(results, list(map(len, parts)))
        done = [row for position in finished for row in parts[position]]
        radii, verdicts = zip(*finished.values(), strict=True)
        found = joined_radii(radii), np.vstack(verdicts)
        findings = Findings(self._adapter, rows.select(done), *found, settings, self._provenance())
        return findings, interruption

    @cached_property
    def certifier(self) -> Certifier:
        return Certifier(self._train, read_training(self._train.X), ON_TIE[self._model.on_tie])

    def certificates(self, findings: Findings) -> Iterator[Certificate]:
        positions = np.searchsorted(self._test.rows, findings.rows.numbers).tolist()
        return self.certifier.described(findings.radii.certificates or (), self._test, positions)

    def _provenance(self) -> Provenance:
        train, test, model = self._train, self._test, self._model
        prepared = train.describe_preparation()
        if test.dropped:
            prepared.append(f"Dropped {counted(test.dropped, 'test row')} with missing values.")
        as_doubles, scale = train.encoder.denominator is None, model.table.scale
        about = {
            "Training data": train.describe(),
            "Preparation": " ".join(prepared).removesuffix("."),
            "Model": describe_model(self._adapter) + f", {scale} scaling" * bool(scale),
            "Numbers": "read as the nearest doubles" if as_doubles else "read exactly as written",
        }
        described = asdict(model, recurse=False) | train.options.given()
        del described["table"]
        hashes = {"SHA-256 of the training file": train, "SHA-256 of the test file": test}
        return Provenance(
            str(test.sheet.path),
            str(train.sheet.path),
            len(test),
            about,
            {"Options that give this model": shlex.join(as_arguments(described))}
            | {heading: _sha256(data) for heading, data in hashes.items()},
            ((np.asarray(train.X) + self._shift) * self._unit, train.y.tolist()),
        )


def _audited_rows(test: Dataset, names: list[str], points: Floats, limits: Limits) -> AuditedRows:
    width = len(test.roles.numeric)
    features = [Feature(name, place) for place, name in enumerate(names[:width])]
    for name, coded in zip(names[width:], test.cells.categories, strict=True):
        features.append(Feature(name, None, coded.cells().tolist()))
    headings = id_headings(test.id_names, table_header(features))
    ids = dict(zip(headings, test.cells.ids, strict=True))
    return AuditedRows(features, points, *limits, test.y.tolist(), test.rows, ids)


def _radii(
    model: Any, norm: str, settings: AuditSettings, certify: bool, rows: AuditedRows
) -> tuple["robustness.Radii", Bools]:
    search = partial(
        robustness.robustness_radius,
        model,
        rows.points,
        norm,
        settings.time_limit,
        bounds=(rows.low, rows.high),
        scale=rows.scale,
        steps=rows.steps,
        count_ties=settings.count_ties,
        n_jobs=1,
    )
    return find_verdicts(search, rows, settings, certify)


def _until_interrupted(
    results: Generator[tuple[int, Any], None, None], batch_sizes: Sequence[int]
) -> tuple[dict[int, Any], BaseException | None]:
    """Return each finished batch's result by its position, rising, and what cut them short."""
    finished: dict[int, Any] = {}
    interruption, done, total = None, 0, sum(batch_sizes)
    try:
        with progress("Auditing") as report, closing(results):
            report(0, total)
            for position, result in results:
                finished[position] = result
                done += batch_sizes[position]
                report(done, total)
    except (KeyboardInterrupt, Exception) as error:  # a lost worker must not cost hours of work
        if not finished:
            raise
        # Ctrl-C in compiled code arrives as the cause of a SystemError.
        interruption = error.__cause__ if isinstance(error.__cause__, KeyboardInterrupt) else error
    return {position: finished[position] for position in sorted(finished)}, interruption


def _on_cluster(
    job: Callable[[AuditedRows], Any], batches: Sequence[AuditedRows], address: str
) -> Generator[tuple[int, Any], None, None]:
    """Yield each batch's position and result, as soon as a Dask worker has finished it.

    All are submitted at once, since an adaptive cluster grows with the work that waits. joblib
    would submit a few at a time, and none to a cluster that has only one thread so far.
    """
    from distributed import Client, as_completed
    from distributed.scheduler import NoWorkerError

    try:
        client: Any = Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            note(f"The Dask cluster at {address} has no workers yet. Waiting for one.")
        positions = {future: i for i, future in enumerate(client.map(job, batches, pure=False))}
        try:
            for future in as_completed(list(positions)):  # type: ignore[no-untyped-call]
                yield positions[future], future.result()
        except NoWorkerError:  # the scheduler has a `no-workers-timeout`
            raise InputError(f"The Dask cluster at {address} has no workers. Start some.") from None


def _certified_batch_size(shape: tuple[int, ...], is_quick: bool) -> int:
    """Return how many rows share a call that certifies, since each hashes the training data.

    An interruption loses a whole batch, which must be small if a row may take all its time.
    """
    return min(64 if is_quick else 4, 1 + shape[0] * shape[1] // 500)


def _sha256(data: Dataset) -> str:
    """Return the hash of the file's bytes, after any decompression."""
    with data.sheet.source.binary() as file:
        return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()
