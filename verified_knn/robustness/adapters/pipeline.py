"""A scikit-learn `Pipeline`. Attacks see only its answers, and radii follow its steps."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.internal import QUERIES, Schema, Table, column_names, require_same_columns
from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters.base import Adapter, Distortion
from verified_knn.robustness.adapters.transformers import (
    NAN,
    StepOutput,
    as_number,
    category_key,
    follow,
)
from verified_knn.robustness.norms import EPS, size_error
from verified_knn.spec.certificates.columns import OPERATIONS, PreparedColumn
from verified_knn.spec.certificates.data import rows_of
from verified_knn.spec.certificates.preparation import MISSING, RawRow, Recipe
from verified_knn.spec.certificates.readings import NARROW
from verified_knn.spec.certificates.writing import (
    Certificate,
    named_table,
    record_columns,
    record_query,
    with_model,
)

# What a point has for a missing number. A search subtracts points, which NaN would spoil, and no
# measurement has this value.
GAP = float.fromhex("0x1.6a09e667f3bcdp-900")
_MISSING = (NAN, None)
_INVERSE = {"subtract": np.add, "multiply": np.divide, "divide": np.multiply}
_GAPS = sorted({*MISSING, "None"})  # pandas reads that text as missing too


def steps_of(model: Any) -> list[Any]:
    """List the steps that do anything, and last the model, which may end an inner pipeline.

    A model that is no pipeline is its own only step.
    """
    if not isinstance(model, Pipeline):
        return [model]
    check_is_fitted(model)
    *steps, last = (step for _, step in model.steps)
    return [step for step in steps if step not in (None, "passthrough")] + steps_of(last)


class PipelineAdapter(Adapter):
    """A pipeline as a whole. Only a radius looks inside, and calls `adapt` on the last step."""

    kind = Pipeline
    has_radius = True

    def __init__(self, model: Any, adapt: Callable[[Any], Adapter]) -> None:
        super().__init__(model)
        self._adapt = adapt

    def in_raw_units(self) -> "ScaledAdapter":
        self._require_radius()
        *steps, last = steps_of(self.model)
        width = [*steps, last][0].n_features_in_
        output = StepOutput([PreparedColumn(source) for source in range(width)])
        for step in steps:
            output = follow(step, output)
        final = self._adapt(last).plain.for_radius()
        return ScaledAdapter(self.model, output.columns, width, final)

    def for_radius(self) -> Adapter:
        return self.in_raw_units()

    def _require_radius(self) -> None:
        super()._require_radius()
        if isinstance(last := self.model.steps[-1][1], Pipeline):
            PipelineAdapter(last, self._adapt)._require_radius()


class ScaledAdapter(Adapter):
    """A pipeline whose steps work on each column alone, before a model that has a radius.

    Its points have a number for each raw column. In a column of text that is the place of the cell
    among the column's `categories`, or -1. A missing number is `GAP`. In a column that the pipeline
    drops it may be anything.

    Attributes:
        prepared: How each column of the final model's input is made.
        categories: By raw column, the cells that its prepared columns list.
        places, sources: The final model's columns that can move, and the raw column of each.
        slopes: For each of those, the factor of its affine map.
        growth: For each of those, a factor by which rounding may steepen that map.
    """

    def __init__(
        self, model: Any, prepared: list[PreparedColumn], width: int, final: Adapter
    ) -> None:
        super().__init__(model)
        self.prepared, self.width, self._final = prepared, width, final
        self._schema = Schema(width, None, self.columns)
        if final.decimals is not None:
            raise ValueError(
                f"This pipeline ends in a {final.name} with decimals={final.decimals}, but scaled "
                "values are not decimals. Fit it without decimals."
            )
        if final.in_units is not None:
            raise ValueError(
                f"This pipeline ends in a {final.name} that was fitted on an ExactArray. Pass that "
                "step alone."
            )
        self.categories: dict[int, dict[Any, int]] = {}
        for column in prepared:
            known = self.categories.setdefault(column.source, {})
            for cell, _ in column.values:
                known.setdefault(cell, len(known))
        self.unused = [j for j in range(width) if j not in self.categories]
        self.text = sorted(j for j, known in self.categories.items() if _has_text(known))
        self.numeric = sorted(self.categories.keys() - self.text)
        self._measured = {it.source: it for it in prepared if not it.is_category}
        for column in prepared:
            # Beside a measurement, only a flag of the cells that are filled in is allowed.
            own = self._measured.get(j := column.source, column)
            is_flag = column.is_category and dict(column.values).keys() <= dict(own.values).keys()
            if not (own is column or is_flag):
                raise ValueError(
                    f"This pipeline uses column {self.column_name(j)} twice. Each column must go "
                    "to one transformer."
                )
        self._lookups = list(map(self._lookup, prepared))
        self.places = [place for place, it in enumerate(prepared) if not it.is_category]
        moving = [prepared[place] for place in self.places]
        self.sources = [column.source for column in moving]
        self.slopes = np.array(list(map(_slope, moving)))
        self.growth = np.array([1 + 2 * (len(column.steps) + 1) * EPS for column in moving])

    @property
    def final(self) -> Adapter:
        return self._final

    @property
    def columns(self) -> list[Any] | None:
        return self._first.columns

    @property
    def held(self) -> list[int]:
        return [j for j in range(self.width) if j not in self._measured]

    def held_cells(self, points: Floats) -> Bools:
        held: Bools = super().held_cells(points) | (points == GAP)
        for j in self._measured:
            held[:, j] |= np.isin(points[:, j], self.placeholders(j))
        return held

    def placeholders(self, j: int) -> list[float]:
        """Return the numbers that an imputer takes for missing values in the raw column j."""
        return [float(cell) for cell in self.categories[j] if _is_number(cell)]

    def column_name(self, j: int) -> str:
        return str(j) if self.columns is None else repr(self.columns[j])

    def for_radius(self) -> Self:
        return self

    def by_predict(self) -> Self:
        adapter = copy.copy(self)
        adapter._final, adapter.counts_ties = self._final.by_predict(), False
        return adapter

    def wins_ties_with(self, answer: int) -> range:
        return self._final.wins_ties_with(answer)

    def labels_of(self, codes: Ints) -> list[Any]:
        return self._final.labels_of(codes)

    def codes_of(self, labels: Any) -> Ints:
        return self._final.codes_of(labels)

    def read(self, source: Any, name: str = QUERIES) -> Table:
        if not (self.unused or any(self.categories.values())):
            return self._schema.read(source, name)
        require_same_columns(self.columns, column_names(source), name)
        cells = _cells_of(source)
        if cells.ndim != 2 or cells.shape[1] != self.width:
            return self._schema.read(np.zeros(cells.shape), name)  # which says what is wrong
        for j in self.text:
            cells[:, j] = [self.categories[j].get(category_key(x), -1) for x in cells[:, j]]
        for j in self.numeric:
            if not self.categories[j].keys().isdisjoint(_MISSING) or j not in self._measured:
                cells[:, j] = [GAP if category_key(x) in _MISSING else x for x in cells[:, j]]
        for j in self.unused:
            cells[:, j] = [float(x) if _is_number(x) else GAP for x in cells[:, j]]
        return self._schema.read(cells, name)

    def transform(self, Z: Floats) -> Floats:
        """Return the final model's input to the last bit, far quicker than the pipeline does."""
        points = np.empty((len(Z), len(self.prepared)))
        with np.errstate(over="ignore"):
            for place, column in enumerate(self.prepared):
                values: Any = Z[:, column.source]
                points[:, place] = (
                    as_number(column.otherwise) if column.is_category else column.of_number(values)
                )
                for value, cells in self._lookups[place].items():
                    points[(values[:, None] == cells).any(axis=1), place] = as_number(value)
        return points

    def final_queries(self, Q: Any) -> Table:
        if len(points := self.points(Q)):
            self.confirm(Q, points)
        return self._final.read(self.transform(points))

    def distortion(self, Q: Any) -> Distortion:
        points, slopes = self.points(Q), np.zeros(len(self.prepared))
        slopes[self.places] = self.slopes * self.growth
        slack = sum(self.rounding_errors(points.T)) * (1 + size_error(len(slopes)))
        # A column jumps at a number that an imputer takes for a missing one.
        held, reach = self.held_cells(points), np.full(len(points), np.inf)
        for j in self.sources:
            for number in self.placeholders(j):
                gaps = np.nextafter(np.abs(points[:, j] - number), 0)
                reach = np.minimum(reach, np.where(held[:, j], np.inf, gaps))
        return Distortion(slopes, slack, reach)

    def rounding_errors(self, by_column: Any) -> list[Any]:
        """Bound how much further than its slope says rounding may carry each of `places`.

        `by_column` has the start of the move in each raw column: a number, or an array of them.
        """
        errors = []
        for place, source in zip(self.places, self.sources, strict=True):
            value, error = by_column[source], 0.0
            for name, constant in self.prepared[place].steps:
                value = OPERATIONS[name](value, constant)
                error = error if name == "subtract" else OPERATIONS[name](error, constant)
                error += 2 * EPS * abs(value) + 2.0**-1070  # at the query, and at the moved point
            errors.append(error)
        return errors

    def unscaled(self, rows: Floats) -> Floats:
        """Convert the final model's rows into raw units, but for rounding. Held columns are 0."""
        raw = np.zeros((len(rows), self.width))
        raw[:, self.sources] = rows[:, self.places]
        for j, column in self._measured.items():
            for name, constant in reversed(column.steps):
                raw[:, j] = _INVERSE[name](raw[:, j], constant)
        return raw

    def answers(self, Z: Floats) -> Ints:
        return self._final.answers(self.transform(Z))

    def with_cells_of(self, source: Any, Z: Floats) -> Any:
        is_absent, Z = np.isnan(Z).all(axis=1, keepdims=True), np.where(Z == GAP, np.nan, Z)
        if not self.held:
            return Z
        cells, table = _cells_of(source), Z.astype(object)
        kept = [j for j in self.held if j in self.text or not all(map(_is_double, cells[:, j]))]
        table[:, kept] = np.where(is_absent, np.nan, cells[:, kept])
        return table if kept else Z

    def confirm(self, source: Any, Z: Floats) -> Any:
        """Return what the pipeline's own steps make of these points, one for each row of `source`.

        Raises a ValueError unless that is finite, and is what `transform` makes of them.
        """
        table = self._as_input(source, Z)
        for step in steps_of(self.model)[:-1]:
            table = step.transform(table)
        theirs = np.asarray(table.toarray() if issparse(table) else table, float)
        for row, place in np.argwhere(np.isnan(theirs))[:1].tolist():
            raise ValueError(
                f"Row {row} of the queries has a missing value or an unknown category in column "
                f"{self.column_name(self.prepared[place].source)}, which reaches the pipeline's "
                "last step as NaN. Add a SimpleImputer."
            )
        if not np.array_equal(theirs, self.transform(Z)):
            raise ValueError(
                "This pipeline's steps do not transform the queries as their fitted attributes "
                "say, so nothing in raw units can be vouched for. Transform the queries and "
                "pass its last step."
            )
        return table

    @property
    def _first(self) -> Adapter:
        return Adapter(steps_of(self.model)[0])  # a pipeline may begin with "passthrough"

    def _as_input(self, source: Any, Z: Floats) -> Any:
        """Copy `source`, with the measurements of `Z` and its other columns as they are."""
        table = self.with_cells_of(source, Z).copy()
        measured = {j: table[:, j].astype(float) for j in self._measured}
        if hasattr(source, "isetitem"):  # pandas
            table = source.copy()
            for j, values in measured.items():
                table.isetitem(j, values)
            return table
        if hasattr(source, "with_columns"):  # Polars
            return source.with_columns(**{source.columns[j]: x for j, x in measured.items()})
        table = self._first._with_column_names(table)
        return table.infer_objects() if hasattr(table, "infer_objects") else table

    def _lookup(self, column: PreparedColumn) -> dict[Any, list[float]]:
        """Map each value that a column lists to the numbers that points have for its cells."""
        j, found = column.source, defaultdict(list)
        for cell, value in column.values:
            if j in self.text:
                found[value].append(float(self.categories[j][cell]))
            else:
                found[value].append(GAP if cell in _MISSING else float(cell))
        return found


