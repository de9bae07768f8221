"""Whether a training file has a header, and which columns are its label, features and ids.

The options decide first, and then the file's content. Where a guess could be wrong without anyone
noticing, the file is refused with the options to choose from.
"""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import field, frozen

from verified_knn._text.words import counted, listed, quoted
from verified_knn.tables.columns import (
    ID,
    LABEL,
    SURE_LABEL,
    Column,
    columns_of,
    is_named,
    notations_of,
)
from verified_knn.tables.formats.delimited import DelimitedSheet
from verified_knn.tables.header import require_header
from verified_knn.tables.label import choose_label
from verified_knn.tables.notation import Notation
from verified_knn.tables.options import EVERY_TEXT_COLUMN, Changes, Fault, TableError, TableOptions
from verified_knn.tables.sheet import RowBlock, Sheet

_ID_IF_FIRST = r"(.+ )?(s?no|nr|num|number|#|code|key|serial)|sample|instance|record|case|obs|pid"
_REMARKS = r"(remark|note|comment|description|memo)s?"
_LONG_CODE = 10_000
_MOST_LISTED, _MOST_SHOWN = 8, 40


@frozen
class Roles:
    """The role of each column that is used, by its index. Only queries may lack a label.

    Attributes:
        notations: Of the columns that hold numbers. A column that is not listed has bare ones.
        notes: On the choices that were made, for the summary.
    """

    numeric: list[int]
    categorical: list[int]
    label: int | None
    ids: list[int] = field(factory=list)
    notations: dict[int, Notation] = field(factory=dict)
    notes: list[str] = field(factory=list)

    @property
    def features(self) -> list[int]:
        return self.numeric + self.categorical

    def describe(self, sheet: Sheet, rows: int, classes: int | None) -> str:
        """Return a training file's line in the summary. `classes` is `None` in regression."""
        assert self.label is not None
        label = "the target" if classes is None else counted(classes, "class", "classes")
        names = [sheet.names[column] for column in sorted(self.features)]
        shown = listed(names, _MOST_SHOWN)
        if len(names) > _MOST_SHOWN:
            shown = f"{listed(names[:3])}, ..., {listed(names[-2:])}"
        others = sorted(set(range(len(sheet.names))) - {self.label, *self.features})
        left_out = listed([sheet.names[j] or str(j + 1) for j in others], _MOST_SHOWN)
        return (
            f"{counted(rows, 'row')}, {counted(len(names), 'feature')}, {label} in column "
            f"{quoted(sheet.names[self.label])}. Features: {shown}"
            + (f". Not used: {left_out}" if others else "")
        )


def assign_roles(sheet: Sheet, blocks: Sequence[RowBlock], options: TableOptions) -> Roles:
    """Return the roles of a training file's columns, or raise a `TableError` if in doubt."""
    if sheet.is_sparse:
        return _libsvm_roles(sheet, options)
    if len(sheet.names) < 2:
        raise _too_few_columns(sheet)
    columns = columns_of(sheet, blocks)
    if sheet.may_lack_header and options.header is None:
        require_header(sheet, columns)
    label, ignored, ids, features, categorical = _asked(sheet, options)
    asked, left_out = {label, *features, *categorical}, {*ignored, *ids}
    used = [c for c in columns if c.place not in left_out and _is_used(sheet, c, asked, options)]
    free = [column for column in used if column.place not in asked]

    # First the columns that can be neither label nor feature, then those that could be the label.
    aside, guessed = _set_aside(sheet, used, free, label is not None), None
    notes: list[str] = []
    if label is None:
        guessed = choose_label(sheet, [c for c in free if c not in aside], options.regress, notes)
        label = guessed.place
    for column in free:
        if column.place != label and not features and (reason := _why_no_feature(column)):
            aside.setdefault(column, reason)
    for column, (why, is_id) in aside.items():
        name = quoted(column.name) if column.name else column.place + 1
        advice = "To use it, list it in --features."
        notes.append(f"{sheet.path}: column {name} {why}, so it is no feature. {advice}")
        ids += [column.place] * is_id

    wanted = {*(features or (c.place for c in used if c not in aside)), *categorical} - {label}
    if not (kept := [column for column in used if column.place in wanted]):
        raise _too_few_columns(sheet, [f"{quoted(c.name)} {it.why}" for c, it in aside.items()])
    every = EVERY_TEXT_COLUMN in options.categorical
    categorical |= {*sheet.nominal, *(c.place for c in kept if every and _is_text(c))}
    numeric = [column for column in kept if column.place not in categorical]
    faults = _on_doubtful_numbers(sheet, kept, [c for c in numeric if c.place not in asked])
    if faults := faults + _on_text(sheet, numeric, None if options.regress else guessed):
        raise TableError(*faults)
    if names := [c.name for c in numeric if c.place not in asked and is_named(c.name, ID)]:
        notes.append(
            f"{sheet.path}: {listed(names)} is a feature, although named like an identifier."
        )
    numbers = [*numeric, *[columns[label]] * options.regress]
    notations = notations_of(sheet, numbers, options.decimal_comma)
    return Roles(
        [c.place for c in numeric], sorted(wanted & categorical), label, ids, notations, notes
    )


