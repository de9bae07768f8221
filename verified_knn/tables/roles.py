"""Whether a training file has a header, and which columns are its label, features and ids.

The options decide first, and then the file's content. Where a guess could be wrong without anyone
noticing, the file is refused with the options to choose from.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from attrs import field, frozen

from verified_knn._text.words import listed, quoted
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.spec.certificates.table import TEXT_FORMATS, StatedColumn, StatedTable
from verified_knn.tables.columns import (
    FEW_VALUES,
    ID,
    LABEL,
    SURE_LABEL,
    YEARS,
    Column,
    columns_of,
    is_named,
    notations_of,
)
from verified_knn.tables.formats.delimited import DelimitedSheet
from verified_knn.tables.notation import Amount, Notation, looks_numeric, value_of
from verified_knn.tables.options import EVERY_TEXT_COLUMN, Changes, Fault, TableError, TableOptions
from verified_knn.tables.sheet import RowBlock, Sheet

_ID_IF_FIRST = r"(.+ )?(s?no|nr|num|number|#|code|key|serial)|sample|instance|record|case|obs|pid"
_REMARKS = r"(remark|note|comment|description|memo)s?"
_LONG_CODE = 10_000
_MOST_LISTED, MOST_NAMES_SHOWN = 8, 40
_LONG_SERIES = 6  # even steps between fewer numbers may be chance
_MOST_CANDIDATES = 8


@frozen
class Roles:
    """The role of each column that is used, by its index. Only queries may lack a label.

    Attributes:
        notations: How each numeric column is written. One that is not listed has bare numbers.
        notes: Sentences on the choices that were made, for the summary.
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


def assign_roles(sheet: Sheet, blocks: Sequence[RowBlock], options: TableOptions) -> Roles:
    """Return the roles of a training file's columns, or raise a `TableError` if in doubt."""
    if sheet.is_sparse:
        return _libsvm_roles(sheet, options)
    if len(sheet.names) < 2:
        raise _too_few_columns(sheet)
    columns = columns_of(sheet, blocks)
    if sheet.may_lack_header and options.header is None:
        _require_header(sheet, columns)
    label, ignored, ids, features, categorical = _columns_in_options(sheet, options)
    asked, left_out = {label, *features, *categorical}, {*ignored, *ids}
    used = [c for c in columns if c.place not in left_out and _is_used(sheet, c, asked, options)]
    free = [column for column in used if column.place not in asked]

    # First the columns that can be neither label nor feature, then those that could be the label.
    aside, guessed = _set_aside(sheet, used, free, label is not None), None
    notes: list[str] = []
    if label is None:
        guessed = _choose_label(sheet, [c for c in free if c not in aside], options.regress, notes)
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
    faults = _doubtful_number_faults(sheet, kept, [c for c in numeric if c.place not in asked])
    if faults := faults + _text_faults(sheet, numeric, None if options.regress else guessed):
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


