"""Which changes some radius certificates speak of, in the training file's own units.

Each certificate states a scale and bounds of its own, and a small enough scale makes any radius
large. So `check` says what they are, and confirms a file only if all its rows follow one rule.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from verified_knn._text.figures import interval, short
from verified_knn._text.words import grouped, listed
from verified_knn.cli.coverage.claims import Claim

_CLOSE = Fraction(1, 10**9)  # a scale is a double, and so is a bound that has been scaled


class _Cell(NamedTuple):
    """One feature of one certificate, as it is after any preparation."""

    value: Fraction
    unit: Fraction
    low: Fraction | None
    high: Fraction | None

    @property
    def is_still(self) -> bool:
        return self.low is not None and self.low == self.high


class ChangeRule(NamedTuple):
    """For one feature. `unit` is `None` if the certificates follow no one rule."""

    name: str
    unit: str | None
    bounds: str = ""
    is_frozen: bool = False
    is_default: bool = True  # whether the unit is that of the prepared points


def change_rules(claims: Sequence[Claim]) -> list[ChangeRule]:
    """Of radius claims that share their training data and its preparation."""
    first = claims[0]
    columns = zip(first.column_names, zip(*map(_cells, claims), strict=True), strict=True)
    rules = (_rule(name, cells, *first.scaling(j)) for j, (name, cells) in enumerate(columns))
    return list(dict.fromkeys(rules))  # a feature of categories has a column for each


def describe_changes(claims: Sequence[Claim], in_full: bool) -> Iterator[str]:
    rules = change_rules(claims)
    free = [rule for rule in rules if rule.unit is not None and not rule.is_frozen]
    most = len(rules) if in_full else 5
    if not all(rule.is_default for rule in free):
        yield f"Units of change: {grouped(((r.name, r.unit or '') for r in free), most)}."
    if bounds := grouped(((rule.name, rule.bounds) for rule in free), most):
        yield f"Bounds: {bounds}."
    if frozen := [rule.name for rule in rules if rule.is_frozen]:
        yield f"Frozen: {listed(frozen, most)}."
    if uneven := uneven_features(rules):
        yield f"The unit of change or the bounds differ by certificate for {listed(uneven, most)}."


def uneven_features(rules: Sequence[ChangeRule]) -> list[str]:
    return [rule.name for rule in rules if rule.unit is None]


def _cells(claim: Claim) -> list[_Cell]:
    fields, query = claim.fields, claim.fields.numbers("query")
    sides = (fields.numbers_or_nulls(side, len(query)) for side in ("low", "high"))
    return list(map(_Cell, query, claim.scale, *sides))


def _rule(name: str, cells: Sequence[_Cell], factor: Fraction, shift: Fraction) -> ChangeRule:
    free = [cell for cell in cells if not cell.is_still]
    if not free:
        return ChangeRule(name, "", is_frozen=True)
    first = free[0]
    if any((cell.low, cell.high) != (first.low, first.high) for cell in free):
        return ChangeRule(name, None)
    low, high = (None if x is None else (x + shift) / factor for x in (first.low, first.high))
    # A scaled 0 comes back as 0 only up to the rounding of the shift.
    zero = abs(shift) / 2**50
    bounds = interval(*(x if x is None or abs(x) * factor > zero else 0 for x in (low, high)))

    if len(free) == len(cells) and _are_equal([cell.unit for cell in cells]):
        is_default = _are_equal([first.unit, Fraction(1)])
        return ChangeRule(name, short(first.unit / factor), bounds, is_default=is_default)
    # A share of each row's value holds a 0 still, and nothing else.
    if all(cell.is_still == (abs(cell.value + shift) <= zero) for cell in cells):
        shares = [cell.unit / abs(cell.value + shift) for cell in free]
        if _are_equal(shares):
            unit = f"{short(100 * shares[0])}% of the row's value"
            return ChangeRule(name, unit, bounds, is_default=False)
    return ChangeRule(name, None)


def _are_equal(sizes: Sequence[Fraction]) -> bool:
    return max(sizes) <= min(sizes) * (1 + _CLOSE)
