"""From the options on changes to a scale, steps and bounds for each numeric feature."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn._text.words import counted, listed, quoted
from verified_knn.cli.commands.changes import ChangeOptions, ColumnValue, Tolerance
from verified_knn.cli.process import InputError
from verified_knn.cli.terminal import note
from verified_knn.engine.internal import as_written
from verified_knn.robustness.radius.limits import Limits
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.notation import float_as_text

_UNBOUNDED = ColumnValue(None, (-math.inf, math.inf), "")


class ColumnLimits:
    """The options on changes, matched with the training file's numeric features, in its order."""

    def __init__(self, changes: ChangeOptions, train: Dataset) -> None:
        self._train = train
        self._place = {column: j for j, column in enumerate(train.roles.numeric)}
        ranges = list(changes.bound)
        if changes.bounds:
            typed = "--bounds {:g} {:g}".format(*changes.bounds)
            ranges.append(ColumnValue(None, changes.bounds, typed))
        for _, (low, high), typed in ranges:
            if not low <= high:
                raise InputError(f"{typed} is no range. Give the lower end first.")
        self._ranges = [use or _UNBOUNDED for use in self._assign(ranges, "--bound")]
        self._steps = [use.value if use else 0 for use in self._assign(changes.step, "--step")]
        frozen = set(train.sheet.select(changes.freeze, "--freeze")) - set(train.roles.categorical)
        self._frozen = self._places(sorted(frozen), "--freeze")
        self._tolerances = self._read_tolerances(changes.tolerance)

    def of(self, test: Dataset, points: Floats, units: Floats) -> Limits:
        """Return the scale, steps and bounds of each test point, or refuse one out of bounds.

        `points` has the numeric features first. `units` is the scale if there are no tolerances.
        """
        numeric = len(self._place)
        scale, steps = np.array(units, float), np.zeros(len(units))
        low, high = np.full(len(units), -np.inf), np.full(len(units), np.inf)
        steps[:numeric] = self._steps
        for j, use in enumerate(self._ranges):
            low[j], high[j] = use.value
        self._require_within(test, points, low, high)
        for j, amount in enumerate(self._tolerances):
            scale[j] = amount.size
        scale[self._frozen], scale[numeric:] = 0, 0
        if not (scale * (low < high)).any():
            raise InputError(
                "No feature may change, so no answer can. An audit moves the numeric features that "
                "are not frozen, and categories stay as they are."
            )
        if shares := [j for j, amount in enumerate(self._tolerances) if amount.is_share]:
            scale = np.tile(scale, (len(points), 1))
            scale[:, shares] = _products(scale[:, shares], np.abs(points[:, shares]))
            if zeros := int((points[:, shares] == 0).sum()):
                note(
                    f"{test.sheet.path} has {counted(zeros, 'value')} of 0 with a tolerance in "
                    "percent, which lets 0 change by nothing."
                )
        return Limits(*(np.broadcast_to(x, points.shape) for x in (scale, steps, low, high)))

    def _read_tolerances(self, uses: Sequence[ColumnValue]) -> list[Tolerance]:
        if not uses:
            return []
        assigned, names = self._assign(uses, "--tolerance"), self._train.features
        for j in self._frozen:
            if (use := assigned[j]) and use.columns is not None:
                raise InputError(f"{quoted(names[j])} has both --freeze and {use.typed}. Keep one.")
            assigned[j] = ColumnValue(None, Tolerance(0), "")
        if lacking := [names[j] for j, use in enumerate(assigned) if use is None]:
            raise InputError(
                f"There is no tolerance for {listed(lacking, 20)}, and sizes in tolerances cannot "
                "be mixed with sizes in other units. Give each one (--tolerance NAME=0.5), give "
                "all the others one (--tolerance 2%), or hold them still (--freeze NAME)."
            )
        return [use.value for use in assigned if use]

    def _assign(self, uses: Sequence[ColumnValue], option: str) -> list[ColumnValue | None]:
        """Return the use of an option that applies to each numeric feature, if any does."""
        found: dict[int | None, ColumnValue] = {}  # None stands for the columns not named
        names = self._train.features
        for use in uses:
            keys: Sequence[int | None] = [None]
            if use.columns is not None:
                keys = self._places(self._train.sheet.select([use.columns], option), option)
            for key in keys:
                if (first := found.setdefault(key, use)).value != use.value:
                    what = "the columns not named" if key is None else quoted(names[key])
                    raise InputError(
                        f"{first.typed} and {use.typed} both apply to {what}. Keep one."
                    )
        return [found.get(j, found.get(None)) for j in range(len(self._place))]

    def _places(self, columns: Sequence[int], option: str) -> list[int]:
        for column in columns:
            if column not in self._place:
                is_category = column in self._train.roles.categorical
                why = "holds categories, which stay as they are" if is_category else "is no feature"
                name = quoted(self._train.sheet.names[column])
                raise InputError(f"{option} names {name}, but that column {why}.")
        return [self._place[column] for column in columns]

    def _require_within(self, test: Dataset, points: Floats, low: Floats, high: Floats) -> None:
        for i, j in np.argwhere((points < low) | (points > high))[:1].tolist():
            place = test.sheet.place(int(test.rows[i]), test.roles.numeric[j])
            value = quoted(float_as_text(points[i, j].item()))
            if np.isnan(test.cells.numbers.doubles[i, j]):
                value = f"the median that fills this gap, {points[i, j]:g},"
            raise InputError(f"{place}: {value} lies outside {self._ranges[j].typed}.")


def require_doubles(train: Dataset, test: Dataset | None) -> None:
    """Refuse a number that no double stands for, since radii are found by moving doubles."""
    for data in filter(None, (train, test)):
        for (row, j), number in data.cells.numbers.long.items():
            is_read = train.encoder.denominator is not None or isinstance(number, int)
            if is_read and (data is train or as_written(float(number)) != number):
                raise InputError(
                    f"{data.sheet.place(row, data.roles.numeric[j])}: the number has more digits "
                    "than a double holds, and this command moves doubles. Subtract an offset from "
                    "the column, round it, or leave it out with --ignore."
                )


def _products(shares: Floats, values: Floats) -> Floats:
    """Multiply the numbers as written, so that 2% of 0.1184 is 0.002368 and no double above."""
    product = np.vectorize(lambda a, b: float(Decimal(str(a)) * Decimal(str(b))), [float])
    products: Floats = product(shares, values)
    return products
