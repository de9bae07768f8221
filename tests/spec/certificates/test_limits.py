"""A certificate cannot make the checker work, or talk, without end."""

from fractions import Fraction

import numpy as np
import pytest

from tests.support.forging import places, replaced
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.defenses import prune
from verified_knn.spec.certificates import (
    InvalidCertificate,
    TrainingData,
    UnsupportedCertificate,
    check,
    parse,
)
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.certificates.writing import write_number

X, y = np.array([[0.0, 0], [2, 0], [1, 3]]), ["a", "a", "b"]
DATA, MODEL = TrainingData.from_arrays(X, y), VerifiedKNNClassifier(1).fit(X, y)
COPRIME = [f"1/{10**3900 + 2 * i + 1}" for i in range(2)]


def issued(kind):
    if kind == "pruning":
        return prune(X, y, 2).certificate(DATA)
    if kind == "radius":
        return robustness_radius(MODEL, [[1, 0]], certify=True).certificates[0]
    return MODEL.certify([[1, 0]])[0]


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("prediction", ["query"]),
        *(("radius", [field]) for field in ("query", "high", "example")),
        ("radius", ["scale"]),
    ],
)
def test_numbers_with_no_short_common_denominator_are_refused(kind, path):
    with pytest.raises(
        UnsupportedCertificate, match=rf"{path[-1]} needs a common denominator.* 4000"
    ):
        check(replaced(issued(kind), ("claim", *path), COPRIME), DATA)


def test_so_are_such_weights():
    conflict = {
        "near": [2, 2],
        "far": [0, 1],
        "weights": COPRIME,
        "columns": [],
        "column_weights": [],
    }
    with pytest.raises(UnsupportedCertificate, match=r"weights needs a common denominator.* 4000"):
        check(replaced(issued("radius"), ("claim", "proof"), [{"conflict": conflict}]), DATA)


@pytest.mark.parametrize(
    ("longest", "too_long"),
    [
        ([10**4000 - 1], [-(10**4000)]),
        ([-(10**4000 - 1)], [10**4001]),
        ([f"1/{10**2000 + i}" for i in (-1, 1)], [f"1/{10**2000 + i}" for i in (1, 3)]),
        (["9" * 4000], ["9" * 4001]),
        ([f"1/{2**3999}", f"1/{5**4000}"], [f"1/{2**4000}", f"1/{5**4000}"]),
    ],
    ids=["bare", "negative", "odd", "quoted", "together"],
)
def test_the_limit_is_4000_digits(longest, too_long):
    assert Fields({"x": longest}).numbers("x") == tuple(map(Fraction, longest))
    with pytest.raises(UnsupportedCertificate):
        Fields({"x": too_long}).numbers("x")


def test_so_it_is_in_a_file():
    assert parse(f"[{'9' * 4000}]") == [10**4000 - 1]
    with pytest.raises(
        InvalidCertificate, match="a number has 4,001 digits, and the limit is 4,000"
    ):
        parse(f"[{'9' * 4001}]")


@pytest.mark.parametrize("kind", ["prediction", "radius", "pruning"])
@pytest.mark.parametrize("digits", [41, 3000, 9000])
def test_a_false_count_of_any_length_gets_a_short_message(kind, digits):
    certificate = issued(kind)
    for path in (path for path, value in places(certificate) if type(value) is int):
        with pytest.raises(
            InvalidCertificate, match=f"is a number of {digits:,} digits, but.{{,99}}$"
        ):
            check(replaced(certificate, path, 10 ** (digits - 1)), DATA)


def test_a_certificate_that_could_not_be_checked_is_not_issued():
    model = VerifiedKNNClassifier(1).fit([[Fraction(1, 2**13300)], [0]], ["a", "b"])
    with pytest.raises(ValueError, match=r"^A certificate cannot hold ≈2\.0\d*E-4004, .{,120}$"):
        model.certify(None)


def test_a_number_is_written_in_the_form_that_fits():
    assert write_number(10**4000 - 1) == "9" * 4000
    assert write_number(Fraction(1, 2**4000)) == f"1/{2**4000}"
    with pytest.raises(ValueError, match="the limit is 4,000"):
        write_number(10**4000)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("K", [2, 9_999])
def test_ten_thousand_tied_classes(weights, K):
    """Going through every pair of them would take minutes."""
    points, labels = np.ones((10_000, 1)), np.arange(10_000)
    [certificate] = VerifiedKNNClassifier(K, weights=weights).fit(points, labels).certify([[0]])
    confirmed = check(certificate, TrainingData.from_arrays(points, labels))
    assert "is tied, and no valid choice of neighbours votes otherwise." in confirmed


def test_a_count_of_forty_digits_is_still_shown():
    assert show(10**40 - 1) == "9" * 40
