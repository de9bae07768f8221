"""`TrainingData.from_arrays` reads the same cells and labels from any container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.support.float_mode import mode, needs_glibc
from verified_knn.spec.certificates import TrainingData

ROWS = ((2**60 + 1, 0.5), (3, 0.25))
COLUMNS = dict(zip("tx", map(list, zip(*ROWS, strict=True)), strict=True))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_is_read_by_columns(table):
    assert TrainingData.from_arrays(table(COLUMNS), "ab").points == ROWS


def test_rows_may_be_iterators():
    data = TrainingData.from_arrays(map(iter, [[0.1], [0.2]]), "ab")
    assert (data.points, data.numbers) == (((0.1,), (0.2,)), "float64")


@pytest.mark.parametrize(
    "y", [[["a"], ["b"]], np.array([["a"], ["b"]]), pd.DataFrame({"y": ["a", "b"]})]
)
def test_labels_may_be_a_table_of_one_column(y):
    assert TrainingData.from_arrays(ROWS, y).labels == ("a", "b")


def test_any_other_tuple_is_one_label():
    assert TrainingData.from_arrays(ROWS, [(), (1, 2)]).labels == ("()", "(1, 2)")


def test_a_masked_cell_or_label_is_refused():
    masked = np.ma.array([1, 2], mask=[False, True])
    for X, y in ((masked[:, None], "ab"), (ROWS, masked)):
        with pytest.raises(ValueError, match=r"row 1.*masked"):
            TrainingData.from_arrays(X, y)


@needs_glibc
def test_subnormals_are_not_hashed_as_zeros():
    for X, y in (([[3e-310], [1e-310]], "ab"), (np.float32([[1e-40]]), "a")):
        with pytest.raises(ValueError, match=r"row 0, column 0.*flush-to-zero"), mode("flush"):
            TrainingData.from_arrays(X, y)
