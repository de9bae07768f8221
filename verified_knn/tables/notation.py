"""How people write cells: numbers with units and separators, and one word in several spellings."""

import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from verified_knn.spec.certificates.preparation import MISSING

BARE = "…"  # where the number stands in a unit, and so the unit of a bare number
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
    """A cell that looks like a number. `unit` is its text around the number, such as "$…"."""

    numeral: str
    digits: str
    unit: str

    @classmethod
    def of(cls, text: str) -> "Amount | None":
        text = text if text.isascii() else text.translate(_ASCII)
        is_owed = text[:1] + text[-1:] == "()"  # as accounts write a negative sum of money
        parts = len(text) <= MAX_LENGTH and _AMOUNT.fullmatch(text[1:-1] if is_owed else text)
        if not parts:
            return None
        first, before, second, digits, exponent, after = parts.groups("")
        sign = "-" * is_owed + first + second
        if len(sign) > 1 or (is_owed and text[1:-1].isdigit()):  # (4) may be a footnote
            return None
        return cls(f"{sign}{{}}{exponent}", digits, f"{before}…{_unit_name(after)}".strip())

    @property
    def marks(self) -> str:
        """The decimal marks under which its separators make sense."""
        return "".join(mark for mark, form in _DIGITS.items() if form.fullmatch(self.digits))


class Notation(NamedTuple):
    """How one column writes its numbers. `mark` is the decimal mark, if anything shows it."""

    unit: str = BARE
    mark: str | None = None
    is_boolean: bool = False

    def read(self, text: str) -> Decimal:
        """The number as written. An error's text says what is wrong with the cell.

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


def shown_mark(amounts: Iterable[Amount]) -> str | None:
    """The decimal mark that most of these show. A cell such as 1,250 shows none, unlike $1,250."""
    shown = Counter(
        each.marks if each.unit[0] not in "$£¥₹" else each.marks[:1] for each in amounts
    )
    return None if shown["."] == shown[","] == 0 else max(".,", key=shown.__getitem__)


def _unit_name(unit: str) -> str:
    """One name for kg and Kg, and for year and years, but two for mW and MW, or Mb and MB."""
    return unit if re.match(r"(?i)[mp]..?$|.?b", unit) else re.sub("(?<=...)s$", "", unit.lower())


def looks_numeric(text: str) -> bool:
    """Whether it is a bare number, with a decimal point or comma."""
    return len(text) <= MAX_LENGTH and bool(_PLAIN.fullmatch(text))


def value_of(text: str) -> Decimal:
    """The value of a cell that `looks_numeric`, with a comma taken as a decimal mark."""
    return Decimal(text.replace(",", ".").replace("−", "-"))


def float_as_text(value: float) -> str:
    """The cell that a stored float stands for. A whole one has no point, as a label should not.

    >>> [float_as_text(x) for x in (5.1, -1.0, 1e300, float("nan"))]
    ['5.1', '-1', '1e+300', '']
    """
    return "" if value != value else repr(value + 0.0).removesuffix(".0")


def composed(text: str) -> str:
    """Unicode's composed form. An accent may be its own character, and no editor shows that."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """What is left of a word when letter case, width, spacing and a last full stop don't count."""
    if text in MISSING or (not text[0].isalpha() and looks_numeric(text)):
        return f" {text}"  # which no word becomes: Na is sodium, and NA is missing
    return _plain(text).casefold() or text


def _plain(word: str) -> str:
    return " ".join(filter(None, unicodedata.normalize("NFKC", word).split(" "))).rstrip(".")


def natural_order(texts: Collection[str]) -> list[str]:
    """Sort by value if all are numbers, so that the lowest class is the one a library would take.

    >>> natural_order({"10", "9", "-1"}), natural_order({"10", "9", "b"})
    (['-1', '9', '10'], ['10', '9', 'b'])
    """
    as_text = sorted(texts)
    return sorted(as_text, key=value_of) if all(map(looks_numeric, texts)) else as_text


def usual_spellings(
    counts: Mapping[str, int], choice: str | None, is_declared: bool
) -> dict[str, str]:
    """For each text that is like a commoner one when `folded`, the commonest of them.

    `choice` is the option `spellings`. Without it, categories that a file declares stay apart.
    """
    if choice == "keep" or (choice is None and is_declared):
        return {}
    commonest: dict[str, str] = {}
    texts = sorted(counts, key=lambda text: (-counts[text], text))
    pairs = ((text, commonest.setdefault(folded(text), text)) for text in texts)
    return {text: usual for text, usual in pairs if text != usual}


def is_slip(spellings: Collection[str]) -> bool:
    """Whether they are surely one word, as Weston and WESTON are. Codes such as a, A or AaBb may
    differ on purpose.
    """
    words = set(map(_plain, spellings))
    usual = (x in (x.lower(), x.upper(), x.title(), x.capitalize()) for x in words)
    is_a_word = len(min(words, key=len)) > 2 or folded(min(words)) in ("no", "ok")
    return len(words) == 1 or (is_a_word and all(usual))


class Spellings:
    """Gives each label or category of a query as the training file spells it, if it has that."""

    def __init__(self, known: Collection[str], merges: bool) -> None:
        self.known, self._merges = set(known), merges

    def __call__(self, text: str) -> str:
        alike = [] if text in self.known else self._alike.get(self._key(text), [])
        return alike[0] if len(alike) == 1 else text

    @cached_property
    def _alike(self) -> dict[object, list[str]]:
        alike = defaultdict(list)
        for text in self.known:
            alike[self._key(text)].append(text)
        return alike

    def _key(self, text: str) -> object:
        return value_of(text) if looks_numeric(text) else folded(text) if self._merges else text
