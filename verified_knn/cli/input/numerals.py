"""The text of a cell as an exact number."""

import re
import sys
from collections.abc import Collection
from decimal import Decimal

MAX_LENGTH = 1100  # room for any double written out in full
BOOLEANS = {"false": "0", "true": "1"}

_PATTERN = r"[-+−]?(?:[0-9]+{0}?[0-9]*|{0}[0-9]+)(?:[eE][-+−]?[0-9]{{1,3}})?"
_WITH_POINT = re.compile(_PATTERN.format(r"\."))
_WITH_COMMA = re.compile(_PATTERN.format(","))
_GROUPED_BY_COMMAS = re.compile(r"[-+−]?[1-9][0-9]{0,2}(,[0-9]{3})+")
_GROUPED_SOMEHOW = re.compile(r"[-+−]?[0-9]+([.,'’\s][0-9]+)+")
_WHOLE = re.compile(r"[-+−]?[0-9]+([.,]0*)?")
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
    number = value_of(text)
    if number.copy_abs() > _LARGEST:
        raise ValueError("is too large: numbers end at about 1.8e308.")
    return number


def value_of(text: str) -> Decimal:
    """For a cell that `looks_numeric`, with a comma taken as a decimal mark."""
    return Decimal(text.replace(",", ".").replace("−", "-"))


def places_of(number: Decimal) -> int:
    """The decimal places that it needs.

    >>> [places_of(Decimal(text)) for text in ("1.50", "15e-3", "100", "0.000")]
    [1, 3, 0, 0]
    """
    _, digits, exponent = number.as_tuple()
    zeros = len(digits) - len(bytes(digits).rstrip(b"\0"))
    return max(0, -int(exponent) - zeros) if number else 0


def is_long_integer(text: str) -> bool:
    """Whether a cell that is a number spells out a whole one which no double holds."""
    if len(text) <= 15 or not _WHOLE.fullmatch(text):
        return False
    number = value_of(text)
    return Decimal(float(number)) != number


def _why_not(text: str, decimal_comma: bool) -> str:
    if len(parts := text.split()) > 2 and sum(map(looks_numeric, parts)) > 2 and "." in text:
        return "is not one number. If spaces separate the columns, pass --delimiter space."
    if not _GROUPED_SOMEHOW.fullmatch(text):
        return "is not a finite number such as -12.5."
    if decimal_comma:
        return "is not a number with a decimal comma, as in this file. Remove thousands separators."
    return "is not a plain number. Remove thousands separators, or pass --decimal-comma for 1,5."


def float_as_text(value: float) -> str:
    """The cell that a stored float stands for. A whole one has no point, as a label should not.

    >>> [float_as_text(x) for x in (5.1, -1.0, 1e300, float("nan"))]
    ['5.1', '-1', '1e+300', '']
    """
    return "" if value != value else repr(value + 0.0).removesuffix(".0")