class _Reason(NamedTuple):
    """Why a column is no feature, and whether it is carried to the output as an identifier."""

    why: str
    is_id: bool


def _set_aside(
    sheet: Sheet, used: Sequence[Column], free: Sequence[Column], has_label: bool
) -> dict[Column, _Reason]:
    """Return the identifiers, remarks and empty columns among `free`, which no option names."""
    aside: dict[Column, _Reason] = {}
    for position, column in enumerate(free):
        is_first = position == len(aside) and column is used[position]
        can_be_spared = len(used) - len(aside) > 2  # a label and a feature must be left
        # A last column of notes may be the label itself, as in music.
        is_last = column is free[-1] and not has_label
        may_be_label = is_last and column.could_be_label and not free[position - 1].could_be_label
        if column.place in sheet.index and not is_named(column.name, LABEL):
            aside[column] = _Reason("is the index that pandas saved", True)
        elif not column.name:
            aside[column] = _Reason("has no name, as row names have none", True)
        elif can_be_spared and _is_an_identifier(column, sheet.has_names, is_first):
            aside[column] = _Reason("is an identifier, by its name or content", True)
        elif column.place in sheet.unused:
            aside[column] = _Reason("is not among the file's inputs", False)
        elif column.kind == "empty" and not is_named(column.name, LABEL):
            aside[column] = _Reason("has no values", False)
        elif _is_text(column) and is_named(column.name, _REMARKS) and not may_be_label:
            aside[column] = _Reason("holds remarks", False)
    return aside


