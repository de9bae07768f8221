"""Which changes some radius certificates speak of, in the training file's own units.

Each certificate states a scale and bounds of its own, and a small enough scale makes any radius
large. So `check` says what they are, and confirms a file only if all its rows follow one rule.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from verified_knn._text.figures import interval, short
from verified_knn._text.words import grouped, listed
from verified_knn.check.claims import Claim
from verified_knn.check.reader import Training
from verified_knn.spec.certificates.model import prepare
from verified_knn.spec.certificates.outcomes import Limit


class ChangeRule(NamedTuple):
    """For one feature, in the verdict's words. `unit` is `None` if there is no one rule."""

    name: str
    unit: str | None
    bounds: str = ""
    is_frozen: bool = False
    is_ever_filled: bool = False


def change_rules(claims: Sequence[Claim], training: Training) -> list[ChangeRule]:
    """Return the rules of radius claims about one model."""
    recipe, names = claims[0].model.recipe, [column.name for column in training.numeric]
    held = [ChangeRule(name, "", is_frozen=True) for name in recipe.categorical]
    if not recipe.scales_doubles:  # the bracket speaks of each one-hot column too
        pairs = zip(
            recipe.categorical, prepare(training.data, recipe).fitted.categories, strict=True
        )
        names, held = names + [name for name, categories in pairs for _ in categories], []
    limits = zip(*(claim.outcome.limits for claim in claims), strict=True)
    values = zip(*(claim.outcome.centre for claim in claims), strict=True)
    return list(dict.fromkeys([*map(_rule, names, limits, values), *held]))


def describe_changes(rules: Sequence[ChangeRule], most: int) -> Iterator[str]:
    free = [rule for rule in rules if rule.unit is not None and not rule.is_frozen]
    if any(rule.unit != "1" for rule in free):
        yield f"Units of change: {grouped(((r.name, r.unit or '') for r in free), most)}."
    if bounds := grouped(((rule.name, rule.bounds) for rule in free), most):
        yield f"Bounds: {bounds}."
    if frozen := [rule.name for rule in rules if rule.is_frozen]:
        yield f"Frozen: {listed(frozen, most)}."
    if filled := [rule.name for rule in rules if rule.is_ever_filled and not rule.is_frozen]:
        yield f"Frozen where the pipeline fills the cell in: {listed(filled, most)}."
    if uneven := [rule.name for rule in rules if rule.unit is None]:
        yield f"The unit of change or the bounds differ by certificate for {listed(uneven, most)}."


def _rule(name: str, limits: Sequence[Limit], values: Sequence[Fraction | None]) -> ChangeRule:
    given = [(each, x) for each, x in zip(limits, values, strict=True) if x is not None]
    return _rule_of_values(name, given)._replace(is_ever_filled=len(given) < len(values))


def _rule_of_values(name: str, pairs: Sequence[tuple[Limit, Fraction]]) -> ChangeRule:
    free = [each for each, _ in pairs if not each.is_still]
    if not free:
        return ChangeRule(name, "", is_frozen=True)
    if len({(each.low, each.high) for each in free}) > 1:
        return ChangeRule(name, None)
    bounds = interval(free[0].low, free[0].high)
    units = {short(each.unit) for each in free} if len(free) == len(pairs) else set()
    # A share of each row's value holds a 0 still, and nothing else.
    if len(units) != 1 and all(each.is_still == (x == 0) for each, x in pairs):
        units = {f"{short(100 * each.unit / abs(x))}% of the row's value" for each, x in pairs if x}
    return ChangeRule(name, units.pop(), bounds) if len(units) == 1 else ChangeRule(name, None)
