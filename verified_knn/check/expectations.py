"""Whether a model is the one that the person checking has in mind.

An option that the model contradicts makes its certificates invalid. Whatever else `classify` would
not have done unasked is a doubt, which `--model` settles. Neither can make a verdict untrue.
"""

import codecs
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache, partial
from itertools import count
from typing import Any

from attrs import evolve

from verified_knn._text.words import listed, quoted
from verified_knn.check.compare import Matches
from verified_knn.check.formats import stored_values
from verified_knn.check.proposals import Proposals, layout_of
from verified_knn.check.reader import StatedQueries, TrainingFile, notation_of
from verified_knn.spec.certificates import InvalidCertificate, RawData, Recipe
from verified_knn.spec.certificates.model import StatedModel, prepare
from verified_knn.spec.certificates.preparation import statistics_of
from verified_knn.spec.certificates.readings import AS_WRITTEN, NumberColumn
from verified_knn.spec.certificates.table import NUMERIC, TEXT_FORMATS, StatedColumn, StatedTable
from verified_knn.tables.options import EVERY_TEXT_COLUMN, TableError, TableOptions, as_arguments
from verified_knn.tables.spellings import is_same_word, natural_order
from verified_knn.tables.units import MAX_PLACES, MAX_UNITS, Extent, choose_units

_FEATURES = (*NUMERIC, "category")
_COLUMN_OPTIONS = {"label", "features", "id", "ignore", "categorical", "spellings"}