def _is_an_identifier(column: Column, has_name: bool, is_first: bool) -> bool:
    if not column.is_distinct(0.6) or (column.is_measured and column.mark):
        return False
    leads = is_first and not column.is_tiny and column.is_distinct(0.9)
    if has_name:
        return is_named(column.name, f"{ID}|{_ID_IF_FIRST}" if leads else ID)
    if not (leads and (numbers := column.whole_numbers)):
        return False
    are_codes = column.place == 0 and numbers[0] >= 0 and numbers[len(numbers) // 2] >= _LONG_CODE
    return are_codes or column.numbers_the_rows


def _why_no_feature(column: Column) -> _Reason | None:
    seldom_repeats = not column.is_tiny and column.is_distinct(0.75)
    if column.kind == "date":
        return _Reason("holds dates or times", seldom_repeats)
    if column.kind == "text" and seldom_repeats:
        return _Reason("holds texts that seldom repeat", True)
    is_constant = column.kind == "text" and column.is_constant
    return _Reason("has one text in every row", False) if is_constant else None


def _is_text(column: Column) -> bool:
    return column.kind in ("text", "date")


def _on_doubtful_numbers(
    sheet: Sheet, features: Sequence[Column], unasked: Sequence[Column]
) -> list[Fault]:
    """Return a fault if a feature that no option names may be a row number or a date.

    A counter with an ordinary name may be an identifier, or a dose of 1, 2, 3 and so on.
    """
    doubts = {
        "may only number the rows": [c for c in unasked if c.numbers_the_rows],
        "may hold dates as a spreadsheet's day numbers": [c for c in unasked if c.may_be_dates],
    }
    doubtful = list(dict.fromkeys(column for some in doubts.values() for column in some))
    if not doubtful or len(features) == len(doubtful):
        return []
    places = [column.place for column in features]
    every = tuple(map(sheet.typed, places))
    if len(places) > _MOST_LISTED and places[-1] - places[0] + 1 == len(places):
        every = (f"{places[0] + 1}-{places[-1] + 1}",)
    causes = (f"{listed([c.name for c in some])} {why}" for why, some in doubts.items() if some)
    message = (
        f"{sheet.path}: {', and '.join(causes)}. If so, name it with --id. If it is a measurement, "
        "list it in --features with the other features."
    )
    ids = tuple(sheet.typed(column.place) for column in doubtful)
    return [Fault(message, [{"features": every}, {"id": ids}])]


def _on_text(sheet: Sheet, numeric: Sequence[Column], guessed: Column | None) -> list[Fault]:
    """Return a fault if any of the `numeric` features holds text.

    `guessed` is the label if no option named it. A lone column of text may then be the true label,
    and is offered as that.
    """
    if not (texts := list(filter(_is_text, numeric))):
        return []
    (row, cell), others = texts[0].first_text(), [column.name for column in texts[1:]]
    message = (
        f"{sheet.place(row, texts[0].place)}: {quoted(cell)} is not a number."
        + f" There is text in {listed(others, _MOST_SHOWN)} too." * bool(others)
        + " If a column of text holds categories, pass --categorical. If it is no feature, name "
        "it with --label or --ignore, or with --id to carry it to the output."
    )
    answer: Changes = {"categorical": tuple(sheet.typed(column.place) for column in texts)}
    if guessed is None or guessed.kind != "number" or others or is_named(guessed.name, SURE_LABEL):
        return [Fault(message, [answer])]
    labels = [{"label": sheet.typed(column.place)} for column in (guessed, texts[0])]
    return [Fault(message, [labels[0] | answer, labels[1]])]


def _asked(
    sheet: Sheet, options: TableOptions
) -> tuple[int | None, set[int], list[int], set[int], set[int]]:
    """Return the columns that the options name: label, ignore, id, features and categorical."""
    label, *more = (
        [sheet.label] if options.label is None else sheet.select([options.label], "--label")
    )
    if more:
        raise TableError(f"--label takes one column, and {options.label!r} names several.")
    ignored, ids = (
        set(sheet.select(getattr(options, name), f"--{name}")) for name in ("ignore", "id")
    )
    if label in ignored | ids and options.label is None:
        label = None
    lists = []
    for name in ("features", "categorical"):
        typed = [text for text in getattr(options, name) if text != EVERY_TEXT_COLUMN]
        lists.append(set(sheet.select(typed, f"--{name}")))
        if both := sorted(j for j in lists[-1] if j == label or j in ids | ignored):
            raise TableError(
                f"--{name} names {listed([sheet.names[j] for j in both])}, and so does --label, "
                "--id or --ignore. Give each column one role."
            )
    return label, ignored - {label}, sorted(ids - {label}), lists[0], lists[1]


def _is_used(sheet: Sheet, column: Column, asked: set[int | None], options: TableOptions) -> bool:
    """Return whether a column is part of the table. An unnamed one may be empty or stray.

    A repeated name is a `TableError`, and so is a stray column with values that no option covers.
    """
    if column.name:
        return sheet.find(column.name) is not None
    is_stray = any(sheet.names[: column.place])  # pandas and R write row names first
    if column.place not in asked and is_stray and column.kind != "empty" and not options.features:
        number = str(column.place + 1)
        message = f"{sheet.header_place()}: column {number} has values but no name. Name it."
        raise TableError(
            Fault(f"{message} Or leave it out with --ignore.", [{"ignore": (number,)}])
        )
    return column.place in asked or not (is_stray or column.kind == "empty")


def _libsvm_roles(sheet: Sheet, options: TableOptions) -> Roles:
    if options.label not in (None, "label") or options.id or options.categorical:
        raise TableError(
            f"{sheet.path} is a LIBSVM file, which has its label first and only numbers after it. "
            "Leave out --label, --id and --categorical."
        )
    features = sheet.select(options.features, "--features") or range(len(sheet.names))
    if not (kept := sorted({*features} - {0, *sheet.select(options.ignore, "--ignore")})):
        raise _too_few_columns(sheet)
    return Roles(kept, [], 0)


def _too_few_columns(sheet: Sheet, reasons: Sequence[str] = ()) -> TableError:
    problem = (
        f"{sheet.path} needs a feature column and a label column, but has {listed(sheet.names)}."
    )
    if len(sheet.names) > 1 or not isinstance(sheet, DelimitedSheet):
        why = f": {'; '.join(reasons[:_MOST_LISTED])}" * bool(reasons)
        left_out = f" Too many of them are left out{why}."
        return TableError(problem + left_out * (len(sheet.names) > 1))
    advice = (
        "Columns are separated by commas, semicolons, tabs or |, or by spaces between numbers. "
        "Name another separator with --delimiter."
    )
    return TableError(Fault(f"{problem} {advice}", sheet.other_separators()))
