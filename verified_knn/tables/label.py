"""Which column is the label, where neither an option nor the file says."""

from collections.abc import Sequence

from verified_knn._text.words import quoted
from verified_knn.tables.columns import FEW_VALUES, LABEL, SURE_LABEL, Column, is_named
from verified_knn.tables.options import Changes, Fault, TableError
from verified_knn.tables.sheet import Sheet

_MOST_CANDIDATES = 8


def choose_label(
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
            raise _question(sheet, cause, [last, *rivals])
        return last

    why = f"the last column, {quoted(last.name)}, {_why_not(last)}"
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
    raise _question(sheet, why, able, targets, unlikely)


def _why_not(column: Column) -> str:
    if column.is_constant:
        return "has a single value"
    if column.kind == "number":
        return "looks like a measurement"
    return "holds dates or times" if column.kind == "date" else "holds texts that are no classes"


def _question(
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
