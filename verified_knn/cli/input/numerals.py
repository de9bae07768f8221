"""The text of a cell as an exact number."""

import re
import sys
from collections.abc import Collection
from decimal import Decimal

MAX_LENGTH = 1100  # room for any double written out in full

_PATTERN = r"[-+−]?(?:[0-9]+{0}?[0-9]*|{0}[0-9]+)(?:[eE][-+−]?[0-9]{{1,3}})?"
_WITH_POINT = re.compile(_PATTERN.format(r"\."))
_WITH_COMMA = re.compile(_PATTERN.format(","))
_GROUPED_BY_COMMAS = re.compile(r"[-+−]?[1-9][0-9]{0,2}(,[0-9]{3})+")
_GROUPED_SOMEHOW = re.compile(r"[-+−]?[0-9]+([.,'’\s][0-9]+)+")
_LARGEST = Decimal(sys.float_info.max)


def looks_numeric(text: str) -> bool:
    return len(text) <= MAX_LENGTH and bool(
        _WITH_POINT.fullmatch(text) or _WITH_COMMA.fullmatch(text)
    )


def has_decimal_commas(cells: Collection[str]) -> bool:
    """Whether more cells are like 12,5 than like 12.5. One like 1,250 is no evidence."""
    commas = sum(
        "," in cell and looks_numeric(cell) and not _GROUPED_BY_COMMAS.fullmatch(cell)
        for cell in cells
    )
    return commas > 0 and commas > sum("." in cell for cell in cells)


def parse_number(text: str, decimal_comma: bool = False) -> Decimal:
    """The number as written. The error's text says what is wrong with the cell.

    >>> parse_number("−1,5e2", decimal_comma=True)
    Decimal('-1.5E+2')
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than the {MAX_LENGTH:,} characters that a number may have.")
    if not (_WITH_COMMA if decimal_comma else _WITH_POINT).fullmatch(text):
        raise ValueError(_why_not(text, decimal_comma))
    number = Decimal(text.replace(",", ".").replace("−", "-"))
    if number.copy_abs() > _LARGEST:
        raise ValueError("is too large: numbers end at about 1.8e308.")
    return number


def _why_not(text: str, decimal_comma: bool) -> str:
    if not text:
        return "is empty, and a distance needs every value. Fill it in, or remove the row."
    if not _GROUPED_SOMEHOW.fullmatch(text):
        return "is not a finite number such as -12.5."
    if decimal_comma:
        return "is not a number with a decimal comma, as in this file. Remove thousands separators."
    return "is not a plain number. Remove thousands separators, or pass --decimal-comma for 1,5."
