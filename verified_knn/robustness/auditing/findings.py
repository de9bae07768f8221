"""What an audit asked and found, from which its summary and page are made, and its CSV file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn._text.spreadsheet import csv_cell, csv_lines
from verified_knn._text.words import counted
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.norms import metric_of
from verified_knn.robustness.radius import Radii

Units = Literal["own", "scaled", "tolerance"]

COLUMNS = ("row", "label", "actual", "lower", "upper", "exact", "example_label")


class Feature(NamedTuple):
    """A column of the user's table: a number at `place` in each point, or each row's category."""

    name: str
    place: int | None
    categories: Sequence[str] = ()


@frozen(eq=False)
class AuditedRows:
    """The rows of an audit. Each attribute but `features` has an entry for each row.

    Attributes:
        points: (m, d) As the model's adapter takes them.
        scale, steps, low, high: (m, d) As `robustness_radius` takes them.
        actual: The true labels.
        numbers: Each row's number in its file.
        ids: The cells of each identifier, by its heading.
    """

    features: Sequence[Feature]
    points: Floats
    scale: Floats
    steps: Floats
    low: Floats
    high: Floats
    actual: Sequence[str]
    numbers: Ints
    ids: Mapping[str, Sequence[str]] = field(factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def numeric(self) -> dict[int, str]:
        """The name at each place of a point that holds a number."""
        return {each.place: each.name for each in self.features if each.place is not None}

    def select(self, positions: Sequence[int]) -> "AuditedRows":
        def chosen(cells: Sequence[str]) -> list[str]:
            return [cells[i] for i in positions] if len(cells) else []

        arrays = ("points", "scale", "steps", "low", "high", "numbers")
        return evolve(
            self,
            features=[each._replace(categories=chosen(each.categories)) for each in self.features],
            actual=chosen(self.actual),
            ids={name: chosen(cells) for name, cells in self.ids.items()},
            **{name: getattr(self, name)[positions] for name in arrays},
        )


@frozen
class AuditSettings:
    """What was asked, beside what the rows and the radii say themselves.

    Attributes:
        units: What `scale` holds: 1, one unit of a scaler, or the user's tolerances.
        sizes: Those at which the user asked for robustness and astuteness.
        defaults: A sentence on the settings that the user left to their defaults, or "".
        stop_early: Whether the work on a row ends once it is known to be safe or to flip.
    """

    units: Units
    sizes: Sequence[float]
    time_limit: float | None
    count_ties: bool
    defaults: str
    stop_early: bool


@frozen(eq=False)
class Provenance:
    """Where the model and the rows came from.

    Attributes:
        test, train: The names of the files, if there are any.
        size: How many rows were to be audited.
        about: Lines for the summary, by heading.
        record: More lines, such as hashes, which only the page has.
        training: The training points, if they are known, with their labels if those are.
    """

    test: str | None
    train: str | None
    size: int
    about: Mapping[str, str]
    record: Mapping[str, str]
    training: tuple[Floats, Sequence[str] | None] | None


@frozen(eq=False, slots=False)
class Findings:
    """An audit's outcome: `radii` has a bracket for each of `rows`, which `adapter` answers.

    Attributes:
        verdicts: (m, 2) Whether each row is safe within its tolerances, and whether it can flip.
            Without tolerances, neither is true.
        disagreements: If the audit is of the exact model in place of a deployed one, the answers of
            both, in that order, at each row where they differ.
    """

    adapter: Adapter
    rows: AuditedRows
    radii: Radii
    verdicts: Bools
    settings: AuditSettings
    provenance: Provenance
    disagreements: Mapping[int, tuple[Any, Any]] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def recording(self, lines: Mapping[str, str]) -> "Findings":
        """Return the same findings, with more lines for the page's record."""
        record = {**self.provenance.record, **lines}
        return evolve(self, provenance=evolve(self.provenance, record=record))

    @cached_property
    def labels(self) -> list[str | None]:
        return _as_texts(self.radii.labels)

    @cached_property
    def example_labels(self) -> list[str | None]:
        return _as_texts(self.radii.example_labels)

    @cached_property
    def correct(self) -> Bools:
        return np.array([a == b for a, b in zip(self.labels, self.rows.actual, strict=True)], bool)

    @property
    def has_example(self) -> Bools:
        return np.isfinite(self.radii.upper)

    @property
    def has_tolerances(self) -> bool:
        return self.settings.units == "tolerance"

    @cached_property
    def fragile(self) -> Ints:
        """The correctly answered rows that have an example, with the smallest change first."""
        rows = np.flatnonzero(self.correct & self.has_example)
        return rows[np.argsort(self.radii.upper[rows], kind="stable")]

    @cached_property
    def changes(self) -> Floats:
        """The move from each row to its example, in its own units, or 0 without a number."""
        places, changes = list(self.rows.numeric), np.zeros(self.rows.points.shape)
        examples = self.radii.examples[:, places].astype(float)  # text makes them objects
        changes[:, places] = examples - self.rows.points[:, places]
        changes[self.adapter.held_cells(self.rows.points)] = 0  # a gap is NaN in an example
        return changes

    def move(self, row: int) -> Floats:
        """Return a row's change in units of the scale."""
        scale = self.rows.scale[row]
        move: Floats = self.changes[row] / np.where(scale > 0, scale, 1)
        return move

    def answers_at(self, points: Floats) -> list[str | None]:
        """Return the model's answers for pictures and estimates, with ties as for the radii."""
        adapter = asked = self.adapter
        if (view := adapter.in_units) is not None:  # so many points would take long as written
            asked, points = adapt(view.unit_model), view.rounded(points)
        if not self.settings.count_ties:
            asked = asked.by_predict()
        return _as_texts(adapter.labels_of(asked.answers(points)))


