"""Descriptions of files to offer the strict reader. They are guesses, and none is trusted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve

from verified_knn.check.reader import FileCells, StatedQueries, TrainingFile, notation_of, read_file
from verified_knn.spec.certificates import Recipe
from verified_knn.spec.certificates.model import prepare
from verified_knn.spec.certificates.table import NUMERIC, StatedTable
from verified_knn.tables.columns import columns_of, notations_of
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.formats.delimited import DelimitedSheet
from verified_knn.tables.matching import match_roles, open_queries
from verified_knn.tables.notation import composed
from verified_knn.tables.options import LAYOUT, TableError, TableOptions
from verified_knn.tables.roles import Roles, assign_roles, describe_layout, describe_table
from verified_knn.tables.sheet import RowBlock, Sheet
from verified_knn.tables.source import Source
from verified_knn.tables.spellings import Spellings, usual_spellings

_ROLES = NUMERIC, ["category"], ["label"], ["id"]  # in the order of the fields of `Roles`


class SplitSheet(NamedTuple):
    """A file as the other commands split it."""

    sheet: Sheet
    blocks: list[RowBlock]

    @classmethod
    def of(cls, sheet: Sheet) -> "SplitSheet":
        if isinstance(sheet, DelimitedSheet):
            sheet.use_arrow = False  # so that checking a CSV file loads no compiled library
        if not (blocks := list(sheet.blocks())):
            raise sheet.no_rows_error()
        return cls(sheet, blocks)

    @property
    def size(self) -> int:
        return sum(map(len, self.blocks))

    def counts(self, place: int) -> Counter[str]:
        return Counter(composed(cell) for block in self.blocks for cell in block.cells(place))


class Proposals:
    """Guesses at how to read one training file, under the `options` that `check` was given."""

    def __init__(self, path: Path, options: TableOptions) -> None:
        self.options, self.source = options, Source(path)
        self.file = cache(partial(read_file, self.source))  # for each layout, by the strict reader
        self._blocks: dict[object, list[RowBlock]] = {}
        self._split = cache(self._open_training)
        self._columns = cache(lambda layout: columns_of(*self._split(layout)))
        self._counts = cache(lambda layout, place: self._split(layout).counts(place))

    def split(self, options: TableOptions) -> SplitSheet:
        return self._split(_layout_in(options))

    def usual(self, options: TableOptions) -> list[StatedTable]:
        """Return what `classify` reads with these options, and then that with no spelling merged.

        Raises the `TableError` with which it would refuse the file's columns.
        """
        return self._spelled(assign_roles(*self.split(options), options), options)

    def spellings(self, place: Any, options: TableOptions) -> tuple[tuple[str, str], ...]:
        """Return the pairs of texts in a column that `classify` takes as one, or asks about."""
        is_declared = place in self.split(options).sheet.nominal
        counts = self._counts(_layout_in(options), place)
        return tuple(sorted(usual_spellings(counts, options.spellings, is_declared).items()))

    def text_columns(self, options: TableOptions) -> set[int]:
        columns = self._columns(_layout_in(options))
        return {column.place for column in columns if column.kind in ("text", "date")}

    def by_name(
        self, stated: StatedTable, options: TableOptions, label: object
    ) -> Iterator[StatedTable]:
        """Yield tables that have the stated columns, wherever those stand in the file.

        If no label's column is stated, each that has the text `label` is tried.
        """
        sheet = self.split(options).sheet
        numeric, categorical, labels, ids = (
            [sheet.find(column.name) for column in stated.having(*roles)] for roles in _ROLES
        )
        if None in numeric + categorical + labels or sheet.is_sparse:
            return
        others = [j for j in range(len(sheet.names)) if j not in numeric + categorical]
        for place in labels or self._having(label, others, options):
            places: Any = numeric, categorical, place, [j for j in ids if j is not None]
            yield from self._with_notations(Roles(*places), options)
        # scikit-learn turns a nullable column of whole labels into floats, such as 2.0.
        whole = label.removesuffix(".0") if isinstance(label, str) else label
        for place in () if labels else self._having(whole, others, options):
            texts = sorted(self._counts(_layout_in(options), place))
            if all(text.removeprefix("-").isdecimal() for text in texts):
                places = numeric, categorical, place, []
                table = self._with_notations(Roles(*places), options)[-1]
                floats = tuple((text, f"{text}.0") for text in texts)
                columns = (
                    it._replace(spellings=floats) if it.place == place else it
                    for it in table.columns
                )
                yield table._replace(columns=tuple(columns))

    def every_choice(
        self, count: int, options: TableOptions, label: object
    ) -> Iterator[StatedTable]:
        """Yield the tables with so many numeric features, and the categories of the options."""
        sheet = self.split(options).sheet
        if sheet.is_sparse:
            return
        categorical = sheet.select(options.categorical, "--categorical")
        taken = {*categorical, *sheet.select(options.ignore + options.id, "--ignore or --id")}
        free = [it for it in self._columns(_layout_in(options)) if it.place not in taken]
        labels = sheet.select([options.label] if options.label else (), "--label")
        for place in labels or self._having(label, [column.place for column in free], options):
            numeric = [it.place for it in free if it.kind in NUMERIC and it.place != place]
            for some in combinations(numeric, count):
                yield from self._with_notations(Roles(list(some), categorical, place), options)

    def queries(
        self, path: Path, training: TrainingFile, recipe: Recipe
    ) -> Iterator[StatedQueries]:
        """Yield the ways to read a file of queries, with that of `classify` first."""
        source = Source(path)
        split, roles, options = self._open_queries(source, training.table)
        file = read_file(source, describe_layout(split.sheet, options), training.file)
        kept = prepare(training.data, recipe).rows
        columns = [training.data.labels, *getattr(training.data, "texts", ())]
        known = [{cells[row] for row in kept} for cells in columns]
        spellings = {}
        for place, texts in zip([roles.label, *roles.categorical], known, strict=True):
            if place is not None:
                spell = Spellings(texts, options.spellings != "keep")
                spellings[place] = {x: spell(x) for x in split.counts(place) if spell(x) != x}
        readings = [(recipe.numbers, False)]
        if recipe.is_empty:  # a model that was fitted on whole numbers may be asked about doubles
            readings = [(recipe.numbers, "64" in recipe.numbers), *readings, ("float64", False)]
        tables = (describe_table(split.sheet, roles, options, each) for each in (spellings, {}))
        for table in dict.fromkeys(tables):
            yield from (StatedQueries(file, table, *reading) for reading in dict.fromkeys(readings))

    def output(self, path: Path, training: TrainingFile, is_kept_rows: bool) -> FileCells:
        """Read a command's output. The rows that `harden` keeps may be laid out as they were."""
        source, table, options = Source(path), training.table, TableOptions(header=True)
        if is_kept_rows:
            options = self.options if table.format == "csv" else options
            header = table.header or table.format != "csv"
            options = evolve(options, header=header, encoding=table.encoding)
        layout = describe_layout(open_sheet(source, options), options)
        return read_file(source, layout, training.file if is_kept_rows else None)

    def _open_training(self, layout: TableOptions) -> SplitSheet:
        """Split the training file. Layouts that find the same table share its rows."""
        sheet = open_sheet(self.source, layout)
        if (found := (describe_layout(sheet, layout), *sheet.names)) not in self._blocks:
            self._blocks[found] = SplitSheet.of(sheet).blocks
        return SplitSheet(sheet, self._blocks[found])

    def _open_queries(
        self, source: Source, table: StatedTable
    ) -> tuple[SplitSheet, Roles, TableOptions]:
        """Open the file with the options as they are, or else laid out as the training file is."""
        layout, errors = layout_of(table), []
        training = self.split(TableOptions(**layout)).sheet
        for names in ([], ["encoding", "header"], layout):
            given = {name: layout[name] for name in names}
            options = evolve(self.options, **given, features=(), ignore=())
            try:
                split = SplitSheet.of(open_queries(source, training, options))
                first = split.blocks[0]
                roles = match_roles(split.sheet, first, training, _roles_in(table), options)
            except TableError as error:
                errors.append(error)
            else:
                return split, roles, options
        raise errors[0]

    def _having(self, label: object, places: Sequence[int], options: TableOptions) -> Iterator[int]:
        """Yield the columns that have this label, or all if it is no text, with the last first."""
        counts = partial(self._counts, _layout_in(options))
        return (j for j in places[::-1] if not isinstance(label, str) or label in counts(j))

    def _with_notations(self, roles: Roles, options: TableOptions) -> list[StatedTable]:
        columns = self._columns(_layout_in(options))
        numeric, sheet = [columns[j] for j in roles.numeric], self.split(options).sheet
        notations = notations_of(sheet, numeric, options.decimal_comma)
        return self._spelled(evolve(roles, notations=notations), options)

    def _spelled(self, roles: Roles, options: TableOptions) -> list[StatedTable]:
        """Return the table of these roles with the usual spellings merged, and then with none."""
        sheet, places = self.split(options).sheet, [roles.label or 0, *roles.categorical]
        usual = {j: dict(self.spellings(j, options)) for j in places}
        return [describe_table(sheet, roles, options, each) for each in (usual, {})]


def layout_of(table: StatedTable) -> dict[str, Any]:
    """Return the options that find a table in its file."""
    return {name: getattr(table, name) for name in LAYOUT if name != "decimal_comma"}


def _layout_in(options: TableOptions) -> TableOptions:
    return TableOptions(**{name: getattr(options, name) for name in LAYOUT})


def _roles_in(table: StatedTable) -> Roles:
    numeric, categorical, [label], ids = (
        [column.place or 0 for column in table.having(*roles)] for roles in _ROLES
    )
    notations = dict(zip(numeric, map(notation_of, table.having(*NUMERIC)), strict=True))
    return Roles(numeric, categorical, label, ids, notations)
