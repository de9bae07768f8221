"""What a verdict is about, in plain words: the model, and the changes that its radii speak of.

Every word comes from what the checker was given.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from verified_knn._text.figures import interval, short
from verified_knn._text.words import counted, grouped, listed, quoted
from verified_knn.check.claims import Claim
from verified_knn.check.reader import TrainingFile
from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.model import StatedModel, prepare
from verified_knn.spec.certificates.preparation import Prepared
from verified_knn.spec.certificates.radius import Limit
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.certificates.table import BARE, StatedColumn, StatedTable

_TIES = {
    None: "is certified as a tie",
    "abstain": "gets no label",
    "nearest": "goes to the tied class with the nearest row",
    "lowest": "goes to the first tied class among {}",
}


def describe_model(model: StatedModel, training: TrainingFile, most: int) -> Iterator[str]:
    """Yield lines on a model and its training data, which list up to `most` names each."""
    file, table, recipe = training.file, training.table, model.recipe
    prepared = prepare(training.data, recipe)
    points, features = prepared.points, [*training.numeric, *table.having("category")]
    vote = "the training data alone, with no vote"
    if model.k is not None:
        ties = _TIES[model.on_tie].format(listed(model.classes, most))
        vote = f"k = {model.k}, {model.metric}, {model.weights} weights. A tied vote {ties}"
    yield f"Model {model.digest}: {vote}."

    constant = _constant_features(features, prepared)
    used = [column for column in features if column not in constant]
    used.sort(key=lambda column: math.inf if column.place is None else column.place)
    [label], classes = table.having("label"), counted(len(points.codes), "class", "classes")
    places = {column.place for column in (label, *used)}
    unused = [name or str(j + 1) for j, name in enumerate(file.names) if j not in places]
    not_used = f" Not used: {listed(unused, most)}." if unused else ""
    yield (
        f"Training data: {counted(len(points), 'row')}, {counted(len(used), 'feature')}, {classes} "
        f"in column {quoted(label.name)}. Features: {_names(used, most)}.{not_used}"
    )
    if ids := table.having("id"):
        yield f"Rows are identified by {_names(ids, most)}."
    if constant:
        yield f"The pipeline makes {_names(constant, most)} the same in every training row."
    if dropped := file.size - len(points):
        lost = sorted(set(training.data.labels) - {"", *points.codes})
        no_class = f", so there is no class {listed(lost, most)}" if lost else ""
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
    ways = defaultdict[str, list[StatedColumn]](list, {"has decimal commas": []})
    for column in table.columns:
        if column.mark == ",":
            ways["has decimal commas"].append(column)
        if column.unit != BARE:
            ways[f"is read without {quoted(column.unit.strip(BARE))}"].append(column)
        if column.spellings:
            texts, usual = zip(*column.spellings, strict=True)
            ways[f"has {listed(texts, most)} counted as {listed(usual, most)}"].append(column)
    yield from (f"Column {_names(some, most)} {way}." for way, some in ways.items() if some)


def _numbers(training: TrainingFile, prepared: Prepared) -> str:
    recipe, rounding = prepared.fitted.recipe, prepared.rounding
    if recipe.numbers == AS_WRITTEN:
        return "Numbers are read exactly as written."
    effect = "changes none in this file"
    if rounding:
        name = quoted(training.numeric[rounding.column].name)
        effect = rounding.describe(f"row {rounding.row}, column {name}")
    steps = " Each step of the scaling rounds to a double too." if recipe.scales_doubles else ""
    return f"Numbers are read as {recipe.numbers}, which {effect}.{steps}"


def _steps(features: Sequence[StatedColumn], prepared: Prepared, most: int) -> Iterator[str]:
    recipe = prepared.fitted.recipe
    if not recipe.is_empty:
        digits = f" Each factor has {recipe.digits} digits." if recipe.digits else ""
        yield f"Preparation: {recipe.describe()}.{digits}"
    for column in recipe.columns[:most]:
        yield f"  {quoted(features[column.source].name)}: {_arithmetic(column, most)}"
    if len(recipe.columns) > most:
        yield f"  and {counted(len(recipe.columns) - most, 'more column')}, which -v lists"
    texts = (listed(each, most) for each in recipe.gaps)
    if gaps := grouped(zip(recipe.categorical, texts, strict=False), most):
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
    cases = [f"{number(x)} if it is {' or '.join(_at_most(it, most))}" for x, it in cells.items()]
    return f"{', '.join(_at_most(cases, most))}; otherwise {usual}" if cases else usual


def _at_most(phrases: list[str], most: int) -> list[str]:
    return [*phrases[:most], f"{len(phrases) - most:,} more"] if len(phrases) > most else phrases


def _constant_features(features: Sequence[StatedColumn], prepared: Prepared) -> list[StatedColumn]:
    """Return the features from which a pipeline makes only constant columns."""
    if not (columns := prepared.fitted.recipe.columns):
        return []
    varying = {it.source for it, size in zip(columns, prepared.points.ranges, strict=True) if size}
    return [column for j, column in enumerate(features) if j not in varying]


def _names(columns: Iterable[StatedColumn], most: int) -> str:
    return listed([column.name for column in columns], most) or "none"


class ChangeRule(NamedTuple):
    """How radius certificates let one feature change, in words and in the file's own units.

    Each certificate states a scale and bounds of its own, and a small enough scale makes any radius
    large. So `check` says what they are, and confirms a file only if all its rows follow one rule.
    `unit` is `None` if they do not.
    """

    name: str
    unit: str | None
    bounds: str = ""
    is_frozen: bool = False
    is_ever_filled: bool = False


def change_rules(claims: Sequence[Claim], training: TrainingFile) -> list[ChangeRule]:
    """Return the rule of each feature, given radius claims about one model."""
    recipe, names = claims[0].model.recipe, [column.name for column in training.numeric]
    held = [ChangeRule(name, "", is_frozen=True) for name in recipe.categorical]
    if not recipe.scales_doubles:  # the bracket speaks of each one-hot column too
        fitted = prepare(training.data, recipe).fitted
        pairs = zip(recipe.categorical, fitted.categories, strict=True)
        names, held = names + [name for name, categories in pairs for _ in categories], []
    limits = zip(*(claim.outcome.limits for claim in claims), strict=True)
    values = zip(*(claim.outcome.centre for claim in claims), strict=True)
    return list(dict.fromkeys([*map(_rule, names, limits, values), *held]))


def describe_changes(rules: Sequence[ChangeRule], most: int) -> Iterator[str]:
    free = [rule for rule in rules if rule.unit is not None and not rule.is_frozen]
    if any(rule.unit != "1" for rule in free):
        yield f"Units of change: {grouped(((r.name, r.unit or '') for r in free), most)}."
    if bounds := grouped(((rule.name, rule.bounds) for rule in free), most):
        yield f"Bounds: {bounds}."
    if frozen := [rule.name for rule in rules if rule.is_frozen]:
        yield f"Frozen: {listed(frozen, most)}."
    if filled := [rule.name for rule in rules if rule.is_ever_filled and not rule.is_frozen]:
        yield f"Frozen where the pipeline fills the cell in: {listed(filled, most)}."
    if uneven := [rule.name for rule in rules if rule.unit is None]:
        yield f"The unit of change or the bounds differ by certificate for {listed(uneven, most)}."


def _rule(name: str, limits: Sequence[Limit], values: Sequence[Fraction | None]) -> ChangeRule:
    """Return one feature's rule, from each claim's limit and value, which is `None` if filled."""
    pairs = [(each, x) for each, x in zip(limits, values, strict=True) if x is not None]
    rule = ChangeRule(name, None, is_ever_filled=len(pairs) < len(values))
    free = [each for each, _ in pairs if not each.is_frozen]
    if not free:
        return rule._replace(unit="", is_frozen=True)
    if len({(each.low, each.high) for each in free}) > 1:
        return rule
    bounds = interval(free[0].low, free[0].high)
    units = {short(each.unit) for each in free} if len(free) == len(pairs) else set()
    # A share of each row's value holds a 0 still, and nothing else.
    if len(units) != 1 and all(each.is_frozen == (x == 0) for each, x in pairs):
        units = {f"{short(100 * each.unit / abs(x))}% of the row's value" for each, x in pairs if x}
    return rule._replace(unit=units.pop(), bounds=bounds) if len(units) == 1 else rule
