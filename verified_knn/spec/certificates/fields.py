"""Reading a certificate's fields, none of which can be trusted to be there or well formed."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias, TypeVar

from verified_knn.spec.embedding import exact

Name: TypeAlias = str | int
T = TypeVar("T")

# The limit on a number, and on the common denominator of a list, which sets the cost of a check.
# The longest that doubles need, a squared distance between extreme ones, is under 2,800.
MAX_DIGITS = 4000
_TOO_LARGE = 10**MAX_DIGITS
_EXACT_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+|/0*[1-9][0-9]*)?")


class InvalidCertificate(ValueError):
    """A certificate is malformed, or says something false about the training data."""


class UnsupportedCertificate(InvalidCertificate):
    """A certificate is of a later version, or past a limit of size. It may still be true."""


def show(value: object) -> str:
    """Format a value as the file has it, cut short enough for a one-line message."""
    if isinstance(value, Mapping):
        return "an object"
    if isinstance(value, list | tuple):
        return f"a list of {len(value)}"
    if isinstance(value, int) and abs(value) >= 10**40:
        return f"a number of {Decimal(value).adjusted() + 1:,} digits"
    text = json.dumps(value, default=repr, ensure_ascii=not str(value).isprintable())
    return text if len(text) <= 40 else f"{text[:37]}..."


class Fields:
    """A JSON object, or a JSON list whose names are 0, 1, ...

    Each reader refuses a missing or malformed field by its path, such as `claim.rows[2]`.
    """

    def __init__(self, values: Mapping[Any, object], path: str = "") -> None:
        self._values = values
        self._path = path
        self._read: set[Name] = set()
        self._children: dict[Name, Fields] = {}

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: Name) -> bool:
        return name in self._values

    def error(self, name: Name, problem: str) -> InvalidCertificate:
        """Return an error whose message is the field's path followed by `problem`."""
        return InvalidCertificate(f"{self._path_to(name)} {problem}")

    def refusal(self) -> InvalidCertificate:
        """Return the error for a claim that is rejected although no false field was found."""
        return InvalidCertificate(f"{self._path} is not accepted by the proved checker")

    def refuse_unread(self) -> None:
        """Refuse any field, at any depth, that was never read: it would pass for a checked one."""
        for name in self._values:
            if name not in self._read:
                raise self.error(name, "is not a field of this certificate")
        for child in self._children.values():
            child.refuse_unread()

    def is_null(self, name: Name) -> bool:
        return self._get(name) is None

    def is_object(self, name: Name) -> bool:
        return isinstance(self._get(name), Mapping)

    def flag(self, name: Name) -> bool:
        value = self._get(name)
        if not isinstance(value, bool):
            raise self._expected(name, "true or false")
        return value

    def text(self, name: Name) -> str:
        value = self._get(name)
        if not isinstance(value, str):
            raise self._expected(name, "text")
        return value

    def text_or_null(self, name: Name) -> str | None:
        return None if self.is_null(name) else self.text(name)

    def texts(self, name: Name, length: int | None = None) -> tuple[str, ...]:
        return tuple(self.each(name, Fields.text, length))

    def require(self, name: Name, value: object, reason: str) -> None:
        """Refuse a field that is not this value. `reason` says where the value comes from."""
        stated = self._get(name)
        if type(stated) is not type(value) or stated != value:
            raise self.error(name, f"is {show(stated)}, but {reason} {show(value)}")

    def choice(self, name: Name, options: Collection[str]) -> str:
        value = self._get(name)
        if not isinstance(value, str) or value not in options:
            raise self._expected(name, " or ".join(f'"{option}"' for option in options))
        return value

    def integer(self, name: Name, low: int, high: int) -> int:
        """Read a whole number from `low` to `high`, both included."""
        value = self._get(name)
        if type(value) is not int or not low <= value <= high:
            raise self._expected(name, f"a whole number from {low} to {high}")
        return value

    def whole(self, name: Name) -> int:
        """Read any whole number, for a field that the caller compares with the true one."""
        value = self._get(name)
        if type(value) is not int:
            raise self._expected(name, "a whole number")
        return value

    def row(self, name: Name, n_rows: int) -> int:
        return self.integer(name, 0, n_rows - 1)

    def quote(self, name: Name) -> str:
        """Return a number's text for a verdict. Rounding it could overstate the claim."""
        return str(self._get(name))

    def number(self, name: Name) -> Fraction:
        """Read the exact value of a JSON number, or of a decimal or a fraction in quotes."""
        value = self._get(name)
        too_long = len(value) > MAX_DIGITS if isinstance(value, str) else False
        if too_long or (type(value) is int and abs(value) >= _TOO_LARGE):
            raise self._past_limit(name, f"is {show(value)}, but must be at most")
        if type(value) is int or (isinstance(value, float) and math.isfinite(value)):
            return Fraction(exact(value))
        if isinstance(value, str) and _EXACT_NUMBER.fullmatch(value):
            return Fraction(value)
        raise self._expected(name, 'a finite number, or text such as "5.1" or "1/3"')

    def number_or_null(self, name: Name) -> Fraction | None:
        return None if self.is_null(name) else self.number(name)

    def numbers(self, name: Name, length: int | None = None) -> tuple[Fraction, ...]:
        numbers = tuple(self.each(name, Fields.number, length))
        self._limit_denominator(name, numbers)
        return numbers

    def numbers_or_nulls(self, name: Name, length: int) -> tuple[Fraction | None, ...]:
        numbers = tuple(self.each(name, Fields.number_or_null, length))
        self._limit_denominator(name, filter(None, numbers))
        return numbers

    def rows(self, name: Name, n_rows: int, length: int | None = None) -> list[int]:
        return self.each(name, lambda items, place: items.row(place, n_rows), length)

    def distinct(self, name: Name, count: int, noun: str = "row") -> tuple[int, ...]:
        """Read a list of row or column numbers below `count`, none of which may be repeated."""
        seen: dict[int, None] = {}
        for place, number in enumerate(self.rows(name, count)):
            if number in seen:
                raise self.array(name).error(place, f"repeats {noun} {number}")
            seen[number] = None
        return tuple(seen)

    def pairs(self, name: Name, limit: float = math.inf) -> list["Fields"]:
        return self.each(name, lambda items, place: items.array(place, 2), limit=limit)

    def each(
        self,
        name: Name,
        read: Callable[["Fields", int], T],
        length: int | None = None,
        limit: float = math.inf,
    ) -> list[T]:
        """Read every item of a list by a reader such as `Fields.text`."""
        items = self.array(name, length, limit)
        return [read(items, place) for place in range(len(items))]

    def array(self, name: Name, length: int | None = None, limit: float = math.inf) -> "Fields":
        """Open a list that must have `length` items. More than `limit` are unsupported."""
        value = self._get(name)
        if not isinstance(value, list | tuple):
            raise self._expected(name, "a list")
        if length is not None and len(value) != length:
            raise self._expected(name, f"a list of {length}")
        if len(value) > limit:
            problem = f"has {len(value):,} items, and the limit is {limit:,}"
            raise UnsupportedCertificate(f"{self._path_to(name)} {problem}")
        return self._child(name, dict(enumerate(value)))

    def _limit_denominator(self, name: Name, numbers: Iterable[Fraction]) -> None:
        common = 1
        for number in numbers:
            common = math.lcm(common, number.denominator)
            if common >= _TOO_LARGE:
                raise self._past_limit(name, "needs a common denominator that is more than")

    def _past_limit(self, name: Name, problem: str) -> UnsupportedCertificate:
        limit = f"{MAX_DIGITS} characters long, which is the limit"
        return UnsupportedCertificate(f"{self._path_to(name)} {problem} {limit}")

    def _child(self, name: Name, values: Mapping[Name, object]) -> "Fields":
        return self._children.setdefault(name, Fields(values, self._path_to(name)))

    def _get(self, name: Name) -> object:
        if name not in self._values:
            raise self.error(name, "is missing")
        self._read.add(name)
        return self._values[name]

    def _expected(self, name: Name, expectation: str) -> InvalidCertificate:
        return self.error(name, f"is {show(self._values[name])}, but must be {expectation}")

    def _path_to(self, name: Name) -> str:
        if isinstance(name, str) and name.isidentifier():
            return f"{self._path}.{name}" if self._path else name
        return f"{self._path}[{show(name)}]"

    # Last, because from here on the name `object` in this class body means the method.
    def object(self, name: Name) -> "Fields":
        value = self._get(name)
        if not isinstance(value, Mapping):
            raise self._expected(name, "an object")
        return self._child(name, value)
