"""A certificate says how the data is rounded, and must not gain by that."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from tests.support.forging import as_version_1
from verified_knn import VerifiedKNNClassifier
from verified_knn.spec.certificates import (
    InvalidCertificate,
    RawData,
    RawRow,
    TrainingData,
    check,
    is_about,
)

T = 1_700_000_000 * 10**9


def written(cells):
    return TrainingData.from_arrays([[Decimal(cell)] for cell in cells], range(len(cells)))


def certificate(cells, dtype):
    X = np.array([[float(cell)] for cell in cells], dtype)
    return VerifiedKNNClassifier(1).fit(X, range(len(X))).certify(X[1:2])[0]


@pytest.mark.parametrize(
    ("cells", "dtype", "loss"),
    [
        (["1005", "1000.2"], "float16", "turns 1000.2 (row 1, column 0) into 1000"),
        (["0", "2049"], "float16", "turns 2049 (row 1, column 0) into 2048"),
        (["0", "64600"], "float16", "turns 64600 (row 1, column 0) into 64608"),
        (["1", "1e-9"], "float16", "turns 1E-9 (row 1, column 0) into 0"),
        (["0.1", "0.09998"], "float16", "into 0.0999755859375, and rounds 1 more of the numbers"),
        (["0", "1000.3"], "float16", "turns 1000.3 (row 1, column 0) into 1000.5"),
        (["0", "16777217"], "float32", "into 16777216"),
        (["0", "0.1"], "float32", "turns 0.1 (row 1, column 0) into ≈0.10000000149011611938"),
        (["0", "0.1"], "float64", "turns 0.1 (row 1, column 0) into ≈0.10000000000000000555"),
        ([str(T), str(T + 1)], "float64", f"turns {T + 1} (row 1, column 0) into {T}"),
    ],
)
def test_a_reading_may_not_change_a_number_unless_allowed(cells, dtype, loss):
    raw = RawData([RawRow([Fraction(cell)]) for cell in cells], "01")
    for data in (written(cells), raw):
        with pytest.raises(InvalidCertificate, match=f'^data.numbers is "{dtype}"') as refusal:
            check(certificate(cells, dtype), data)
        assert f"{loss}. To check" in str(refusal.value)
        confirmed = check(certificate(cells, dtype), data, allow_rounding=True)
        assert confirmed.endswith(f"The data's reading is {dtype}.")


def test_nor_may_it_change_a_double():
    doubles = TrainingData.from_arrays([[0.0], [0.1]], "01")
    with pytest.raises(InvalidCertificate, match=r'^data\.numbers is "float32"'):
        check(certificate(["0", "0.1"], "float32"), doubles)


@pytest.mark.parametrize("form", [str, "{:.9g}".format, "{:.18e}".format, Decimal])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_file_that_was_written_from_a_narrow_type_gives_its_values_back(dtype, form):
    info = np.finfo(dtype)
    powers = 2.0 ** np.arange(info.minexp - info.nmant, info.maxexp)
    others = np.random.default_rng(0).lognormal(0, 2, 1000)
    values = np.unique(np.concatenate([powers, -powers, others, [0, info.max]]).astype(dtype))
    cells = list(map(form, values if form is str else values.tolist()))
    confirmed = check(certificate(cells, dtype), written(cells), allow_rounding=form is not Decimal)
    assert confirmed.endswith(f"is {dtype}.")


def test_as_written_rounds_no_long_integer_beside_floats():
    rounded = VerifiedKNNClassifier(1, decimals=1).fit([[T, 0.1], [T, 0.1]], ["a", "b"])
    with pytest.raises(InvalidCertificate, match="not the hash"):
        check(rounded.certify(None)[0], TrainingData.from_arrays([[T, 0.1], [T + 1, 0.1]], "ab"))


@pytest.mark.parametrize(
    ("row", "numbers"),
    [
        ([np.float16(1), 2048], "float16"),
        ([np.float16(1), np.float32(1)], "float32"),
        ([np.float16(1), 2049], "float64"),
        ([np.float16(1), 10**6], "float64"),
        ([0.5, 2**53], "float64"),
        ([0.5, 2**53 + 1], "int64-float64"),
        ([0.5, 2**53 + 3], "int64-float64"),
        ([np.longdouble(1), 2**53 + 1], "as-written"),
    ],
)
def test_the_reading_of_an_array_is_one_that_keeps_its_values(row, numbers):
    assert TrainingData.from_arrays([row], "a").numbers == numbers


def test_a_mixed_reading_keeps_whole_numbers_of_64_bits_alone():
    read = written([str(T + 1), str(2**64 - 1), str(2**64 + 1), "0.1"]).read_as("int64-float64")
    assert read.points == ((T + 1,), (2**64 - 1,), (2**64,), (0.1,))


def test_as_written_keeps_an_integer_that_a_double_would_round_either_way():
    read = TrainingData.from_arrays([[T + 1, T - 1, 0.1]], "a").read_as("as-written")
    assert read.points == ((T + 1, T - 1, Decimal("0.1")),)


@pytest.mark.parametrize("numbers", ["as-written", "float64", "float32"])
def test_the_first_releases_names_for_a_mixed_reading(numbers):
    X = [[T + 1, 0.1], [T + 2, 0.1]]
    issued = as_version_1(
        VerifiedKNNClassifier(1).fit(X, ["a", "b"]).certify(X)[1], TrainingData.from_arrays(X, "ab")
    )
    issued["data"]["numbers"] = numbers
    if numbers == "float32":
        with pytest.raises(InvalidCertificate, match="not the hash"):
            check(issued, TrainingData.from_arrays(X, "ab"))
    else:
        assert 'goes to "b"' in check(issued, TrainingData.from_arrays(X, "ab"))
    for forged in ("0" * 64, "f" * 64):
        issued["data"]["sha256"] = forged
        with pytest.raises(InvalidCertificate, match="not the hash"):
            check(issued, TrainingData.from_arrays(X, "ab"))


def test_a_later_version_must_name_a_mixed_reading():
    X = [[T + 1, 0.1], [T + 2, 0.1]]
    issued = VerifiedKNNClassifier(1).fit(X, ["a", "b"]).certify(X)[1]
    issued["data"]["numbers"] = "float64"
    with pytest.raises(InvalidCertificate, match="not the hash"):
        check(issued, TrainingData.from_arrays(X, "ab"))


def test_a_certificate_is_about_data_that_it_would_round():
    cells = ["1000.1", "1000.2"]
    assert is_about(certificate(cells, np.float16), written(cells))
