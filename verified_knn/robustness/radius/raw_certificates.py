"""Recording a pipeline's steps in its certificates, so that they are checked against raw rows."""

from typing import Any

from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters.pipeline import ScaledAdapter
from verified_knn.robustness.adapters.scalers import NAN
from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.preparation import RawRow
from verified_knn.spec.certificates.readings import NARROW
from verified_knn.spec.certificates.writing import (
    Certificate,
    named_table,
    record_columns,
    with_model,
)


class RawCertifier:
    """A certificate's raw row has the numbers that the pipeline uses, and then the texts."""

    def __init__(self, adapter: ScaledAdapter) -> None:
        self._numeric, self._text = adapter.numeric, sorted(adapter.text)
        if certifier_of(adapter.final.exact_vote()).data.numbers in NARROW:
            raise ValueError(
                "certify=True needs a pipeline that was fitted on doubles, but this one scaled its "
                "training rows in less precision. Fit it on X.astype('float64')."
            )
        if self._text and adapter.columns is None:
            raise ValueError(
                "certify=True needs the names of the columns of text. Fit the pipeline on a frame."
            )
        self._names = [str((adapter.columns or [])[j]) for j in self._text]
        for j, name in zip(self._text, self._names, strict=True):
            if not adapter.categories[j].keys().isdisjoint([NAN, None]):
                raise ValueError(
                    f"certify=True cannot record the missing values of column {name!r}, which a "
                    "file may spell in many ways. Fill them with a text before fitting."
                )
        names = adapter.columns
        self._table = names and named_table([names[j] for j in self._numeric], self._names)
        self._place = {j: place for place, j in enumerate([*self._numeric, *self._text])}
        self._columns = [self._as_recorded(column) for column in adapter.prepared]

    def with_preparation(self, certificates: list[Certificate], table: Any) -> list[Certificate]:
        """There is a certificate for each row of `table`, which has the queries with their text."""
        rows = (
            RawRow(row[self._numeric].astype(float).tolist(), list(map(str, row[self._text])))
            for row in table
        )
        return [
            with_model(
                record_columns(certificate, self._columns, self._names, row), table=self._table
            )
            for certificate, row in zip(certificates, rows, strict=True)
        ]

    def _as_recorded(self, column: PreparedColumn) -> PreparedColumn:
        if column.categories is not None:
            written = str if column.source in self._text else float
            column = column._replace(categories=tuple(map(written, column.categories)))
        return column._replace(source=self._place[column.source])
