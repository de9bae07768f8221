"""The refusals that dense and sparse tables share."""

import math
from typing import Any

TRAINING, QUERIES = "the training data", "the queries"


def require_real_table(table: Any, name: str, most_columns: int) -> None:
    if table.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {name} are of dtype {table.dtype}.")
    if table.shape == (0,):
        raise ValueError(f"Found no rows in {name}: the table is empty.")
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2-D table for {name}, with one row a point, but got shape {table.shape}. "
            "Reshape your data with reshape(1, -1) for one point or reshape(-1, 1) for one column."
        )
    if table.shape[1] == 0:
        raise ValueError(
            f"Found 0 feature(s) (shape={table.shape}) while a minimum of 1 is required in {name}."
        )
    if table.shape[1] > most_columns:
        raise ValueError(
            f"Found {table.shape[1]:,} columns in {name}; the limit is {most_columns:,}."
        )


def not_finite(value: Any, name: str, row: int, column: int) -> ValueError:
    return ValueError(
        f"Found {'NaN' if math.isnan(value) else 'infinity'} in {name}, at row {row}, "
        f"column {column}. A distance needs finite numbers: fill in that cell or drop the row."
    )
