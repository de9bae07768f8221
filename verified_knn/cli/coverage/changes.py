"""Which changes some radius certificates speak of, in the training file's own units.

Each certificate states a scale and bounds of its own, and a small enough scale makes any radius
large. So `check` says what they are, and confirms a file only if all its rows follow one rule.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from verified_knn._text.figures import interval, short
from verified_knn._text.words import grouped, listed
from verified_knn.cli.coverage.claims import Claim, ColumnLimit

_CLOSE = Fraction(1, 10**9)  # a unit is a double, so a share of a value is rounded


class ChangeRule(NamedTuple):
    """For one feature. `unit` is `None` if the certificates follow no one rule."""

    name: str
    unit: str | None
    bounds: str = ""
    is_frozen: bool = False


def change_rules(claims: Sequence[Claim]) -> list[ChangeRule]:
    """Of radius claims that share their training data and its preparation."""
    first = claims[0]
    limits = zip(*(claim.limits for claim in claims), strict=True)
    values = zip(*(claim.centre for claim in claims), strict=True)
    rules = list(map(_rule, first.column_names, limits, values))
    if first.has_raw_bracket:
        rules += [ChangeRule(name, "", is_frozen=True) for name in first.recipe.categorical]
    return list(dict.fromkeys(rules))  # a feature of categories has a column for each


def describe_changes(claims: Sequence[Claim], in_full: bool) -> Iterator[str]:
    rules = change_rules(claims)
    free = [rule for rule in rules if rule.unit is not None and not rule.is_frozen]
    most = len(rules) if in_full else 5
    if any(
        rule.unit != "1" or claims[0].has_raw_bracket or claims[0].recipe.scale for rule in free
    ):
        yield f"Units of change: {grouped(((r.name, r.unit or '') for r in free), most)}."
    if bounds := grouped(((rule.name, rule.bounds) for rule in free), most):
        yield f"Bounds: {bounds}."
    if frozen := [rule.name for rule in rules if rule.is_frozen]:
        yield f"Frozen: {listed(frozen, most)}."
    if uneven := uneven_features(rules):
        yield f"The unit of change or the bounds differ by certificate for {listed(uneven, most)}."


def uneven_features(rules: Sequence[ChangeRule]) -> list[str]:
    return [rule.name for rule in rules if rule.unit is None]


def _rule(name: str, limits: Sequence[ColumnLimit], values: Sequence[Fraction]) -> ChangeRule:
    free = [each for each in limits if not each.is_still]
    if not free:
        return ChangeRule(name, "", is_frozen=True)
    if len({(each.low, each.high) for each in free}) > 1:
        return ChangeRule(name, None)
    bounds = interval(free[0].low, free[0].high)
    if len(free) == len(limits) and _are_equal([each.unit for each in limits]):
        return ChangeRule(name, short(free[0].unit), bounds)
    # A share of each row's value holds a 0 still, and nothing else.
    pairs = list(zip(limits, values, strict=True))
    if all(each.is_still == (x == 0) for each, x in pairs):
        shares = [each.unit / abs(x) for each, x in pairs if x]
        if _are_equal(shares):
            return ChangeRule(name, f"{short(100 * shares[0])}% of the row's value", bounds)
    return ChangeRule(name, None)


def _are_equal(sizes: Sequence[Fraction]) -> bool:
    return max(sizes) <= min(sizes) * (1 + _CLOSE)
