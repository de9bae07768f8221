"""One rule for a run, by which the training rows and every query become points."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from attrs import evolve

from verified_knn.cli.errors import InputError, quoted
from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.numbers import MAX_PLACES, Digits, to_units
from verified_knn.cli.input.preparation.fitting import (
    common_denominator,
    exact_values,
    fit,
    steps_of,
)
from verified_knn.cli.input.queries import QueryFile
from verified_knn.cli.input.reading import DOUBLES, Reading, choose_reading
from verified_knn.cli.terminal import counted, note
from verified_knn.engine.internal import PrefixSearch, Table
from verified_knn.spec import SparseVectors
from verified_knn.spec.certificates.preparation import Preparation

MAX_DENSE_CELLS = 10**8  # of a sparse file that has to be made dense
_SPARSE_FROM, _SPARSE_BELOW = 200, 0.1  # columns, and the share of the cells that are not 0


class Encoder:
    """The other files' `digits` bear on the reading, but on no statistic.

    Args:
        to_perturb: For the robustness tools, whose points are dense, and doubles or decimals.
        in_doubles: Whether to read doubles even if the numbers fit as written.

    Attributes:
        fitted: The preparation, if there is any.
        decimals: The places of the points, if they are held as decimals.
        divisor: What else a table's values must be divided by to give the points.
    """

    def __init__(
        self,
        train: Dataset,
        digits: Sequence[Digits] = (),
        to_perturb: bool = False,
        in_doubles: bool = False,
    ) -> None:
        self._train, self._digits = train, reduce(Digits.joined, digits, train.digits)
        self.reading = choose_reading(self._digits, long_integers=not to_perturb)
        if in_doubles:
            self.reading = Reading(None, why_doubles="scaled examples would not fit as written")
        self.fitted: Preparation | None = None
        self.divisor, self.decimals = 1, self.reading.places
        if self.decimals is not None and self.decimals > MAX_PLACES:
            self.decimals = None
        if train.layout.scale or train.layout.missing or train.categories:
            self._fit(to_perturb)
        self._keeps_sparse = _is_very_sparse(train.doubles) and not (to_perturb or self.fitted)

    @property
    def names(self) -> list[str]:
        """Of the points' columns."""
        names, width = self._train.features, len(self._train.roles.numeric)
        if self.fitted is None:
            return names
        numeric = [f"scaled {name}" if self.fitted.factors else name for name in names[:width]]
        pairs = zip(names[width:], self.fitted.categories, strict=True)
        return numeric + [f"{name}={text}" for name, texts in pairs for text in texts]

    def table(self, data: Dataset) -> Table:
        """The points, converted once. Every later step takes them as they are."""
        if self._keeps_sparse:
            return Table.read(data.doubles, str(data.sheet.path), self.decimals)
        if self.fitted is not None:
            return Table(self._prepared(data, self.fitted), self.decimals)
        if self.reading.places is None:
            return Table(_dense(data))
        if self.reading.fits:
            return Table(to_units(_dense(data), self.reading.places), self.decimals)
        if self.decimals is None:
            return Table(exact_values(data))
        units = np.vectorize(int, [object])(exact_values(data) * 10**self.decimals)
        fits = np.abs(units).max(initial=0) < 2**63
        return Table(units.astype(np.int64) if fits else units, self.decimals)

    def unscaled_table(self, data: Dataset) -> Table:
        """The points of an encoder `in_doubles` that has a scale, but for that scale."""
        assert self.fitted is not None
        return Table(self._prepared(data, evolve(self.fitted, factors=(), shifts=())))

    def exact_points(self, table: Table) -> Any:
        """The points that a table of this encoder stands for."""
        if (cells := table.cells()) is not None:
            return SparseVectors(cells, table.shape[1])
        if self.divisor == 1:
            return table.numbers()
        return [[Fraction(int(x), self.divisor) for x in row] for row in table.values.tolist()]

    def distances(self, search: PrefixSearch) -> Any:
        """The distances between the points, from those between the tables' values."""
        return search.distances / self.divisor**search.searcher.metric.degree

    def describe(self) -> str:
        return " ".join([self.reading.describe(), *self.describe_preparation()])

    def describe_preparation(self) -> list[str]:
        train, sentences = self._train, []
        if train.dropped:
            sentences.append(
                f"Dropped {counted(train.dropped, 'training row')} with missing values."
            )
        if self.fitted is None:
            return sentences
        if self.fitted.medians:
            filled = counted(int(np.isnan(train.doubles).sum()), "missing value")
            sentences.append(f"Training medians fill the gaps ({filled} in the training data).")
        if self.fitted.factors:
            standard = train.layout.scale == "standard"
            target = "mean 0 and standard deviation 1" if standard else "the range 0 to 1"
            sentences.append(f"Numeric features are scaled to {target} in the training data.")
        if self.fitted.categories:
            names = ", ".join(map(quoted, self.fitted.recipe.categorical))
            columns = counted(sum(map(len, self.fitted.categories)), "column")
            sentences.append(f"The categories of {names} make {columns} of 0 and 1.")
        return sentences

    def note_rounding(self, *files: Dataset | QueryFile) -> None:
        """A whole number is never rounded in silence."""
        for file in files:
            if self.reading.places is None and file.digits.long_integer:
                row, j = file.digits.long_integer
                sheet, column = file.sheet, file.roles.numeric[j]
                note(
                    f"{sheet.path}, row {row}, column {quoted(sheet.names[column])}: this command "
                    f"works in doubles, which round {sheet.cell(row, column)}. Subtract an offset "
                    "from the column."
                )

    def _fit(self, decimal: bool) -> None:
        doubles = _dense(self._train)
        self.fitted, self.decimals = fit(self._train, doubles, self.reading, decimal), None
        if self.reading.places is None or not self.reading.fits:
            return
        if (common := common_denominator(self.fitted, self._digits, decimal)) is None:
            self.reading = DOUBLES
            self.fitted = fit(self._train, doubles, DOUBLES, decimal)
        elif common == 10 ** (places := len(str(common)) - 1):
            self.decimals = places
        else:
            self.divisor = common

    def _prepared(self, data: Dataset, fitted: Preparation) -> Any:
        doubles = _dense(data)
        one = self.divisor * 10 ** (self.decimals or 0)
        width = doubles.shape[1]
        shape = (len(data), width + sum(map(len, fitted.categories)))
        points = np.zeros(shape, np.float64 if self.reading.fits else object)
        values = doubles if self.reading.fits else exact_values(data)
        for j, (factor, shift, median) in enumerate(steps_of(fitted, width)):
            column, absent = values[:, j], np.isnan(doubles[:, j])
            if not self.reading.fits:
                points[:, j] = np.where(absent, np.array(median, object), column) * factor - shift
            elif self.reading.places is None:
                points[:, j] = _scaled_doubles(
                    np.where(absent, float(median), column), factor, shift
                )
            else:  # every product and difference is a whole number that a double holds
                places = int(self._digits.places[j])
                units = to_units(column, places) * float(Fraction(factor * one, 10**places))
                units[absent] = float(median * factor * one)
                points[:, j] = units - float(shift * one)
            if self.reading.places is None and not np.isfinite(points[:, j]).all():
                row = int(data.row_numbers[np.isfinite(points[:, j]).argmin()])
                problem = "the scaled value is too large for a double. Leave out --scale."
                raise data.sheet.cell_error(row, data.roles.numeric[j], problem)
        for coded, categories in zip(data.categories, fitted.categories, strict=True):
            places_in = coded.places_in(categories)
            known = np.flatnonzero(places_in >= 0)
            points[known, width + places_in[known]] = one
            width += len(categories)
        return points


def _scaled_doubles(column: Any, factor: Any, shift: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return column * float(factor) - float(shift)
    except OverflowError:
        return np.inf


def _is_very_sparse(rows: Any) -> bool:
    if isinstance(rows, np.ndarray):
        return False
    size, width = rows.shape
    return bool(width > _SPARSE_FROM and rows.nnz < _SPARSE_BELOW * size * width)


def _dense(data: Dataset) -> Any:
    if isinstance(data.doubles, np.ndarray):
        return data.doubles
    size, width = data.doubles.shape
    if size * width > MAX_DENSE_CELLS and _is_very_sparse(data.doubles):
        raise InputError(
            f"{data.sheet.path} would have {size:,} × {width:,} cells if it were dense, and the "
            f"limit is {MAX_DENSE_CELLS:,}. Only classify and evaluate, without --scale and "
            "--missing, keep it sparse."
        )
    return data.doubles.toarray()
