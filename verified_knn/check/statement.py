"""The model that a verdict is about, in plain words. Each comes from what the checker was given."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from verified_knn._text.words import counted, grouped, listed, quoted
from verified_knn.check.reader import Training
from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.model import StatedModel, prepare
from verified_knn.spec.certificates.preparation import Prepared
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.certificates.table import BARE, StatedColumn, StatedTable

_TIES = {
    None: "is certified as a tie",
    "abstain": "gets no label",
    "nearest": "goes to the tied class with the nearest row",
    "lowest": "goes to the first tied class among {}",
}


def describe_model(model: StatedModel, training: Training, most: int) -> Iterator[str]:
    """Yield lines that list up to `most` names each."""
    file, table, recipe = training.file, training.table, model.recipe
    prepared = prepare(training.data, recipe)
    points, features = prepared.points, [*training.numeric, *table.having("category")]
    vote = "the training data alone, with no vote"
    if model.k is not None:
        ties = _TIES[model.on_tie].format(listed(model.classes, most))
        vote = f"k = {model.k}, {model.metric}, {model.weights} weights. A tied vote {ties}"
    yield f"Model {model.digest}: {vote}."

    idle = _idle(features, prepared)
    used = [column for column in features if column not in idle]
    used.sort(key=lambda column: math.inf if column.place is None else column.place)
    [label], classes = table.having("label"), counted(len(points.codes), "class", "classes")
    places = {column.place for column in (label, *used)}
    unused = [name or str(j + 1) for j, name in enumerate(file.names) if j not in places]
    yield (
        f"Training data: {counted(len(points), 'row')}, {counted(len(used), 'feature')}, {classes} "
        f"in column {quoted(label.name)}. Features: {_names(used, most)}."
        + f" Not used: {listed(unused, most)}."
        * bool(unused)
    )
    if ids := table.having("id"):
        yield f"Rows are identified by {_names(ids, most)}."
    if idle:
        yield f"The pipeline makes {_names(idle, most)} the same in every training row."
    if dropped := file.size - len(points):
        lost = sorted(set(training.data.labels) - {"", *points.codes})
        no_class = f", so there is no class {listed(lost, most)}" * bool(lost)
        yield f"Missing values leave out {dropped:,} of the {file.size:,} rows{no_class}."
    yield " ".join([*describe_reading(table, most), _numbers(training, prepared)])
    yield from _steps(features, prepared, most)
    yield f"SHA-256 of the data: {points.sparse_sha256}"


def describe_reading(table: StatedTable, most: int) -> Iterator[str]:
    """Yield a sentence on each way in which a table is not plain CSV."""
    layout = {
        f"is {table.format}": table.format != "csv",
        f"has {table.delimiter!r} between cells": table.delimiter not in (None, ","),
        f"has {table.encoding!r} as its encoding": table.encoding != "utf-8",
        f"has the table in the worksheet {table.sheet!r}": table.sheet is not None,
        f"has {counted(table.skip_rows, 'line')} before the table": table.skip_rows > 0,
        "has no header": not table.header,
    }
    if any(layout.values()):
        yield f"The file {' and '.join(words for words in layout if layout[words])}."
    ways = defaultdict[str, list[StatedColumn]](list)
    for column in table.columns:
        ways["has decimal commas"] += [column] * (column.mark == ",")
        ways[f"is read without {quoted(column.unit.strip(BARE))}"] += [column] * (
            column.unit != BARE
        )
        if column.spellings:
            texts, usual = zip(*column.spellings, strict=True)
            ways[f"has {listed(texts, most)} counted as {listed(usual, most)}"].append(column)
    yield from (f"Column {_names(some, most)} {way}." for way, some in ways.items() if some)


def _numbers(training: Training, prepared: Prepared) -> str:
    recipe, rounding = prepared.fitted.recipe, prepared.rounding
    if recipe.numbers == AS_WRITTEN:
        return "Numbers are read exactly as written."
    effect = "changes none in this file"
    if rounding:
        name = quoted(training.numeric[rounding.column].name)
        effect = rounding.describe(f"row {rounding.row}, column {name}")
    steps = " Each step of the scaling rounds to a double too." * recipe.scales_doubles
    return f"Numbers are read as {recipe.numbers}, which {effect}.{steps}"


def _steps(features: Sequence[StatedColumn], prepared: Prepared, most: int) -> Iterator[str]:
    recipe = prepared.fitted.recipe
    if not recipe.is_empty:
        digits = f" Each factor has {recipe.digits} digits." * (recipe.digits is not None)
        yield f"Preparation: {recipe.describe()}.{digits}"
    for column in recipe.columns[:most]:
        yield f"  {quoted(features[column.source].name)}: {_arithmetic(column, most)}"
    if len(recipe.columns) > most:
        yield f"  and {counted(len(recipe.columns) - most, 'more column')}, which -v lists"
    if gaps := grouped(
        zip(recipe.categorical, (listed(it, most) for it in recipe.gaps), strict=False), most
    ):
        yield f"Missing categories are written {gaps}."


def _arithmetic(column: PreparedColumn, most: int) -> str:
    def number(value: float | None) -> str:
        return "refused" if value is None else repr(value)

    steps = [f"{name}{' by' * (name != 'subtract')} {x!r}" for name, x in column.steps]
    usual = number(column.otherwise) if column.is_category else ", ".join(steps) or "as it is"
    cells = defaultdict(list)
    for cell, value in column.values:
        if not (column.is_category and value == column.otherwise):
            cells[value].append("missing" if cell is None else quoted(str(cell)))
    cases = [
        f"{number(value)} if it is {' or '.join(_cut(some, most))}" for value, some in cells.items()
    ]
    return f"{', '.join(_cut(cases, most))}; otherwise {usual}" if cases else usual


def _cut(phrases: list[str], most: int) -> list[str]:
    return phrases[:most] + [f"{len(phrases) - most:,} more"] * (len(phrases) > most)


def _idle(features: Sequence[StatedColumn], prepared: Prepared) -> list[StatedColumn]:
    """Return the features from which a pipeline makes only constant columns."""
    if not (columns := prepared.fitted.recipe.columns):
        return []
    varying = {it.source for it, size in zip(columns, prepared.points.ranges, strict=True) if size}
    return [column for j, column in enumerate(features) if j not in varying]


def _names(columns: Iterable[StatedColumn], most: int) -> str:
    return listed([column.name for column in columns], most) or "none"