class Expectations:
    """What was asked of `check`, beside the options on the table, which `proposals` has.

    Args:
        vote: Those of `k`, `metric`, `weights` and `on_tie` that were given.
        digests: The models that were named with `--model`.
    """

    def __init__(
        self,
        proposals: Proposals,
        vote: Mapping[str, Any],
        digests: Sequence[str],
        allow_rounding: bool,
    ) -> None:
        self._proposals, self._options, self._vote = proposals, proposals.options, dict(vote)
        self._digests, self._allow_rounding = digests, allow_rounding
        self._usual_recipe = cache(_usual_recipe)
        self.on_tie: str | None = vote.get("on_tie")

    def enforce(self, model: StatedModel, training: TrainingFile) -> StatedModel:
        """Raise `InvalidCertificate` if the model contradicts an option, and else return it.

        A model that leaves ties open is given the rule of `--on-tie`.
        """
        if self._digests and model.digest not in self._digests:
            raise InvalidCertificate(f"its model is {model.digest}, which --model does not name")
        if model.k is not None and model.on_tie is None and self.on_tie:
            labels = prepare(training.data, model.recipe).points.codes
            classes = tuple(natural_order(labels)) if self.on_tie == "lowest" else ()
            model = model._replace(on_tie=self.on_tie, classes=classes)
        given, recipe = self._options.given() | self._vote, model.recipe
        stated = {name: getattr(model, name) for name in self._vote}
        stated |= {"scale": recipe.scale, "missing": recipe.missing}
        holds = {name: given.get(name) == value for name, value in stated.items()}
        holds |= self._layout_options_met(training.table) | self._column_options_met(training.table)
        if broken := {name: value for name, value in given.items() if not holds.get(name, True)}:
            raise InvalidCertificate(f"it was not made with {shlex.join(as_arguments(broken))}")
        return model

    def doubts(self, model: StatedModel, training: TrainingFile) -> list[str]:
        """Return a clause for each way in which `classify` would have built another model."""
        if self._digests:
            return []
        recipe, doubts = model.recipe, list(self._doubts_on_table(training.table, model.recipe))
        if model.classes and list(model.classes) != natural_order(model.classes):
            doubts.append("it settles ties by its own order of the classes")
        if recipe.columns:
            return [*doubts, "it transforms the features with constants of its own"]
        if recipe == (usual := self._usual_recipe(training, recipe)):
            return doubts
        if recipe.scale:
            return [*doubts, "it rounds the scaling in another way"]
        ours, theirs = (prepare(training.data, each).points for each in (recipe, usual))
        if ours.sparse_sha256 != theirs.sparse_sha256 and not self._allow_rounding:
            doubts.append(f"it reads numbers as {recipe.numbers}, and not as {usual.numbers}")
        return doubts

    def doubts_on_queries(
        self, model: StatedModel, training: TrainingFile, matches: Matches, usual: StatedQueries
    ) -> list[str]:
        """Return a clause for each way in which the queries were not read as `usual` reads them."""
        if self._digests or model.recipe.columns:
            return []
        queries, numbers = matches.queries, self._usual_recipe(training, model.recipe).numbers
        doubts = [] if queries.table == usual.table else ["it keeps apart spellings in the queries"]
        is_other = (queries.numbers, queries.keeps_whole) != (numbers, usual.keeps_whole)
        if is_other and (matches.rounding or numbers != AS_WRITTEN) and not self._allow_rounding:
            doubts.append(f"it reads the queries as {queries.numbers}")
        return doubts

    def _layout_options_met(self, table: StatedTable) -> dict[str, bool]:
        """Return whether the table agrees with each option on layout that applies to its format.

        The others may be meant for the queries, if their format is another.
        """
        options, marks = self._options, {column.mark for column in table.having(*NUMERIC)}
        holds = {}
        if table.format in ("csv", "workbook"):
            holds["header"] = options.header == table.header
            holds["skip_rows"] = options.skip_rows <= table.skip_rows
        if table.format == "csv":
            holds["delimiter"] = options.delimiter == table.delimiter
            holds["decimal_comma"] = ",."[bool(options.decimal_comma)] not in marks
        if table.format in TEXT_FORMATS:
            holds["encoding"] = _codec(options.encoding) == _codec(table.encoding)
        if table.format == "workbook" and options.sheet:
            sheet = self._proposals.split(evolve(options, skip_rows=0)).sheet
            holds["sheet"] = sheet.layout["sheet"] == table.sheet
        return holds

    def _column_options_met(self, table: StatedTable) -> dict[str, bool]:
        """Return whether the table agrees with each option on columns."""
        options = self._options
        if not options.given().keys() & _COLUMN_OPTIONS:
            return {}
        laid_out = evolve(options, **layout_of(table))
        sheet = self._proposals.split(laid_out).sheet

        def select(option: str, typed: Iterable[str | None]) -> set[int]:
            return set(sheet.select([x for x in typed if x and x != EVERY_TEXT_COLUMN], option))

        label = select("--label", [options.label])
        named = select("--categorical", options.categorical)
        features, ids = select("--features", options.features), select("--id", options.id)
        ignored = select("--ignore", options.ignore)
        labels, used = _places(table, "label"), _places(table, *_FEATURES)
        if sheet.is_sparse and not used:
            used = set(range(1, len(sheet.names))) - _places(table, "ignored")
        if EVERY_TEXT_COLUMN in options.categorical:
            named |= self._proposals.text_columns(laid_out) & used
        merged = {column.place: column.spellings for column in table.having("label", "category")}
        return {
            "label": label == labels,
            "features": used == features | named,
            "id": not (ids - label) & (used | labels),
            "ignore": not (ignored - label) & (used | labels),
            "categorical": _places(table, "category") == named | (sheet.nominal & used),
            "spellings": all(
                x == self._proposals.spellings(j, laid_out) for j, x in merged.items()
            ),
        }

    def _doubts_on_table(self, table: StatedTable, recipe: Recipe) -> Iterator[str]:
        asked = evolve(self._options, missing=recipe.missing)
        if table.format != "libsvm":
            asked = evolve(asked, categorical=(*asked.categorical, EVERY_TEXT_COLUMN))
        try:
            usual = self._proposals.usual(asked)[0]
        except TableError as error:
            cause = error.faults[0].message.partition(". ")[0].removesuffix(".")
            yield f"classify would ask how to read it ({cause})"
            return
        if _location(usual) != _location(table):
            yield "it finds the table elsewhere in the file"
            return
        if _places(usual, "label") != _places(table, "label"):
            yield f"its label is not {quoted(usual.having('label')[0].name)}"
        if table.format == "libsvm":
            if table.columns != usual.columns:
                yield "it takes only some of the indices"
            return
        if names := _lacking(table, usual):
            yield f"it uses {listed(names, 40)}"
        if names := _lacking(usual, table):
            yield f"it leaves out {listed(names, 40)}"
        usual_at = {column.place: column for column in usual.columns}
        for column in table.having("label", *_FEATURES):
            if not self._reads_as_usual(column, usual_at.get(column.place, column), asked):
                yield f"it reads the cells of {quoted(column.name)} in another way"

    def _reads_as_usual(
        self, column: StatedColumn, usual: StatedColumn, options: TableOptions
    ) -> bool:
        if column.role in NUMERIC:
            return usual.role not in NUMERIC or notation_of(column) == notation_of(usual)
        is_sure = options.spellings or all(map(is_same_word, column.spellings))
        merged = self._proposals.spellings(column.place, options) if is_sure else None
        return column.spellings == merged


