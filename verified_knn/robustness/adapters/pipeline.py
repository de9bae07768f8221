"""A scikit-learn `Pipeline`. Attacks see only its answers, and a radius follows its steps."""

import copy
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from verified_knn.engine.internal import (
    QUERIES,
    Bools,
    Floats,
    Ints,
    Schema,
    Table,
    column_names,
    require_same_columns,
)
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.scalers import StepOutput, category_key, follow
from verified_knn.spec.certificates.arrays import rows_of
from verified_knn.spec.certificates.columns import PreparedColumn


class PipelineAdapter(Adapter):
    """`adapt` is for the last step, which is looked at only for a radius."""

    kind = Pipeline
    has_radius = True

    def __init__(self, model: Any, adapt: Callable[[Any], Adapter]) -> None:
        super().__init__(model)
        self._adapt = adapt

    def in_raw_units(self) -> Adapter:
        self._require_radius()
        check_is_fitted(self.model)
        *steps, last = _steps_of(self.model)
        width = [*steps, last][0].n_features_in_
        output = StepOutput([PreparedColumn(source) for source in range(width)])
        for step in steps:
            output = follow(step, output)
        final = self._adapt(last).plain.for_radius()
        return ScaledAdapter(self.model, output.columns, width, final)

    def for_radius(self) -> Adapter:
        return self.in_raw_units()


class ScaledAdapter(Adapter):
    """A pipeline whose steps work on each column alone, before a model that has a radius.

    Its points have a number for each raw column. In a column of text that is the place of the cell
    among the column's `categories`, or -1. In a column that the pipeline drops it may be anything.

    Attributes:
        prepared: How each column of the final model's input is made.
        categories: By raw column, those that its one-hot columns speak of.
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
        uses = np.zeros(width, int)
        for column in prepared:
            if column.categories is None:
                uses[column.source] += 1
                continue
            known = self.categories.setdefault(column.source, {})
            for category in column.categories:
                known.setdefault(category, len(known))
        uses[list(self.categories)] += 1
        for j in np.flatnonzero(uses > 1)[:1].tolist():
            raise ValueError(
                f"This pipeline uses column {j if self.columns is None else repr(self.columns[j])} "
                "twice. A radius needs each column to go to one transformer."
            )
        self.unused: list[int] = np.flatnonzero(uses == 0).tolist()
        self.text = [j for j, known in self.categories.items() if not all(map(_is_number, known))]
        self.numeric = sorted(set(range(width)) - {*self.text, *self.unused})

    @property
    def final(self) -> Adapter:
        return self._final

    @property
    def columns(self) -> list[Any] | None:
        return self._first.columns

    @property
    def held(self) -> list[int]:
        return sorted([*self.categories, *self.unused])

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
        if not (self.text or self.unused):
            return self._schema.read(source, name)
        require_same_columns(self.columns, column_names(source), name)
        cells = _cells_of(source)
        if cells.ndim != 2 or cells.shape[1] != self.width:
            return self._schema.read(np.zeros(cells.shape), name)  # which says what is wrong
        for j in self.text:
            cells[:, j] = [self.categories[j].get(category_key(x), -1) for x in cells[:, j]]
        for j in self.unused:
            cells[:, j] = [float(x) if _is_number(x) else 0 for x in cells[:, j]]
        return self._schema.read(cells, name)

    def transform(self, Z: Floats) -> Floats:
        """The final model's input, to the last bit. It is far quicker than the pipeline's own."""
        points = np.empty((len(Z), len(self.prepared)))
        with np.errstate(over="ignore"):
            for place, column in enumerate(self.prepared):
                values: Any = Z[:, column.source]
                if column.categories is not None:
                    values = 1.0 * (self._is_among(values, column) != column.is_negated)
                points[:, place] = column.of_number(values)
        return points

    def answers(self, Z: Floats) -> Ints:
        return self._final.answers(self.transform(Z))

    def with_cells_of(self, source: Any, Z: Floats) -> Any:
        """`Z` with the cells of `source` that are no numbers, as objects if there are any."""
        if not (self.text or self.unused):
            return Z
        cells, table = _cells_of(source), Z.astype(object)
        kept = [*self.text, *(j for j in self.unused if not all(map(_is_number, cells[:, j])))]
        table[:, kept] = cells[:, kept]
        return table if kept else Z

    def confirm(self, source: Any, Z: Floats) -> None:
        """Put these points, one for each row of `source`, through the pipeline's own steps."""
        table = self.with_cells_of(source, Z).copy()
        if self.columns is not None and hasattr(source, "with_columns"):  # Polars
            table = type(source)(dict(zip(self.columns, table.T.tolist(), strict=True)))
        else:
            table = self._first._with_column_names(table)
            table = table.infer_objects() if hasattr(table, "infer_objects") else table
        for step in _steps_of(self.model)[:-1]:
            table = step.transform(table)
        theirs = np.asarray(table.toarray() if issparse(table) else table, float)
        if not np.array_equal(theirs, self.transform(Z)):
            raise ValueError(
                "This pipeline's steps do not transform the queries as their fitted attributes "
                "say, so no radius in raw units can be vouched for. Transform the queries and "
                "pass its last step."
            )

    @property
    def _first(self) -> Adapter:
        return Adapter(_steps_of(self.model)[0])  # a pipeline may begin with "passthrough"

    def _is_among(self, values: Floats, column: PreparedColumn) -> Bools:
        wanted = column.categories or ()
        if column.source in self.text:
            wanted = tuple(self.categories[column.source][each] for each in wanted)
        return np.isin(values, np.array(wanted, float))


def _steps_of(pipeline: Any) -> list[Any]:
    """Those that do anything, and last the model, which may end a pipeline within the pipeline."""
    *steps, last = (step for _, step in pipeline.steps)
    steps = [step for step in steps if step is not None and step != "passthrough"]
    return steps + (_steps_of(last) if type(last) is Pipeline else [last])


def _cells_of(source: Any) -> Any:
    """A new array of objects, with each column's cells as they are."""
    is_frame = column_names(source) is not None
    return np.array(rows_of(source) if is_frame or issparse(source) else source, object)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
