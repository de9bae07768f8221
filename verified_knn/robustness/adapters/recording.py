"""Recording a pipeline's steps in its certificates, so that they are checked against raw rows."""

import math
from collections.abc import Sequence
from typing import Any

from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters.pipeline import ScaledAdapter
from verified_knn.robustness.adapters.transformers import NAN, as_number, category_key
from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.preparation import MISSING, RawRow, Recipe
from verified_knn.spec.certificates.readings import NARROW
from verified_knn.spec.certificates.writing import (
    Certificate,
    named_table,
    record_columns,
    record_query,
    with_model,
)

_GAPS = sorted({*MISSING, "None"})  # pandas reads that text as missing too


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
    """The column with its cells as a file has them. `met` is None unless they are texts."""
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