def _usual_recipe(training: TrainingFile, recipe: Recipe) -> Recipe:
    """Return the same steps, with the reading and the digits that `classify` would choose."""
    data, kept = training.data, prepare(training.data, recipe).rows
    if isinstance(data, RawData):
        every, texts = data.numbers, [[cells[row] for row in kept] for cells in data.texts]
        numbers = [column.select(kept) for column in every]
    else:  # of a sparse table only the values count, and one column can hold them
        values = [x for row in data.scaled_nonzeros() for _, x in row]
        every, texts = [NumberColumn(values, data.scale)], []
        numbers = every
    places, sizes = _extent(every)
    most, largest = max(places, default=0), max(sizes, default=0)
    extent = None
    if most <= MAX_PLACES and largest * 10**most <= MAX_UNITS:
        extent = _extent(numbers)
        extent = extent if recipe.scale else Extent([most], [max(extent.sizes, default=0)])
    statistics = partial(statistics_of, numbers, texts, evolve(recipe, numbers=AS_WRITTEN))
    has_long_integer = largest >= 2**53 and _has_long_integer(training)
    return choose_units(recipe, statistics, extent, has_long_integer)[0]


def _extent(columns: Sequence[NumberColumn]) -> Extent:
    places, sizes = [], []
    for numerators, denominator in columns:
        present = [n for n in numerators if n]
        least = denominator // math.gcd(denominator, *present)
        places.append(next(n for n in count() if 10**n % least == 0 or n > MAX_PLACES))
        sizes.append(max(map(abs, present), default=0) / denominator)
    return Extent(places, sizes)


def _has_long_integer(training: TrainingFile) -> bool:
    """Return whether a cell spells out a whole number that no double holds."""
    if training.table.format == "libsvm":
        rows = stored_values(training.file, training.numeric)
        cells: Iterable[tuple[str, Any]] = ((x, Decimal(x)) for row in rows for x in row.values())
    else:
        cells = (
            it for each in training.numeric for it in training.file.numbers(each, True).items()
        )
    return any(x and "e" not in text.lower() and x == int(x) != float(x) for text, x in cells)


def _location(table: StatedTable) -> StatedTable:
    """Return where a table is in its file, with one name for each encoding."""
    return table._replace(columns=(), encoding=_codec(table.encoding))


def _places(table: StatedTable, *roles: str) -> set[Any]:
    return {column.place for column in table.having(*roles)}


def _lacking(table: StatedTable, other: StatedTable) -> list[str]:
    """Return the names of the features of `table` that are none in `other`."""
    places = _places(other, *_FEATURES)
    return [column.name for column in table.having(*_FEATURES) if column.place not in places]


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        return encoding
