"""The training data that each certificate is judged against, read from the raw file."""

from collections.abc import Callable, Iterator
from pathlib import Path

from attrs import evolve, frozen

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.columns.names import Names
from verified_knn.cli.input.columns.roles import Roles, assign_roles, describe
from verified_knn.cli.input.formats import open_sheet
from verified_knn.cli.input.formats.delimited import DelimitedSheet
from verified_knn.cli.input.formats.libsvm import LibsvmSheet
from verified_knn.cli.input.layout import EVERY_TEXT_COLUMN, Layout
from verified_knn.cli.input.raw import raw_data, sparse_data
from verified_knn.cli.input.sheet import Sheet
from verified_knn.cli.terminal import progress
from verified_knn.spec.certificates import (
    InvalidCertificate,
    RawData,
    Recipe,
    TrainingData,
    is_about,
    recipe_of,
)
from verified_knn.spec.certificates.readings import AS_WRITTEN


@frozen(eq=False)
class Subject:
    sheet: Sheet
    roles: Roles
    data: TrainingData | RawData

    def describe(self) -> str:
        labels = self.data.labels
        return describe(self.sheet, self.roles, len(labels), len(set(labels)))

    def doubts(self) -> Iterator[str]:
        yield from self.roles.doubts
        if len(set(self.data.labels)) == 1:
            yield f"Every training row has the label {quoted(self.data.labels[0])}."


class Subjects:
    """The file is split once, and read once for each way in which certificates prepare it."""

    @progress("Reading the training data")
    def __init__(self, path: Path, layout: Layout) -> None:
        self._layout, self._sheet = layout, open_sheet(path, layout)
        if isinstance(self._sheet, DelimitedSheet):
            self._sheet.use_arrow = False
        self._blocks = list(self._sheet.blocks())
        if not self._blocks:
            raise self._sheet.no_rows_error()
        typed = [text for text in layout.categorical if text != EVERY_TEXT_COLUMN]
        asked = Names(self._sheet).many(typed, "--categorical") if typed else []
        self._categorical = [self._sheet.names[column] for column in asked]
        self._read: dict[object, list[Subject | InputError]] = {}

    def of(self, certificate: object) -> Subject:
        """By the way of taking the columns that gives its hash, or else by the usual way."""
        recipe = recipe_of(certificate)
        self._require_what_was_asked(recipe)
        read = self._read.setdefault((recipe.is_empty, recipe.missing, recipe.categorical), [])
        for position, way in enumerate(self._ways(recipe)):
            if position == len(read):
                try:
                    read.append(way(recipe))
                except InputError as error:
                    read.append(error)
            if isinstance(found := read[position], Subject) and is_about(certificate, found.data):
                return found
        if isinstance(read[0], InputError):
            raise read[0]
        return read[0]

    def _ways(self, recipe: Recipe) -> list[Callable[[Recipe], Subject]]:
        if recipe.is_empty:
            return [self._as_usual, self._plainly]
        return [self._as_usual, self._with_all_text] if recipe.categorical else [self._as_usual]

    def _require_what_was_asked(self, recipe: Recipe) -> None:
        layout = self._layout
        for option in ("scale", "missing"):
            if (asked := getattr(layout, option)) not in (None, getattr(recipe, option)):
                raise InvalidCertificate(f"it was not made with --{option} {asked}")
        if absent := [name for name in self._categorical if name not in recipe.categorical]:
            raise InvalidCertificate(f"it was not made with --categorical {listed(absent)}")
        if absent := [name for name in recipe.categorical if name not in self._sheet.names]:
            raise InvalidCertificate(
                f"preparation.categorical has {listed(absent)}, which the training file lacks"
            )

    def _as_usual(self, recipe: Recipe) -> Subject:
        sheet = self._sheet
        layout = evolve(self._layout, missing=recipe.missing, categorical=recipe.categorical)
        roles = assign_roles(sheet, self._blocks, layout)
        if recipe.is_empty and isinstance(sheet, LibsvmSheet):
            return Subject(sheet, roles, sparse_data(self._blocks, roles))
        raw = raw_data(sheet, self._blocks, roles, layout)
        is_plain = recipe.is_empty and not raw.categorical
        return Subject(sheet, roles, _as_it_is(raw) if is_plain else raw)

    def _with_all_text(self, recipe: Recipe) -> Subject:
        """`--categorical` without a list may find another label than the same columns by name."""
        layout = evolve(self._layout, missing=recipe.missing, categorical=(EVERY_TEXT_COLUMN,))
        roles = assign_roles(self._sheet, self._blocks, layout)
        named = sorted({self._sheet.names.index(name) for name in recipe.categorical})
        if not set(roles.categorical) <= set(named) <= set(roles.features):
            raise InputError("The certificate's categories are not those of the file.")
        numeric = [column for column in roles.numeric if column not in named]
        roles = evolve(roles, numeric=numeric, categorical=named)
        return Subject(self._sheet, roles, raw_data(self._sheet, self._blocks, roles, layout))

    def _plainly(self, recipe: Recipe) -> Subject:
        """With the last column as the label, and every other as a feature.

        Release 0.1.0 read every file in this way, and so may a program that fits the classifier.
        """
        sheet, layout, names = self._sheet, self._layout, Names(self._sheet)
        ignored = names.many(layout.ignore, "--ignore")
        used = [j for j, name in enumerate(sheet.names) if name and j not in ignored]
        if isinstance(sheet, LibsvmSheet) or layout.features or layout.ids or len(used) < 2:
            raise InputError(f"{sheet.path} cannot be read plainly.")
        label = used[-1] if layout.label is None else names.one(layout.label, "--label")
        doubt = (
            "These certificates take the columns as just listed, which is not how the other "
            "commands would take them. Check that the label and the features are those you meant."
        )
        roles = Roles([column for column in used if column != label], [], label, [], [doubt])
        return Subject(sheet, roles, _as_it_is(raw_data(sheet, self._blocks, roles, layout)))


def _as_it_is(raw: RawData) -> TrainingData:
    return TrainingData((row.numbers for row in raw.rows), raw.labels, AS_WRITTEN)
