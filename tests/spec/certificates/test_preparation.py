"""A preparation is done again from the raw data, and nothing that is recorded of it is trusted."""

import copy
import re
from fractions import Fraction as F

import pytest
from attrs import evolve
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.forging import as_older
from verified_knn.spec.certificates import (
    InvalidCertificate,
    RawData,
    RawRow,
    Recipe,
    TrainingData,
    UnsupportedCertificate,
    certify_predictions,
    check,
    is_about,
    recipe_of,
    record_preparation,
)
from verified_knn.spec.certificates.preparation import Moments, scaling_of
from verified_knn.spec.certificates.writing import pruning_certificate

ROWS = [
    RawRow([1, 5], ["u"]),
    RawRow([None, 5], ["v"]),
    RawRow([2, 5], ["?"]),
    RawRow([4, 5], ["u"]),
    RawRow([7, 5], ["v"]),
    RawRow([99, 5], ["w"]),
]
RAW = RawData(ROWS, ["a", "b", "a", "b", "b", "NA"], ("town",))
MEDIAN = Recipe("minmax", None, "median", ("town",))
DROP = Recipe("standard", 6, "drop", ("town",))


def certified(recipe, query, raw=RAW, change=lambda fitted: fitted, **reported):
    """A true claim about the data as `change` prepares it."""
    fitted, data = raw.prepared(recipe)
    if change(fitted) != fitted:
        fitted = change(fitted)
        data = TrainingData(map(fitted.apply, ROWS[:5]), data.labels, recipe.numbers)
    point = fitted.apply(query)
    answer = data.oracle("manhattan").answer(point, data.labels, 1)
    [certificate] = certify_predictions(
        data,
        [point],
        metric="manhattan",
        weights="uniform",
        neighbors=[answer.rows],
        labels=[answer.label],
        determined=[answer.determined],
        **reported,
    )
    return record_preparation(certificate, data, fitted, query)


def test_medians_a_range_and_categories():
    fitted, data = RAW.prepared(MEDIAN)
    assert (fitted.medians, fitted.categories) == ((3, 5), (("?", "u", "v"),))
    assert data.labels == ("a", "b", "a", "b", "b")
    assert [point[0] for point in data.points] == [0, F(1, 3), F(1, 6), F(1, 2), 1]
    assert data.points[1][1:] == (0, 0, 0, 1)
    assert fitted.apply(RawRow([13, 7], ["new"])) == [2, 2, 0, 0, 0]


def test_dropping_and_a_standard_deviation():
    fitted, data = RAW.prepared(DROP)
    assert data.labels == ("a", "b", "b")
    # The values 1, 4 and 7 have mean 4 and variance 6, and 1/√6 is 0.40824829.
    assert (fitted.factors, fitted.shifts) == ((F("0.408248"), 1), (F("1.632992"), 5))
    assert RAW.prepared(evolve(DROP, digits=7))[0].factors[0] == F("0.4082482")


def test_a_shift_is_cut_to_as_many_places_as_the_factor_has_digits():
    moments = Moments(size=3, total=-1, squares=1, low=-1, high=0)
    assert scaling_of(moments, "standard", 6) == (F("2.12132"), F("-0.707107"))
    with pytest.raises(ValueError, match="digits must be stated"):
        scaling_of(moments, "standard", None)


