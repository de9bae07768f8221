import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from tests.support.float_mode import mode, needs_glibc
from verified_knn.spec import Embedding, embed, exact, exact_rows


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble])
def test_every_bit_of_a_float_counts(dtype):
    info = np.finfo(dtype)
    assert exact(np.nextafter(dtype(1), dtype(2))) == 1 + Fraction(1, 2**info.nmant)
    assert exact(-info.smallest_subnormal) == -(Fraction(2) ** (info.minexp - info.nmant))
    assert exact(info.max) == 2**info.maxexp - 2 ** (info.maxexp - info.nmant - 1)


@pytest.mark.parametrize("code", np.typecodes["AllInteger"])
def test_integers_become_python_integers(code):
    limits = np.iinfo(code)
    [row] = exact_rows(np.array([[limits.min, limits.max]], code))
    assert row == (limits.min, limits.max)
    assert {type(x) for x in row} == {int}


def test_other_kinds_of_number():
    row = [np.True_, False, Decimal("-0.10"), Fraction(1, 3), -0.0, 10**400]
    assert exact_rows([row]) == ((1, 0, Fraction(-1, 10), Fraction(1, 3), 0, 10**400),)


@pytest.mark.parametrize(
    ("value", "decimals", "written"),
    [
        (5.1, 1, "5.1"),
        (-4.99, 3, "-4.99"),
        (np.float32(5.1), 7, "5.1"),
        (np.float16(0.1), 4, "0.1"),
        (np.longdouble("0.3"), 1, "0.3"),
        (0.1 + 0.2, 1, "0.3"),
        (1.0000009, 0, "1"),
        (0.9999991, 0, "1"),
        (Decimal.from_float(1e-6), 0, "0"),  # the most noise that is allowed
        (1e22, 2, "1e22"),
        (Decimal("2.50"), 1, "2.5"),
        (7, 2, "7"),
    ],
)
def test_decimals_reads_a_value_as_written(value, decimals, written):
    assert exact(value, decimals) == Fraction(written)


@pytest.mark.parametrize(
    ("rows", "decimals", "message"),
    [
        ([[0, 1], [2, float("nan")]], None, "data row 1, column 1: nan is not a finite number"),
        ([[float("-inf")]], None, "-inf is not a finite number"),
        (np.array([[np.inf]], np.longdouble), None, "is not a finite number"),
        ([[Decimal("NaN")]], 2, "is not a finite number"),
        ([["1.5"]], None, "'1.5' is not a finite number"),
        (np.array([["1"]]), None, "is not a finite number"),
        ([[None]], None, "None is not a finite number"),
        ([[1j]], None, "1j is not a finite number"),
        ([[1, 0.25]], 1, "data row 0, column 1: 0.25 has more than 1 decimal places"),
        ([[1.000002]], 0, "more than 0 decimal places"),
        ([[0.999998]], 0, "more than 0 decimal places"),
        ([[1.5]], -1, "decimals is -1"),
        ([[1, 2], [3]], None, "data row 1 has 1 coordinates, but row 0 has 2"),
        ([[1], [2], [3, 4]], None, "data row 2 has 2 coordinates, but row 0 has 1"),
        ([1, 2], None, "data row 0 is 1, but must be a sequence of numbers"),
    ],
)
def test_a_bad_cell_is_named(rows, decimals, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        embed(rows, decimals)


def test_the_embedding_scales_and_shifts_by_as_little_as_will_do():
    assert embed([[3, 5]]) == Embedding(((3, 5),), scale=1, shift=0)
    assert embed([[-1, 5]]) == Embedding(((0, 6),), scale=1, shift=1)
    assert embed([[Fraction(1, 4)], [Fraction(-1, 6)]]) == Embedding(((5,), (0,)), 12, 2)
    assert embed([]) == Embedding((), scale=1, shift=0)


@needs_glibc
@pytest.mark.parametrize("tiny", [1e-310, np.float64(-1e-310), np.float32(1e-40)])
def test_a_subnormal_is_never_taken_for_zero(tiny):
    zeros = [type(tiny)(0.0), type(tiny)(-0.0), Decimal(0)]
    with pytest.raises(ValueError, match=r"row 0, column 3.*flush-to-zero"), mode("flush"):
        exact_rows([[*zeros, tiny]])
