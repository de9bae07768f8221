"""Whether a run takes its numbers as written or as doubles, and the arrays that follow.

5.1 - 5.0 and 5.0 - 4.9 tie as written, and not as doubles.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from attrs import frozen

from verified_knn.cli.errors import quoted
from verified_knn.cli.input.dataset import Dataset, locate
from verified_knn.cli.terminal import counted, note
from verified_knn.spec import exact

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from verified_knn.engine.internal import Table
    from verified_knn.estimators import VerifiedKNNClassifier

MAX_PLACES = 22  # as for the engine's `decimals`
MAX_UNITS = 2**52  # up to here, decimals that differ in the last place are different doubles
PROBE_DIGITS = 14  # leaves room for an example well outside the data
_WHOLE = re.compile(r"[-+−]?[0-9]+([.,]0*)?")


@frozen
class Reading:
    """As written, in whole units of the last of `places`; or as doubles, if that is `None`."""

    places: int | None

    def describe(self) -> str:
        if self.places is None:
            return "Numbers were read as the nearest doubles: they have too many digits to fit."
        return f"Numbers were read exactly as written ({counted(self.places, 'decimal place')})."

    def table(self, data: Dataset) -> "Table":
        """The features, converted once. Every later step takes them as they are."""
        import numpy as np

        from verified_knn.engine.internal import Table

        def array(convert: Callable[[Decimal], object], dtype: type) -> "NDArray[Any]":
            row = np.dtype((dtype, (len(data.columns),)))
            return np.fromiter(data.rows(convert), row, len(data))

        if self.places is None:
            _note_a_rounded_integer(data)
            return Table(array(float, np.float64))
        if self.places > MAX_PLACES:
            return Table(array(exact, object))
        scale = 10**self.places

        def units(value: Decimal) -> int:
            numerator, denominator = value.as_integer_ratio()
            return int(numerator * scale // denominator)

        fits = units(_largest(data)) < 2**63
        return Table(array(units, np.int64 if fits else object), self.places)


def choose_reading(*files: Dataset, long_integers: bool = True) -> Reading:
    """As written wherever the digits fit a double. With `long_integers`, also wherever a double
    would round a whole number, such as an ID or a time in nanoseconds.
    """
    common = math.lcm(*{x.as_integer_ratio()[1] for data in files for x in data.values.values()})
    places = 0
    while 10**places % common:
        places += 1
    largest = exact(max(map(_largest, files)))
    if places <= MAX_PLACES and largest * 10**places <= MAX_UNITS:
        return Reading(places)
    if long_integers and any(map(_long_integer, files)):
        return Reading(places)
    return Reading(None)


def model_to_probe(k: int, metric: str, train: Dataset, test: Dataset) -> "VerifiedKNNClassifier":
    """An unfitted classifier that reads these files as written, if they fit.

    An example that flips it must be one of its decimals, so it gets as many places as fit well.
    """
    from verified_knn.estimators import VerifiedKNNClassifier

    places = choose_reading(train, test, long_integers=False).places
    if places is not None:
        largest = max(_largest(train), _largest(test)) or Decimal(1)
        places = max(places, min(MAX_PLACES, PROBE_DIGITS - 1 - largest.adjusted()))
    return VerifiedKNNClassifier(k, metric=metric, decimals=places)


def _note_a_rounded_integer(data: Dataset) -> None:
    if text := _long_integer(data):
        row, column = locate(data.sheet, data.columns, text)
        note(
            f"{data.sheet.path}, row {row}, column {quoted(data.sheet.names[column])}: this "
            f"command works in doubles, which round {text}. Subtract an offset from the column."
        )


def label_array(data: Dataset) -> "NDArray[Any]":
    """As objects, because NumPy's own strings pad every label to the longest, and drop NULs."""
    import numpy as np

    return np.array(data.labels, dtype=object)


def _largest(data: Dataset) -> Decimal:
    return max(map(Decimal.copy_abs, data.values.values()))  # abs() would round to 28 digits


def _long_integer(data: Dataset) -> str | None:
    """A cell that spells out a whole number which no double holds."""
    for text, value in data.values.items():
        if len(text) > 15 and _WHOLE.fullmatch(text) and Decimal(float(value)) != value:
            return text
    return None