def _as_texts(labels: Sequence[Any]) -> list[str | None]:
    return [None if label is None else str(label) for label in labels]


def joined_radii(parts: Sequence[Radii]) -> Radii:
    """Join the radii of several batches of rows into one result."""
    lists = ["labels", "example_labels", *["certificates"] * (parts[0].certificates is not None)]
    joined: dict[str, Any] = {}
    for name in lists:
        joined[name] = [x for part in parts for x in getattr(part, name)]
    for name in ("lower", "upper", "exact", "examples"):
        joined[name] = np.concatenate([getattr(part, name) for part in parts])
    return evolve(parts[0], **joined)


def describe_model(adapter: Adapter) -> str:
    """Describe in a few words the classifier itself, without any pipeline around it."""
    final = adapter.final
    if (rule := final.neighbor_rule()) is None:
        return f"forest of {counted(len(final.trees()), 'tree')}" if final.is_forest else "one tree"
    kind = f"{rule.K}-NN, {metric_of(rule.metric).name} distance"
    return kind + ", votes weighted by 1/distance" * rule.weighted


def table_header(features: Sequence[Feature]) -> list[str]:
    """Return the CSV file's headings, but for those of the identifiers, which come last."""
    return [*COLUMNS, *(f"example:{each.name}" for each in features)]


def table_lines(findings: Findings) -> Iterator[str]:
    rows, radii, has_example = findings.rows, findings.radii, findings.has_example
    yield from csv_lines([[*table_header(rows.features), *rows.ids]])
    for i in range(len(findings)):
        numbers = radii.examples[i].tolist()
        example = (
            csv_cell(categories[i]) if place is None else _number(float(numbers[place]))
            for _, place, categories in rows.features
        )
        cells = [
            str(rows.numbers[i]),
            csv_cell(findings.labels[i] or ""),
            csv_cell(rows.actual[i]),
            repr(float(radii.lower[i])),
            repr(float(radii.upper[i])),
            str(radii.exact[i]).lower(),
            csv_cell(findings.example_labels[i] or ""),
            *(example if has_example[i] else [""] * len(rows.features)),
            *(csv_cell(texts[i]) for texts in rows.ids.values()),
        ]
        yield ",".join(cells) + "\n"


def _number(value: float) -> str:
    return "" if math.isnan(value) else repr(value)
