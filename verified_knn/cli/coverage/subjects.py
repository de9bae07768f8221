"""The training data that each certificate is judged against, read from the raw file.

A certificate does not say which columns it used. So where the commands would ask, and where
release 0.1.0 read a file in another way, its hash decides.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import tee
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from verified_knn.cli.coverage.exact import column_of, exact_blocks, raw_rows, sparse_rows
from verified_knn.cli.errors import listed, quoted
from verified_knn.cli.terminal import progress
from verified_knn.spec import SparseVectors, exact
from verified_knn.spec.certificates import (
    InvalidCertificate,
    RawData,
    RawRow,
    Recipe,
    TrainingData,
    is_about,
    recipe_of,
)
from verified_knn.spec.certificates.data import MAX_ZEROS
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.notation import Notation, usual_spellings
from verified_knn.tables.options import (
    EVERY_TEXT_COLUMN,
    LAYOUT,
    TableError,
    TableOptions,
    gathering_faults,
)
from verified_knn.tables.roles import Roles, assign_roles
from verified_knn.tables.sheet import RowBlock, Sheet
from verified_knn.tables.source import Source

_UNUSUAL = (
    "These certificates take the columns as just listed, which is not how the other commands would "
    "take them unasked. Check that the label and the features are those you meant."
)


@frozen(eq=False)
class Subject:
    """One reading of the training file.

    Attributes:
        is_usual: Whether the other commands take its columns so, given the same options.
        merges: Whether texts that differ only in letter case count as one.
        by_doubles: As for `sparse_rows`.
        padding: The columns of zeros that LIBSVM rows have for indices that only queries have.
    """

    sheet: Sheet
    blocks: list[RowBlock]
    roles: Roles
    data: TrainingData | RawData
    is_usual: bool = True
    merges: bool = True
    by_doubles: bool = False
    padding: int = 0
    notes: list[str] = field(factory=list)

    @property
    def numeric(self) -> list[str]:
        """The names of the numeric features."""
        names = [self.sheet.names[column] for column in self.roles.numeric]
        return names + ["an index of the queries"] * self.padding

    def known_texts(self) -> list[set[str]]:
        """The classes, and then each categorical feature's categories."""
        rows = self.data.rows if isinstance(self.data, RawData) else ()
        return [set(self.data.labels), *map(set, zip(*(row.texts for row in rows), strict=True))]

    def row_names(self) -> Sequence[object]:
        """Each row's first identifier, or else its number."""
        if not self.roles.ids:
            return range(len(self.data.labels))
        return [cell for block in self.blocks for cell in block.cells(self.roles.ids[0])]

    def describe(self) -> str:
        labels = self.data.labels
        padding = f". Columns of zeros for other indices: {self.padding:,}" * bool(self.padding)
        return self.roles.describe(self.sheet, len(labels), len(set(labels))) + padding

    def doubts(self) -> Iterator[str]:
        if not self.is_usual:
            yield _UNUSUAL
        if len(set(self.data.labels)) == 1:
            yield f"Every training row has the label {quoted(self.data.labels[0])}."


