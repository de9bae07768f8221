"""Every entry point takes the same tables, and loses no digit, name or mask of them."""

import copy
import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from verified_knn import KNNIndex, VerifiedKNNClassifier, VerifiedKNNRegressor
from verified_knn.robustness import margin_bound, poisoning_bound, robustness_radius
from verified_knn.robustness.attacks import Direct
from verified_knn.robustness.defenses import PrunedClassifier, prune, sweep_pruning
from verified_knn.robustness.measures import correctly_classified
from verified_knn.spec.certificates import InvalidCertificate, TrainingData, check

T = 1_700_000_000 * 10**9
FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
y = [0, 1]


def nearest(X, labels=y, **options):
    return VerifiedKNNClassifier(1, **options).fit(X, labels)


USES = {
    "index": lambda X, Q: KNNIndex(X).query(Q),
    "pickled index": lambda X, Q: pickle.loads(pickle.dumps(KNNIndex(X))).query(Q),
    "radius search": lambda X, Q: copy.deepcopy(KNNIndex(X)).count_within(Q, 1),
    "classifier": lambda X, Q: nearest(X).predict(Q),
    "radius": lambda X, Q: robustness_radius(nearest(X), Q),
    "attack": lambda X, Q: Direct().run(nearest(X), Q),
    "margin": lambda X, Q: margin_bound(nearest(X), Q),
    "margin of a defense": lambda X, Q: margin_bound(PrunedClassifier().fit(X, y), Q),
    "poisoning of a defense": lambda X, Q: poisoning_bound(PrunedClassifier().fit(X, y), Q),
    "defense": lambda X, Q: PrunedClassifier().fit(X, y).predict(Q),
    "sweep": lambda X, Q: sweep_pruning(X, y, Q, [0], radii=[1]),
}


@FRAMES
@pytest.mark.parametrize("use", USES)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_columns_in_another_order_are_refused(frame, use):
    X = frame({"lat": [10.0, 50], "lon": [50.0, 10]})
    USES[use](X, frame({"lat": [10.0], "lon": [50.0]}))
    with pytest.raises(ValueError, match="same order"):
        USES[use](X, frame({"lon": [50.0], "lat": [10.0]}))


@pytest.mark.parametrize("use", ["index", "classifier", "radius"])
def test_numbered_columns_count_only_when_they_are_reordered(use):
    X = pd.DataFrame([[10, 50], [50, 10]])
    USES[use](X, X.set_axis([7, 8], axis=1))
    USES[use](X, X.to_numpy())
    with pytest.raises(
        ValueError, match="Column 0 of the queries is 1, but the training data has 0"
    ):
        USES[use](X, X[[1, 0]])


def test_bounds_that_name_their_columns_are_held_to_them():
    X = pd.DataFrame({"lat": [10.0, 50], "lon": [50.0, 10]})
    assert robustness_radius(nearest(X), X, bounds=(X.min(), X.max())).exact.all()
    with pytest.raises(ValueError, match="Column 0 of bounds is 'lon'"):
        robustness_radius(nearest(X), X, bounds=(X.min()[::-1], None))


MASKED = np.ma.array([0, 1], mask=[False, True])
ROWS = [[0], [1]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: VerifiedKNNRegressor(1).fit(ROWS, MASKED),
        lambda: VerifiedKNNRegressor(1).fit(ROWS, MASKED[:, None]),
        lambda: nearest(ROWS, MASKED),
        lambda: nearest(list(MASKED[:, None])),
        lambda: nearest(ROWS).score(ROWS, MASKED),
        lambda: prune(ROWS, MASKED, 1),
        lambda: sweep_pruning(ROWS, y, ROWS, MASKED),
        lambda: correctly_classified(nearest(ROWS), ROWS, MASKED),
        lambda: robustness_radius(nearest(ROWS), ROWS, bounds=(MASKED[:, None], None)),
        lambda: TrainingData.from_arrays(ROWS, MASKED),
        lambda: TrainingData.from_arrays(MASKED[:, None], y),
    ],
)
def test_a_masked_value_is_never_used(call):
    with pytest.raises(ValueError, match=r"masked.*row 1|row 1.*masked"):
        call()