def _doubtful_number_faults(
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


def _text_faults(sheet: Sheet, numeric: Sequence[Column], guessed: Column | None) -> list[Fault]:
    """Return a fault if any of the `numeric` features holds text.

    `guessed` is the label if no option named it. A lone column of text may then be the true label,
    and is offered as that.
    """
    if not (texts := list(filter(_is_text, numeric))):
        return []
    (row, cell), others = texts[0].first_text(), [column.name for column in texts[1:]]
    message = (
        f"{sheet.place(row, texts[0].place)}: {quoted(cell)} is not a number."
        + f" There is text in {listed(others, MOST_NAMES_SHOWN)} too." * bool(others)
        + " If a column of text holds categories, pass --categorical. If it is no feature, name "
        "it with --label or --ignore, or with --id to carry it to the output."
    )
    answer: Changes = {"categorical": tuple(sheet.typed(column.place) for column in texts)}
    if guessed is None or guessed.kind != "number" or others or is_named(guessed.name, SURE_LABEL):
        return [Fault(message, [answer])]
    labels = [{"label": sheet.typed(column.place)} for column in (guessed, texts[0])]
    return [Fault(message, [labels[0] | answer, labels[1]])]


def _columns_in_options(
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


def _require_header(sheet: Sheet, columns: Sequence[Column]) -> None:
    """Raise a `TableError` if the first row looks like data rather than names.

    Numbers pass as names only in a series, or beside a name that plainly is one.
    """
    above = [each.name for each in columns if each.kind == "number" and each.name not in MISSING]
    words = [name for name in above if not ((it := Amount.of(name)) and it.marks)]
    texts = [each for each in columns if each.kind in ("text", "boolean")]
    recurring = sum(each.name in each.counts for each in texts)
    numbers = len(above) - len(words)
    if numbers > len(words) or numbers == len(words) > 0 < recurring:
        # A cell such as id_001 or class_2 belongs to a row, and names no column.
        names = [
            x for x in words + [c.name for c in texts] if not re.match(r"(?!Unnamed: ).*\d", x)
        ]
        is_plain = any(is_named(x, f"{LABEL}|{ID}") for x in names) or columns[-1].name in words
        if not recurring and (is_plain or is_a_series(sheet.names)):
            sheet.notes.append(
                f"{sheet.header_place()} holds numbers, and was taken as the header."
            )
            return
    elif words or not 2 * recurring > len(texts) > 1:
        return
    answers: list[Changes] = [{"header": False}]
    first, last = columns[0], columns[-1]
    if first.could_be_label and last.could_be_label and last.kind == "number" and not last.is_tiny:
        # Without names, a label stands first as often as last.
        answers = [{"header": False, "label": str(each.place + 1)} for each in (last, first)]
    raise TableError(row_of_data(sheet, "If it does name the columns, pass --header.", answers))


def row_of_data(sheet: Sheet, advice: str, answers: Sequence[Changes]) -> Fault:
    """Return the fault for a first row that is data, with `advice` ending its message."""
    message = (
        f"{sheet.header_place()}: {listed(sheet.names)} is a row of data. Add a header that names "
        f"the columns, or pass --no-header. {advice}"
    )
    return Fault(message, answers)


def is_a_series(names: Sequence[str]) -> bool:
    """Return whether the numeric names count from 0 or 1, are years, or rise at even steps."""
    names = list(filter(looks_numeric, names))
    steps = {after - before for before, after in pairwise(map(value_of, names))}
    if not steps or min(steps) <= 0:
        return False
    if all(name.isdigit() and int(name) in YEARS for name in names):
        return len(steps) == 1 or len(names) >= _LONG_SERIES
    counts = steps == {1} and names[0] in ("0", "1") and len(names) >= 3
    return counts or (len(steps) == 1 and len(names) >= _LONG_SERIES)


def _choose_label(
    sheet: Sheet, columns: Sequence[Column], regress: bool, notes: list[str]
) -> Column:
    """Guess which of `columns` is the label, or raise a `TableError` that lists candidates.

    The last column is taken if it could be the label and no other is named like one. If it cannot
    be, the only column that can is taken, or the only one named label, class or target, and `notes`
    gains a sentence that says so.
    """
    if not columns:
        raise TableError(f"{sheet.path} has no column left for the label. Name it with --label.")
    *others, last = columns
    if is_named(last.name, LABEL if last.kind == "empty" else SURE_LABEL):
        return last

    def could_be(column: Column) -> bool:
        if regress:
            return column.kind == "number" and (column.is_tiny or not column.is_constant)
        return column.could_be_label or (column.place in sheet.nominal and not column.is_constant)

    able = list(filter(could_be, others))
    named = [column for column in able if is_named(column.name, LABEL)]
    if not regress:  # unless they are last or named so, numbers must be plainly classes
        most = 0 if last.is_tiny else FEW_VALUES
        able = [c for c in able if c in named or c.kind != "number" or len(c.counts) <= most]

    if could_be(last) or (last.is_tiny and not able):
        y_is_a_coordinate = is_named(last.name, LABEL) or "x" in map(str.lower, sheet.names)
        if rivals := [c for c in named if not (c.name in "yY" and y_is_a_coordinate)]:
            cause = (
                f"the last is {quoted(last.name)}, but {quoted(rivals[0].name)} is named like one"
            )
            raise _unclear_label(sheet, cause, [last, *rivals])
        return last

    why = f"the last column, {quoted(last.name)}, {_why_no_label(last)}"
    if len(only := [c for c in named if is_named(c.name, SURE_LABEL)] or able) == 1:
        notes.append(f"{sheet.path}: the label is column {quoted(only[0].name)}, since {why}.")
        return only[0]
    if len(able) > _MOST_CANDIDATES:
        able = named or [able[0], able[-1]]
    able.sort(key=lambda c: (c not in named, c is not columns[0], len(c.counts)))
    ends = [] if regress else dict.fromkeys([last, columns[0]])
    targets = [c for c in ends if c.kind == "number" and not c.is_constant and not c.could_be_label]
    # The last column may have one class after all, or one for each row.
    unlikely = [] if able or last.is_measured or last.kind == "date" else [last]
    raise _unclear_label(sheet, why, able, targets, unlikely)


def _why_no_label(column: Column) -> str:
    if column.is_constant:
        return "has a single value"
    if column.kind == "number":
        return "looks like a measurement"
    return "holds dates or times" if column.kind == "date" else "holds texts that are no classes"


def _unclear_label(
    sheet: Sheet,
    cause: str,
    labels: Sequence[Column],
    targets: Sequence[Column] = (),
    unlikely: Sequence[Column] = (),
) -> TableError:
    """Return the error that offers these columns as the label, with `targets` under --regress."""
    answers: list[Changes] = [{"label": sheet.typed(column.place)} for column in labels]
    answers += [{"label": sheet.typed(column.place), "regress": True} for column in targets]
    answers += [{"label": sheet.typed(column.place)} for column in unlikely]
    message = (
        f"{sheet.path}: it is not clear which column is the label: {cause}. Name it with --label."
    )
    return TableError(
        Fault(message + " To predict a number, add --regress." * bool(targets), answers)
    )


def describe_layout(sheet: Sheet, options: TableOptions) -> StatedTable:
    """Return where the table is in its file, without any column."""
    is_text = sheet.format in TEXT_FORMATS
    layout = {"header": sheet.has_names, **sheet.layout}
    return StatedTable((), sheet.format, options.encoding if is_text else "utf-8", **layout)


def describe_table(
    sheet: Sheet, roles: Roles, options: TableOptions, spellings: Mapping[int, Mapping[str, str]]
) -> StatedTable:
    """Return how a file was read, with nothing left to a guess, for a certificate to record.

    `spellings` maps a column to its merged texts, each with the text that it counts as.
    """

    def described(place: int, role: str) -> StatedColumn:
        unit, mark, is_boolean = roles.notations.get(place, Notation())
        merged = tuple(sorted(spellings.get(place, {}).items()))
        return StatedColumn(
            sheet.names[place], "boolean" if is_boolean else role, place, unit, mark, merged
        )

    places = {
        "number": roles.numeric,
        "category": roles.categorical,
        "label": [] if roles.label is None else [roles.label],
        "id": roles.ids,
    }
    if sheet.is_sparse and not options.features:
        places |= {"number": [], "ignored": sheet.select(options.ignore, "--ignore")}
    columns = tuple(described(place, role) for role, some in places.items() for place in some)
    return describe_layout(sheet, options)._replace(columns=columns)
