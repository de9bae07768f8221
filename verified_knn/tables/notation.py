"""How people write cells: numbers with units and separators."""

import re
import sys
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from verified_knn.spec.certificates.table import BARE as BARE

MAX_LENGTH = 1100  # room for any double written out in full
BOOLEANS = {"false": "0", "true": "1"}
_LARGEST = Decimal(sys.float_info.max)

_ASCII = {0x2212: "-", 0x2019: "'", **dict.fromkeys([0xA0, 0x2009, 0x202F], " ")}
_ASCII |= {0xFEE0 + code: chr(code) for code in range(0x21, 0x7F)}  # the full-width forms
_PLAIN = re.compile(r"[-+−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+−]?0*[0-9]{1,3})?")
_SIMPLE = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,99})?")
_CURRENCY = r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫₱฿]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?)"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY})? ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[' ](?=[0-9]))*+)(?P<exponent>[eE][-+]?0*[0-9]{1,3})?"
    rf" ?(?P<after>(?:{_CURRENCY}|[%‰°℃℉/'\"]|[^\W\d_])(?:[^\W\d_]|[/.°· ]){{0,14}}[23]?)?"
)
# Thousands come in threes, or in India in twos before the last three.
_GROUPED = (
    r"(?:[1-9][0-9]{{0,2}}(?P<s>[{}' ])(?:(?:[0-9]{{3}}(?P=s))*|(?:[0-9]{{2}}(?P=s))+)[0-9]{{3}}"
)
_DIGITS = {
    mark: re.compile(_GROUPED.format(other) + rf"|[0-9]*)(?:[{mark}][0-9]*)?")
    for mark, other in ((".", ","), (",", "."))
}


class Amount(NamedTuple):
    """A cell that looks like a number, split into parts.

    `digits` has the separators as written. `numeral` has the sign and exponent, with {} for the
    digits. `unit` is the text around the number, such as "$…".
    """

    numeral: str
    digits: str
    unit: str

    @classmethod
    def of(cls, text: str) -> "Amount | None":
        """Split a cell, or return `None` if it does not look like a number."""
        text = text if text.isascii() else text.translate(_ASCII)
        is_bracketed = text[:1] + text[-1:] == "()"  # as accounts write a negative sum of money
        parts = len(text) <= MAX_LENGTH and _AMOUNT.fullmatch(text[1:-1] if is_bracketed else text)
        if not parts:
            return None
        first, before, second, digits, exponent, after = parts.groups("")
        sign = "-" * is_bracketed + first + second
        if len(sign) > 1 or (is_bracketed and text[1:-1].isdigit()):  # (4) may be a footnote
            return None
        return cls(f"{sign}{{}}{exponent}", digits, f"{before}…{_unit_name(after)}".strip())

    @property
    def marks(self) -> str:
        """The decimal marks, of "." and ",", under which the separators in `digits` are valid."""
        return "".join(mark for mark, form in _DIGITS.items() if form.fullmatch(self.digits))


class Notation(NamedTuple):
    """How one column writes its numbers. `mark` is the decimal mark, if anything shows it."""

    unit: str = BARE
    mark: str | None = None
    is_boolean: bool = False

    def read(self, text: str) -> Decimal:
        """Return a cell's exact value, or raise a `ValueError` that says what is wrong with it.

        >>> Notation("…€", ",").read("−31.544,11 €"), Notation("…%").read("7.2%")
        (Decimal('-31544.11'), Decimal('7.2'))
        """
        if self.unit == BARE and self.mark != "," and _SIMPLE.fullmatch(text):
            return Decimal(text)  # most cells need no more
        if len(text) > MAX_LENGTH:
            raise ValueError(f"is longer than the {MAX_LENGTH:,} characters that a number may have")
        amount = Amount.of(BOOLEANS.get(text.lower(), text) if self.is_boolean else text)
        if amount is None:
            raise ValueError("is not a finite number such as -12.5")
        mark = self._mark_of(amount)
        number = Decimal(
            amount.numeral.format(re.sub(f"[^0-9{mark}]", "", amount.digits).replace(",", "."))
        )
        if amount.unit != self.unit and (number or amount.unit != BARE):
            usual = "no unit" if self.unit == BARE else f"the unit {self.unit.strip(BARE)!r}"
            raise ValueError(f"is not like the column's other numbers, which have {usual}")
        if number.copy_abs() > _LARGEST:
            raise ValueError("is too large: numbers end at about 1.8e308")
        return number

    def _mark_of(self, amount: Amount) -> str:
        if not (marks := amount.marks):
            raise ValueError("is not a number: its separators part neither thousands nor decimals")
        if self.mark is not None and self.mark not in marks:
            name = "comma" if self.mark == "," else "point"
            raise ValueError(f"is not a number with a decimal {name}, as the others are")
        if self.mark is None and len(marks) == 2:
            in_euros = "." in amount.digits and re.search("€|(?i:eur|kr)", amount.unit)
            if "," in amount.digits or in_euros:
                raise AmbiguousMarkError("may have a decimal mark or a thousands separator")
        return self.mark or marks[0]


class AmbiguousMarkError(ValueError):
    """A cell such as 1,250, in a file that does not show its decimal mark."""


def _unit_name(unit: str) -> str:
    """Normalise a unit: kg and Kg are one, as are year and years, but not mW and MW."""
    return unit if re.match(r"(?i)[mp]..?$|.?b", unit) else re.sub("(?<=...)s$", "", unit.lower())


def looks_numeric(text: str) -> bool:
    """Return whether the text is a number with no unit or grouping, under either decimal mark."""
    return len(text) <= MAX_LENGTH and bool(_PLAIN.fullmatch(text))


def value_of(text: str) -> Decimal:
    """Return the value of a cell that `looks_numeric`, taking a comma as a decimal mark."""
    return Decimal(text.replace(",", ".").replace("−", "-"))


def float_as_text(value: float) -> str:
    """Return the shortest text of a float: "" for NaN, and no ".0", since it may be a label.

    >>> [float_as_text(x) for x in (5.1, -1.0, 1e300, float("nan"))]
    ['5.1', '-1', '1e+300', '']
    """
    return "" if value != value else repr(value + 0.0).removesuffix(".0")


def composed(text: str) -> str:
    """Return the text in Unicode's NFC, so that both ways to write an accent compare equal."""
    return unicodedata.normalize("NFC", text)
