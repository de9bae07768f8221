"""Whether a run takes its numbers as written or as doubles.

5.1 - 5.0 and 5.0 - 4.9 tie as written, and not as doubles.
"""

from fractions import Fraction

from attrs import frozen

from verified_knn.cli.input.numbers import MAX_PLACES, MAX_UNITS, Digits
from verified_knn.cli.terminal import counted


@frozen
class Reading:
    """As written, with `places` decimal places; or as doubles, if that is `None`.

    Attributes:
        fits: Whether doubles hold every number in whole units of the last place.
    """

    places: int | None
    fits: bool = True
    why_doubles: str = "they have too many digits to fit"

    def describe(self) -> str:
        if self.places is None:
            return f"Numbers were read as the nearest doubles: {self.why_doubles}."
        if self.places > MAX_PLACES:
            return "Numbers were read exactly as written."
        return f"Numbers were read exactly as written ({counted(self.places, 'decimal place')})."


DOUBLES = Reading(None)


def choose_reading(digits: Digits, long_integers: bool = True) -> Reading:
    """As written wherever the digits fit a double. With `long_integers`, also wherever a double
    would round a whole number, such as an ID or a time in nanoseconds.
    """
    places, largest = int(digits.places.max(initial=0)), digits.largest.max(initial=0)
    if places <= MAX_PLACES and round(Fraction(largest) * 10**places) <= MAX_UNITS:
        return Reading(places)
    return Reading(places, fits=False) if long_integers and digits.long_integer else DOUBLES
