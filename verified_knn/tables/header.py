"""Whether the first row of a CSV file or a worksheet names the columns, or is a row of data."""

import re
from collections.abc import Sequence
from itertools import pairwise

from verified_knn._text.words import listed
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.columns import ID, LABEL, YEARS, Column, is_named
from verified_knn.tables.notation import Amount, looks_numeric, value_of
from verified_knn.tables.options import Changes, Fault, TableError
from verified_knn.tables.sheet import Sheet

_LONG_SERIES = 6  # even steps between fewer numbers may be chance


def require_header(sheet: Sheet, columns: Sequence[Column]) -> None:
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
