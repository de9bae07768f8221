"""The pruning certificate: true ones pass, and false ones fail."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.judges import conflicts, problems
from verified_knn.robustness.defenses import prune
from verified_knn.spec.certificates import InvalidCertificate, TrainingData, check
from verified_knn.spec.certificates.writing import pruning_certificate
from verified_knn.spec.proved import generated

pytestmark = pytest.mark.filterwarnings(
    "ignore::verified_knn.robustness.defenses.LostClassWarning",
    "ignore:The number of unique classes",
)

LINE = TrainingData.from_arrays([[0], [1], [2], [4], [8], [9]], list("ababab"))
TRUE_CLAIM = {
    "norm": "l2",
    "r": "1",
    "kept": [0, 2, 3, 4],
    "matching": [[1, 0], [5, 4]],
    "optimality_gap": 0,
}


def certificate_with(**changes):
    return pruning_certificate(LINE, "l2", 1, [], []) | {"claim": TRUE_CLAIM | changes}


def is_accepted(certificate, data):
    try:
        return bool(check(certificate, data))
    except InvalidCertificate:
        return False


@given(st.integers(2, 4).flatmap(problems))
def test_every_pruning_is_confirmed_after_a_trip_through_json(problem):
    X, y, r, norm = problem
    data = TrainingData.from_arrays(X, y)
    pruning = prune(X, y, r, norm)
    sentence = check(json.loads(json.dumps(pruning.certificate(data))), data)
    assert ("none is larger" in sentence) == (len(pruning.kept) + len(pruning.matching) == len(y))


@given(problems(classes=3), st.data())
def test_any_subset_is_accepted_just_when_it_is_separated(problem, source):
    X, y, r, norm = problem
    kept = source.draw(st.sets(st.integers(0, len(y) - 1)))
    separated = not any(i in kept and j in kept for i, j in conflicts(X, y, r, norm))
    data = TrainingData.from_arrays(X, y)
    assert is_accepted(pruning_certificate(data, norm, r, kept, []), data) == separated


def test_a_certificate_of_version_1_still_reads():
    assert check(certificate_with(), LINE) == (
        "The 4 kept rows of 6 are an r-separated subset (l2, r = 1), and none is larger."
    )


def test_r_is_shown_without_rounding():
    assert "r = 0.99999999999999999999)" in check(certificate_with(r="0." + "9" * 20), LINE)


def test_a_short_matching_proves_only_a_bound():
    sentence = check(certificate_with(matching=[[1, 0]], optimality_gap=1), LINE)
    assert sentence.endswith("none has more than 5 rows.")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"r": 1.0000000000000002}, "kept holds rows 2 and 3"),
        ({"r": "0.5"}, r"matching\[0\] joins rows 1 and 0, which are at least 2r apart"),
        ({"r": "-1"}, "r is negative"),
        ({"norm": "l3"}, "norm"),
        ({"kept": [0, 1, 3, 4]}, "kept holds rows 0 and 1"),
        ({"kept": [0, 2, 3, 3]}, "repeats row 3"),
        ({"kept": [0, 2, 3, 6]}, r"kept\[3\]"),
        ({"kept": [0, 2, 3]}, "optimality_gap is 0, but 3 rows are kept"),
        ({"matching": [[1, 0]]}, "optimality_gap is 0, but .* the matching allows 5"),
        ({"matching": [[1, 0], [1, 2]]}, "uses row 1, which an earlier pair uses"),
        ({"matching": [[1, 0], [4, 4]]}, "same label"),
        ({"matching": [[1, 0], [2, 3]]}, "at least 2r apart"),
        ({"matching": [[1, 0], [2, 5]]}, "at least 2r apart"),
        ({"matching": [[1, 0], [0, 1]]}, "uses row 0, which an earlier pair uses"),
        ({"matching": [[1, 0], [5, 6]]}, r"matching\[1\]\[1\]"),
        ({"matching": [[1, 0], [5, 4, 3]]}, "a list of 2"),
        ({"matching": [[1, 0], [-1, 4]]}, r"matching\[1\]\[0\]"),
        *(({"optimality_gap": gap}, f"optimality_gap is {gap}") for gap in (-1, 1, 8, 16)),
        ({"kept": [0, 2], "optimality_gap": 0}, "optimality_gap is 0, but 2 rows are kept"),
        ({"maximum": True}, "maximum is not a field"),
    ],
)
def test_a_falsified_field_is_named(changes, message):
    with pytest.raises(InvalidCertificate, match=message):
        check(certificate_with(**changes), LINE)


def test_decimals_carry_through_to_the_certificate():
    X, y = np.array([[0.3], [0.5]]), [0, 1]  # the double 0.1 is above a tenth
    data = TrainingData.from_arrays(X, y, decimals=1)
    assert "2 kept rows" in check(prune(X, y, 0.1, decimals=1).certificate(data), data)


def test_other_data_is_refused_when_the_certificate_is_made():
    with pytest.raises(ValueError, match="data has 6 rows, but 2 were pruned"):
        prune([[0], [5]], [0, 1], 1).certificate(LINE)


def random_labels(rng):
    return 1e9 + rng.random((4000, 2)), rng.integers(3, size=4000), 0.003


def dense_classes(rng):
    """Each row is within 2r of most of its own class."""
    y = rng.integers(3, size=4000)
    return rng.normal(y[:, None], 0.05, (4000, 2)), y, 0.3


def copies(rng):
    y = np.minimum(np.arange(4000), 2)
    return np.column_stack([y, y]), y, 0.5


@pytest.mark.parametrize("make", [random_labels, dense_classes, copies])
def test_the_check_measures_few_of_the_pairs(monkeypatch, make):
    X, y, r = make(np.random.default_rng(0))
    data = TrainingData.from_arrays(X, y)
    certificate = prune(X, y, r, "l2").certificate(data)
    measured = []
    apart = generated.apart
    monkeypatch.setattr(generated, "apart", lambda *given: measured.append(1) or apart(*given))
    check(certificate, data)
    assert len(measured) < 50 * len(X)
    assert measured or make is not random_labels
