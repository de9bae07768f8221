"""Whether a CSV file's first row names the columns, or is a row of data."""

from collections.abc import Sequence
from itertools import pairwise

from verified_knn.cli.errors import InputError, listed
from verified_knn.cli.input.columns.identifiers import is_named_like_an_id
from verified_knn.cli.input.columns.label import label_likeness
from verified_knn.cli.input.columns.profile import YEARS, ColumnProfile
from verified_knn.cli.input.formats.delimited import DelimitedSheet
from verified_knn.cli.input.numerals import looks_numeric, value_of
from verified_knn.cli.input.sheet import Sheet
from verified_knn.cli.terminal import note
from verified_knn.spec.certificates.preparation import MISSING

_LONG_SERIES = 6  # even steps between fewer numbers may be chance


def require_header(sheet: Sheet, profiles: Sequence[ColumnProfile]) -> None:
    """Numbers are taken as names only where they plainly are."""
    above_numbers = [each.name for each in profiles if each.counts and not each.has_text]
    numbers = [name for name in above_numbers if looks_numeric(name)]
    words = [name for name in above_numbers if not looks_numeric(name) and name not in MISSING]
    texts = [each for each in profiles if each.has_text]
    recurring = [each for each in texts if each.name in each.counts]

    if len(numbers) > len(words) or len(numbers) == len(words) > 0 < len(recurring):
        # A cell such as id_001 or class_2 belongs to a row, and names no column.
        others = [name for name in words + [each.name for each in texts] if not _has_digits(name)]
        named = any(label_likeness(name) or is_named_like_an_id(name) for name in others)
        ends_in_a_name = profiles[-1].name in words
        series = is_a_series(sheet.names)
        if recurring or not (named or ends_in_a_name or series):
            raise row_of_data_error(sheet, "If it does name the columns, pass --header.")
        note(f"{sheet.header_place()} holds numbers, and was taken as the header.")
    elif not words and 2 * len(recurring) > len(texts) > 1:
        raise row_of_data_error(sheet, "If it does name the columns, pass --header.")


def _has_digits(name: str) -> bool:
    return any(map(str.isdigit, name)) and not name.startswith("Unnamed: ")


def header_is_mostly_numbers(sheet: Sheet) -> bool:
    """For a file of queries, whose cells have not been looked at."""
    numbers = sum(map(looks_numeric, sheet.names))
    return isinstance(sheet, DelimitedSheet) and 2 * numbers >= len(sheet.names)


def row_of_data_error(sheet: Sheet, advice: str) -> InputError:
    return InputError(
        f"{sheet.header_place()}: {listed(sheet.names)} is a row of data. Add a header that names "
        f"the columns, or pass --no-header. {advice}".rstrip()
    )


def is_a_series(names: Sequence[str]) -> bool:
    """Whether the numbers among them go 0, 1, 2 or 1, 2, 3, or are years, or rise at even steps."""
    names = list(filter(looks_numeric, names))
    numbers = [value_of(name) for name in names]
    steps = {after - before for before, after in pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    if all(name.isdigit() and int(name) in YEARS for name in names):
        return len(steps) == 1 or len(names) >= _LONG_SERIES
    counts = steps == {1} and names[0] in ("0", "1") and len(numbers) >= 3
    return counts or (len(steps) == 1 and len(numbers) >= _LONG_SERIES)