@given(st.integers(1, 10**9), st.integers(-340, 300), st.integers(6, 17))
@example(1, 0, 6)
@example(10**9, -340, 17)
@example(10**9 - 1, 300, 17)
def test_a_factor_is_the_true_one_cut_to_its_digits(whole, exponent, digits):
    span = whole * F(10) ** exponent
    factor, shift = scaling_of(Moments(2, 0, 0, span, 2 * span), "minmax", digits)
    unit = F(10) ** (-exponent - len(str(whole - 1) if whole > 1 else "") - digits + 1)
    assert factor == (1 / span // unit) * unit
    assert 10 ** (digits - 1) <= factor / unit < 10**digits
    assert shift == span * factor


def test_doubles_round_at_every_step():
    raw = RawData(
        [RawRow([F(x)]) for x in ("0.1", "0.2", "0.7", "0.4")] + [RawRow([None])], "aabbb"
    )
    recipe = Recipe("minmax", 15, "median", (), "float64")
    fitted, data = raw.prepared(recipe)
    factor, shift = float(fitted.factors[0]), float(fitted.shifts[0])
    assert data.points == tuple(
        (x * factor - shift,) for x in (0.1, 0.2, 0.7, 0.4, (0.2 + 0.4) / 2)
    )
    certificate = certified(recipe, RawRow([F("0.3")]), raw)
    assert check(certificate, raw, allow_rounding=True).endswith(
        "medians filled in. The data's reading is float64."
    )
    for huge in (1.7e308, str(10**400)):
        certificate["query"]["numbers"] = [huge]
        with pytest.raises(InvalidCertificate, match="too large for a double"):
            check(certificate, raw)


@pytest.mark.parametrize(
    ("recipe", "steps"),
    [
        (MEDIAN, 'minmax scaling, medians filled in, one-hot "town"'),
        (DROP, 'standard scaling, incomplete rows dropped, one-hot "town"'),
        (evolve(DROP, digits=17), 'standard scaling, incomplete rows dropped, one-hot "town"'),
        (Recipe(None, None, "drop", ("town",)), 'incomplete rows dropped, one-hot "town"'),
    ],
)
def test_a_true_certificate(recipe, steps):
    certificate = certified(recipe, RawRow([5, 5], ["u"]))
    assert check(certificate, RAW).endswith(f"prepared again from its raw cells: {steps}.")
    assert recipe_of(certificate) == recipe
    assert is_about(certificate, RAW)
    assert not is_about(certificate, RawData(ROWS, "bbbbb?", ("town",)))
    with pytest.raises(UnsupportedCertificate, match="RawData"):
        check(certificate, RAW.prepared(recipe)[1])


@pytest.mark.parametrize(
    "change",
    [
        {"medians": (6, 5)},
        {"factors": (0, 1)},
        {"shifts": (F(1, 6), 4)},
        {"categories": (("u", "v", "?"),)},
    ],
    ids=str,
)
def test_a_claim_that_is_true_under_other_statistics_is_invalid(change):
    forged = certified(
        MEDIAN, RawRow([5, 5], ["u"]), change=lambda fitted: evolve(fitted, **change)
    )
    true = certified(MEDIAN, RawRow([5, 5], ["u"]))
    with pytest.raises(InvalidCertificate, match="is not what the training data gives"):
        check(forged | {"data": true["data"]}, RAW)
    for certificate in (forged, forged | {"model": true["model"]}):
        with pytest.raises(InvalidCertificate):
            check(certificate, RAW)


@pytest.mark.parametrize(
    ("recipe", "change", "cause"),
    [
        (
            MEDIAN,
            {"query": {"numbers": ["6", "5"], "texts": ["u"]}},
            "is not what the raw query",
        ),
        (
            MEDIAN,
            {"query": {"numbers": ["4", "5"], "texts": ["u"]}},
            "is not what the raw query",
        ),
        (
            MEDIAN,
            {"query": {"numbers": ["5", "5"], "texts": []}},
            "texts is a list of 0, but must be a list of 1",
        ),
        (MEDIAN, {"query": {"numbers": ["5", "5"], "texts": ["u"] * 2}}, "must be a list of 1"),
        (MEDIAN, {"query": {"numbers": ["5"], "texts": ["u"]}}, "must be a list of 2"),
        (DROP, {"query": {"numbers": [None, "5"], "texts": ["u"]}}, "which no median fills"),
        (DROP, {"query": {"numbers": ["5", "5"], "texts": ["NA"]}}, "the row is dropped"),
        (MEDIAN, {"missing": None}, "does not suit the training data: a value is missing"),
        (MEDIAN, {"categorical": []}, 'must list as categorical just "town"'),
        (MEDIAN, {"categorical": ["tows"]}, 'must list as categorical just "town"'),
        (MEDIAN, {"medians": ["3"]}, "must be a list of 2"),
        (MEDIAN, {"medians": ["2", "5"]}, "medians[0] is not what"),
        (MEDIAN, {"categories": [["?", "u"]]}, "categories[0] is not what"),
        (MEDIAN, {"note": ""}, "note is not a field"),
        (MEDIAN, {"scale": None, "missing": None, "categorical": []}, "has no step"),
        (DROP, {"scale": None}, "digits must be null"),
        (DROP, {"digits": None}, "digits is null"),
        (DROP, {"digits": 5}, "from 6 to 17"),
    ],
)
def test_a_false_record(recipe, change, cause):
    certificate = certified(recipe, RawRow([5, 5], ["u"]))
    (certificate if "query" in change else certificate["model"]["preparation"]).update(change)
    for version in (certificate, as_older(certificate)):
        with pytest.raises(InvalidCertificate, match=re.escape(cause)):
            check(version, RAW)


def test_a_query_may_have_missing_values_where_a_median_fills_them():
    certificate = certified(MEDIAN, RawRow([None, 5], ["?"]))
    assert certificate["claim"]["query"] == ["1/3", "0", "1", "0", "0"]
    assert 'goes to "a"' in check(certificate, RAW)


def test_narrow_readings_have_no_preparation():
    certificate = certified(MEDIAN, RawRow([5, 5], ["u"]))
    narrow = copy.deepcopy(certificate)
    narrow["data"]["numbers"] = "float16"
    with pytest.raises(InvalidCertificate, match=r"data\.numbers"):
        check(narrow, RAW, allow_rounding=True)


def test_a_claim_without_a_query_and_data_without_a_preparation():
    raw = RawData([RawRow([0]), RawRow([4])], "ab")
    fitted, data = raw.prepared(Recipe("minmax"))
    pruning = pruning_certificate(data, "l1", F(1, 2), [0, 1], [])
    assert "minmax scaling" in check(record_preparation(pruning, data, fitted, None), raw)
    plain = pruning_certificate(raw.prepared(Recipe())[1], "l1", 2, [0, 1], [])
    assert check(plain, raw) == check(plain, TrainingData([[0], [4]], "ab", "as-written"))


def test_data_that_cannot_be_prepared():
    with pytest.raises(ValueError, match="no row is left"):
        RawData([RawRow([None])], "a").prepared(Recipe(missing="drop"))
    rows, recipe = [RawRow([], [str(i)]) for i in range(1001)], Recipe(categorical=("x",))
    with pytest.raises(ValueError, match="more than 1,000 categories"):
        RawData(rows, "a" * 1001, ("x",)).prepared(recipe)


def test_a_preparation_goes_with_reported_distances():
    made = certified(MEDIAN, ROWS[0], distances=[[0.0]])
    assert "rounded up. The data was prepared again" in check(made, RAW)