class ScaledFileAdapter(ScaledAdapter):
    """Our classifier behind the scaling of a file's columns in doubles, with no `Pipeline`."""

    @property
    def columns(self) -> None:
        return None

    def confirm(self, source: Any, Z: Floats) -> Any:
        """Do nothing, since there are no steps that could differ from `transform`."""


def _slope(column: PreparedColumn) -> float:
    factors = tuple(step for step in column.steps if step[0] != "subtract")
    return column._replace(steps=factors).of_number(1.0)


def _cells_of(source: Any) -> Any:
    """Copy a table into an array of objects, with each column's cells as they are."""
    is_frame = column_names(source) is not None
    cells = np.array(rows_of(source) if is_frame or issparse(source) else source, object)
    return cells if cells.size else np.empty(np.shape(source), object)


def _has_text(cells: Iterable[Any]) -> bool:
    return not all(_is_number(cell) or cell in _MISSING for cell in cells)


def _is_double(value: Any) -> bool:
    return _is_number(value) or category_key(value) is NAN


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def record_pipeline(
    adapter: ScaledAdapter, certificates: Sequence[Certificate], queries: Any
) -> list[Certificate]:
    """Return certificates of a pipeline's last step with the earlier steps and the raw queries.

    `queries` has a row for each certificate, with its texts and gaps. A certificate's raw row has
    the numbers that the pipeline uses, and then the texts.
    """
    names, numeric, text = adapter.columns, adapter.numeric, adapter.text
    if certifier_of(adapter.final.exact_vote()).data.numbers in NARROW:
        raise ValueError(
            "A certificate needs a pipeline that was fitted on doubles, but this one scaled its "
            "training rows in less precision. Fit it on X.astype('float64')."
        )
    if text and names is None:
        raise ValueError(
            "A certificate needs the names of the columns of text. Fit the pipeline on a frame."
        )
    # The texts and the kinds of gap that the pipeline knows of, or is asked about.
    met = {j: {*adapter.categories[j], *map(category_key, queries[:, j])} for j in text}
    recipe = Recipe(
        categorical=tuple(str((names or [])[j]) for j in text),
        columns=tuple(_recorded(adapter, it, met.get(it.source)) for it in adapter.prepared),
        gaps=tuple(tuple(gap for gap in _GAPS if gap not in met[j]) for j in text),
    )
    table = names and named_table([names[j] for j in numeric], recipe.categorical)

    recorded: list[Certificate] = []
    for certificate, row in zip(certificates, queries, strict=True):
        cells = zip(map(category_key, row[text]), recipe.gaps, strict=True)
        texts = [gaps[0] if cell in (NAN, None) else str(cell) for cell, gaps in cells]
        query = RawRow(list(map(_double_or_none, row[numeric])), texts)
        if recorded:  # they share one description, which may be large
            shared = {name: recorded[0][name] for name in ("data", "model")}
            recorded.append(record_query(certificate | shared, query))
        else:
            recorded.append(with_model(record_columns(certificate, recipe, query), table=table))
    return recorded


def _recorded(adapter: ScaledAdapter, column: PreparedColumn, met: Any) -> PreparedColumn:
    """Return the column with its cells as a file has them. `met` is None unless they are texts."""
    listed, otherwise = dict(column.values), _double_or_none(column.otherwise)
    gaps = {_double_or_none(listed.get(x, otherwise)) for x in (NAN, None) if x in (met or listed)}
    if len(gaps) > 1:
        raise ValueError(
            "This pipeline treats None and NaN differently in column "
            f"{adapter.column_name(column.source)}, and a file has one kind of missing value. "
            "Replace one by the other before fitting and asking."
        )
    written = str if met else float
    values = {
        None if cell in (NAN, None) else written(cell): _double_or_none(value)
        for cell, value in column.values
    }
    place = [*adapter.numeric, *adapter.text].index(column.source)
    return column._replace(source=place, values=tuple(values.items()), otherwise=otherwise)


def _double_or_none(value: Any) -> Any:
    return None if math.isnan(number := as_number(value)) else number