class Subjects:
    """The file is split once, and read once for each way in which certificates take it."""

    @progress("Reading the training data")
    def __init__(self, path: Path, options: TableOptions) -> None:
        self._options, self._source = options, Source(path)
        self._sheet, self._blocks = gathering_faults(self._split, options)
        typed = [text for text in options.categorical if text != EVERY_TEXT_COLUMN]
        self._categorical = [
            self._sheet.names[j] for j in self._sheet.select(typed, "--categorical")
        ]
        self._readings: dict[object, Iterator[Subject]] = {}

    def of(self, certificate: object) -> Subject:
        """The reading of the file that has the certificate's hash, or else the first one."""
        recipe = recipe_of(certificate)
        self._require_what_was_asked(recipe)
        assert isinstance(certificate, dict)
        width = Fields(certificate).object("data").whole("columns") * self._sheet.is_sparse
        key = recipe.is_empty, recipe.missing, recipe.categorical, width
        self._readings[key], readings = tee(self._readings.get(key) or self._read(recipe, width))
        first = next(readings)
        if is_about(certificate, first.data):
            return first
        return next((each for each in readings if is_about(certificate, each.data)), first)

    def _split(self, options: TableOptions) -> tuple[Sheet, list[RowBlock]]:
        sheet = open_sheet(self._source, options)
        if not (blocks := exact_blocks(sheet)):
            raise sheet.no_rows_error()
        return sheet, blocks

    def _require_what_was_asked(self, recipe: Recipe) -> None:
        for option in ("scale", "missing"):
            if (asked := getattr(self._options, option)) not in (None, getattr(recipe, option)):
                raise InvalidCertificate(f"it was not made with --{option} {asked}")
        if absent := [name for name in self._categorical if name not in recipe.categorical]:
            raise InvalidCertificate(f"it was not made with --categorical {listed(absent)}")
        if absent := [name for name in recipe.categorical if name not in self._sheet.names]:
            raise InvalidCertificate(
                f"preparation.categorical has {listed(absent)}, which the training file lacks"
            )

    def _read(self, recipe: Recipe, width: int) -> Iterator[Subject]:
        """Yield the readings that a certificate may be about. If there is none, say why."""
        asked = evolve(self._options, missing=recipe.missing, categorical=recipe.categorical)
        choices, errors = [], []
        try:
            choices.append((gathering_faults(self._roles, asked), True))
        except TableError as error:
            errors.append(error)
            for changes in error.suggestions:
                if changes and changes.keys() <= {"label", "features", "id"}:
                    with suppress(TableError):
                        choices.append((self._roles(asked.with_changes(changes)), False))
        if recipe.is_empty and (plain := self._plain_roles()):
            choices.append((plain, False))
        is_read = False
        for roles, is_usual in choices:
            try:
                read = self._sparse if self._sheet.is_sparse else self._dense
                for subject in read(roles, recipe, width):
                    is_read = True
                    yield evolve(subject, is_usual=is_usual)
            except TableError as error:
                errors.append(error)
        if not is_read:
            raise errors[0]

    def _roles(self, options: TableOptions) -> Roles:
        is_same = all(getattr(options, name) == getattr(self._options, name) for name in LAYOUT)
        return assign_roles(
            *((self._sheet, self._blocks) if is_same else self._split(options)), options
        )

    def _plain_roles(self) -> Roles | None:
        """The last column as the label and every other as a feature, as a program may take them."""
        sheet, options = self._sheet, self._options
        ignored = sheet.select(options.ignore, "--ignore")
        used = [j for j, name in enumerate(sheet.names) if name and j not in ignored]
        if sheet.is_sparse or options.features or options.id or len(used) < 2:
            return None
        label = used[-1] if options.label is None else sheet.select([options.label], "--label")[0]
        notation = Notation(mark="," if options.decimal_comma else None)
        numeric = [column for column in used if column != label]
        return Roles(numeric, [], label, [], dict.fromkeys(numeric, notation))

    def _dense(self, roles: Roles, recipe: Recipe, width: int) -> Iterator[Subject]:
        """Yield the data with one spelling for each text, and then with the texts as they are."""
        sheet, blocks, choice = self._sheet, self._blocks, self._options.spellings
        rows = list(raw_rows(sheet, blocks, roles, recipe.missing is not None))
        places = [roles.label, *roles.categorical]
        written = [column_of(blocks, column) for column in places]
        if recipe.missing is None and "" in written[0]:
            assert roles.label is not None
            raise TableError(
                f"{sheet.place(written[0].index(''), roles.label)}: the label is empty."
            )
        merged, notes = [], [*sheet.notes, *roles.notes]
        for column, cells in zip(places, written, strict=True):
            usual = usual_spellings(Counter(cells), choice, column in sheet.nominal)
            merged.append([usual.get(text, text) for text in cells])
        versions = [merged, written] if merged != written and choice is None else [merged]
        for labels, *texts in versions:
            raw = [RawRow(row.numbers, [cells[i] for cells in texts]) for i, row in enumerate(rows)]
            data: Any = RawData(raw, labels, tuple(sheet.names[j] for j in roles.categorical))
            if recipe.is_empty and not texts:
                data = TrainingData((row.numbers for row in rows), labels, AS_WRITTEN)
            merges = choice != "keep" and [labels, *texts] == merged
            yield Subject(sheet, blocks, roles, data, merges=merges, notes=notes)

    def _sparse(self, roles: Roles, recipe: Recipe, width: int) -> Iterator[Subject]:
        """Yield a LIBSVM file as it is written, and then as release 0.1.0 read it."""
        labels, own = column_of(self._blocks, 0), len(roles.numeric)
        is_too_wide = not recipe.is_empty and width * len(labels) > MAX_ZEROS
        width = own if self._options.features or is_too_wide else max(width, own)
        for by_doubles in (False, True):
            rows = sparse_rows(self._blocks, roles.numeric, by_doubles)
            if recipe.is_empty:
                data: Any = TrainingData(SparseVectors(rows, width), labels, AS_WRITTEN)
            else:
                dense = ([exact(row.get(j, 0)) for j in range(width)] for row in rows)
                data = RawData(list(map(RawRow, dense)), labels)
            yield Subject(
                self._sheet, self._blocks, roles, data, by_doubles=by_doubles, padding=width - own
            )