@FRAMES
def test_a_certificate_keeps_every_digit_of_a_frame(frame):
    X, other = (frame({"t": [T + 1, T + last], "x": [0.1, 0.1]}) for last in (2, 3))
    certificates = nearest(X).certify(X)
    assert [each["claim"]["label"] for each in certificates] == ["0", "1"]
    assert all(check(each, TrainingData.from_arrays(X, y)) for each in certificates)
    with pytest.raises(InvalidCertificate, match="not the hash"):
        check(certificates[0], TrainingData.from_arrays(other, y))


@pytest.mark.filterwarnings("ignore:A column-vector y", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("decimals", [None, 1])
@pytest.mark.parametrize(
    ("X", "labels"),
    [
        ([[T + 1, 0.1], [T + 2, 0.1]], [["a"], ["b"]]),
        ([[Decimal("0.1"), 0.1], [Decimal("0.3"), 0.2]], pl.Series(["a", "b"])),
        (sparse.csr_array([[0, 0.1], [0.3, 0]]), pa.array([True, False])),
        (sparse.coo_matrix(np.float32([[0, 15.1], [0.3, 0]])), np.array([[1.0], [2.0]])),
        (np.ma.array([[0.1], [0.3]]), pd.DataFrame({"label": ["a", "b"]})),
        (pd.DataFrame({"n": pd.array([T, T + 1], "Int64"), "is": [True, False]}), pd.Series(y)),
        (pd.DataFrame([[0.1, 1], [0.3, 2]], columns=[7, 3]), y),
        (pd.DataFrame({"x": np.float32([15.1, 0.3]), "n": [1, 2]}), pd.Categorical(["a", "b"])),
    ],
)
def test_training_data_takes_whatever_fit_takes(X, labels, decimals):
    data = TrainingData.from_arrays(X, labels, decimals)
    assert all(check(each, data) for each in nearest(X, labels, decimals=decimals).certify(X))


@pytest.mark.parametrize("first", [1, T + 1])
@pytest.mark.parametrize(
    "table", [pd.DataFrame, pa.table, lambda t: list(zip(*t.values(), strict=True))]
)
def test_decimals_read_a_narrow_float_as_written_beside_any_column(table, first):
    X = table({"x": np.float32([15.1, 15.3]), "n": np.array([first, first])})
    Q = table({"x": np.float32([15.2]), "n": np.array([first])})
    assert KNNIndex(X, decimals=1).query(Q, 2)[0].tolist() == [[0.1, 0.1]]
    assert nearest(X, decimals=1).decide(Q).determined.tolist() == [False]
    assert prune(X, y, 0.1, decimals=1).kept.tolist() == [0, 1]
    model = VerifiedKNNClassifier(1, decimals=1)
    assert PrunedClassifier(model, decimals=1).fit(X, y).predict(Q).tolist() == [0]
    if first == 1:
        assert robustness_radius(nearest(X, decimals=1), Q).lower.tolist() == [0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: KNNIndex([["x" * 10**6]]),
        lambda: KNNIndex(ROWS, metric="x" * 10**6),
        lambda: KNNIndex(ROWS).query(ROWS, 10**5000),
        lambda: KNNIndex(ROWS).query(ROWS, -(10**5000)),
        lambda: robustness_radius(nearest(ROWS), ROWS, bounds=([0] * 10**5, None)),
    ],
)
def test_a_message_is_one_short_line(call):
    with pytest.raises(ValueError, match=r"^.{,250}$") as refusal:
        call()
    assert "int_max_str_digits" not in str(refusal.value)


@FRAMES
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_a_frame_of_timestamps_and_floats_makes_no_python_numbers(frame, metric):
    random, n = np.random.default_rng(0), 20_000
    columns = {"t": T + random.integers(0, 99, n), "x": random.random(n), "is": np.arange(n) < 9}
    X, Q = frame(columns), frame({name: column[:5] for name, column in columns.items()})
    expected = KNNIndex(np.column_stack([columns["t"] - T, columns["x"], columns["is"]]), metric)
    KNNIndex(X, metric).query(Q, 3)  # compiling takes memory too
    tracemalloc.start()
    index = pickle.loads(pickle.dumps(KNNIndex(X, metric)))
    distances, rows = index.query(Q, 3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * 3 * n  # Python's numbers, with their pointers, would add 30 bytes a cell
    assert all(map(np.array_equal, (distances, rows), expected.query(expected.data[:5], 3)))
    assert index.data[0].tolist() == [columns["t"][0], columns["x"][0], 1]
