"""The hash, the file format, and the certificates that every release must still open."""

import hashlib
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.support.forging import places, replaced
from verified_knn.spec.certificates import InvalidCertificate, TrainingData, check, parse
from verified_knn.spec.certificates.checker import KINDS
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.writing import write_number
from verified_knn.spec.proved import generated

# Issued by release 0.1.0. Never edit or remake these: users hold certificates like them.
VERSION_1 = Path(__file__).parent / "version_1"
# Those in version_2/ and version_3/ are about the same data, and as little to be edited.


def version_1_certificates(kind):
    return parse((VERSION_1 / f"{kind}.json").read_bytes())


def version_1_data():
    _, *rows = (line.split(",") for line in (VERSION_1 / "train.csv").read_text().splitlines())
    points = [[Decimal(cell) for cell in row[:-1]] for row in rows]
    return TrainingData.from_arrays(points, [row[-1] for row in rows])


def check_stored(certificate):
    is_rounded = certificate["data"]["numbers"] != "as-written"
    return check(certificate, version_1_data(), allow_rounding=is_rounded)


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_certificates_keep_opening(kind):
    for certificate in version_1_certificates(kind):
        assert (certificate["version"], certificate["kind"]) == (1, kind)
        check_stored(certificate)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_valid_that_the_generated_checker_rejects(kind, monkeypatch):
    monkeypatch.setattr(
        generated, f"check_{kind.replace('radius', 'vote_radius')}", lambda *_: False
    )
    for certificate in version_1_certificates(kind):
        with pytest.raises(InvalidCertificate):
            check_stored(certificate)


@pytest.mark.parametrize("version", [2, 3])
def test_later_certificates_keep_opening(version):
    certificates = parse(
        (VERSION_1.with_name(f"version_{version}") / "prediction.json").read_bytes()
    )
    assert {certificate["version"] for certificate in certificates} == {version}
    assert all(map(check_stored, certificates))


@pytest.mark.parametrize("field", ["lower", "upper"])
def test_a_weaker_claim_holds_with_the_longest_number(field):
    [certificate, *_] = version_1_certificates("radius")
    number = "0.00" + "3" * 3996 if field == "lower" else "9" * 4000
    assert number in check_stored(replaced(certificate, ("claim", field), number))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "number", [f"0.{1:03998}", f"1/{2**13000}", 10**4000], ids=["0.", "1/", "1"]
)
def test_a_long_number_in_any_field_gets_a_verdict_not_a_crash(kind, number):
    [certificate, *_], data = version_1_certificates(kind), version_1_data()
    for path, _ in places(certificate):
        with suppress(InvalidCertificate):
            assert check(replaced(certificate, path, number), data, allow_rounding=True).endswith(
                "."
            )


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([], "", "empty"),
        ([[]], "a", "empty"),
        ([[1], [2]], "a", "2 rows but 1 labels"),
        ([[1], [2]], "abc", "2 rows but 3 labels"),
    ],
)
def test_training_data_that_is_no_table_is_refused(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        TrainingData.from_arrays(X, y)


def test_one_float_in_a_list_makes_it_doubles():
    assert TrainingData.from_arrays([[1, 0.1]], "a").numbers == "float64"
    assert TrainingData.from_arrays([[1, Decimal("0.1")]], "a").numbers == "as-written"


def test_a_version_before_the_first_is_malformed():
    with pytest.raises(InvalidCertificate, match="version is 0, but must be a whole number"):
        check({"format": "verified-knn-certificate", "version": 0}, version_1_data())


def test_a_later_version_asks_for_a_later_release():
    later = {"format": "verified-knn-certificate", "version": 6, "anything": "else"}
    with pytest.raises(InvalidCertificate, match="version is 6, but this release reads up to 5"):
        check(later, version_1_data())


def test_the_hash_follows_its_documented_recipe():
    text = b'33/a -1/2 "a"\n10/1 0/1 "\\u00e9"\n'
    data = TrainingData.from_arrays([[5.1, -0.5], [16, -0.0]], ["a", "é"], decimals=1)
    assert data.sha256 == hashlib.sha256(text).hexdigest()


def test_the_hash_of_version_2_follows_its_documented_recipe():
    rows = np.zeros((3, 12))
    rows[0, [0, 11]], rows[2, 1] = (5.1, -0.5), 16
    text = b'12\n0:33/a 11:-1/2 "a"\n"b"\n1:10/1 "\\u00e9"\n'
    for X in (rows, sparse.csr_array(rows)):
        data = TrainingData.from_arrays(X, "abé", decimals=1)
        assert data.sparse_sha256 == hashlib.sha256(text).hexdigest()


def test_the_hash_sees_values_and_labels_but_not_types():
    def digest(X, y=(0, 1)):
        return TrainingData.from_arrays(X, y).sha256

    rows = [[1, 2], [3, 4]]
    dtypes = ["uint8", "int64", "float16", "float64", "longdouble", "object"]
    alike = [pd.DataFrame(rows), *(np.array(rows, dtype) for dtype in dtypes)]
    assert {digest(X, np.array([0, 1])) for X in alike} == {digest(rows, ["0", "1"])}
    others = [[[3, 4], [1, 2]], [[2, 1], [4, 3]], [[1, 2], [3, np.nextafter(4, 5)]]]
    assert len({digest(rows), digest(rows, [1, 0]), digest(rows, ["0", "01"])}) == 3
    assert len({digest(rows), *map(digest, others)}) == 4


def test_doubles_can_check_a_certificate_that_read_them_as_written():
    doubles = TrainingData.from_arrays([[5.1], [1e-7]], "ab")
    written = TrainingData.from_arrays([[Decimal("5.1")], [Decimal("1e-7")]], "ab")
    assert doubles.sha256 != written.sha256
    assert doubles.read_as("as-written").sha256 == written.sha256
    assert written.read_as("float64").sha256 == doubles.sha256


def test_a_reading_that_overflows_is_a_rejection():
    [certificate, *_] = version_1_certificates("prediction")
    certificate["data"] |= {"rows": 1, "columns": 1, "numbers": "float16"}
    with pytest.raises(InvalidCertificate, match="too large"):
        check(certificate, TrainingData.from_arrays([[10**6]], "a"))


@given(st.fractions() | st.integers() | st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_are_written_exactly(number):
    for form in (number, Fraction(number)):
        assert Fields({"x": write_number(form)}).number("x") == number


MALFORMED = [
    (b"", "cannot be read as JSON"),
    (b'{"format": "verified-knn-cert', "cannot be read as JSON"),
    (b"\x89PNG\r\n", "cannot be read as JSON"),
    (b"9" * 5000, "cannot be read as JSON"),
    (b'{"label": "a", "label": "b"}', '"label" appears twice'),
    (b"[" * 200_000, "nested too deeply"),
    (b"[]", "no certificates"),
    (b"42", "holds 42, not a certificate"),
]


@pytest.mark.parametrize(("text", "cause"), MALFORMED, ids=[cause for _, cause in MALFORMED])
def test_malformed_files(text, cause):
    with pytest.raises(InvalidCertificate, match=cause):
        parse(text)


def test_one_certificate_needs_no_list_around_it():
    assert parse('{"kind": "radius"}') == parse('[{"kind": "radius"}]') == [{"kind": "radius"}]
