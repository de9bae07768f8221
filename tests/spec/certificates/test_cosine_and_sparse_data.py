"""Certificates of cosine distance, sparse queries, and a hash that passes over the zeros."""

import json
import time
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

from tests.support.forging import as_older, forgeries, replaced
from verified_knn import spec
from verified_knn.spec import SparseVectors
from verified_knn.spec.certificates import (
    InvalidCertificate,
    TrainingData,
    UnsupportedCertificate,
    certify_predictions,
    check,
)
from verified_knn.spec.certificates.weighted import weighted_determined, weighted_vote
from verified_knn.spec.certificates.writing import certify_radius, envelope, pruning_certificate
from verified_knn.spec.distances import ALL_METRICS

X = [[0.1, 0, 0.3], [0.3, 0, 0.9], [0.2, 0.1, 0], [0, 0, 0], [-0.9, 0.7, 0], [0.4, 0.2, 0]]
Y = "abacbb"
DENSE = TrainingData.from_arrays(X, Y, decimals=1)
SPARSE = TrainingData.from_arrays(sparse.csr_array(X), Y, decimals=1)


def certify(data, queries, k, metric="cosine", weights="uniform"):
    """True certificates, as they come out of a file."""
    oracle = data.oracle(metric)
    if queries is None:
        found = [oracle.leave_one_out(row) for row in range(len(data))]
    else:
        found = [oracle.distances(query) for query in getattr(queries, "rows", queries)]
    answers = [spec.answer(distances, data.labels, k) for distances in found]
    neighbors = [answer.rows for answer in answers]
    labels, determined = [a.label for a in answers], [a.determined for a in answers]
    if weights == "distance":
        ballots = [(d, data.labels, rows) for d, rows in zip(found, neighbors, strict=True)]
        labels = [weighted_vote(*ballot) for ballot in ballots]
        determined = [weighted_determined(*ballot) for ballot in ballots]
    question = {"metric": metric, "weights": weights, "neighbors": neighbors}
    made = certify_predictions(data, queries, **question, labels=labels, determined=determined)
    return json.loads(json.dumps(made))


def test_a_cosine_certificate_in_full():
    [made] = certify(DENSE, [[1, 0, 1]], 3)
    assert (made["version"], made["data"]["sha256"]) == (5, DENSE.sparse_sha256)
    assert made["claim"] == {
        "metric": "cosine",
        "k": 3,
        "weights": "uniform",
        "query": ["1", "0", "1"],
        "left_out": None,
        "rows": [0, 1, 2],
        "rounded_distances": pytest.approx([1 - 0.8**0.5, 1 - 0.8**0.5, 1 - 0.4**0.5], rel=1e-14),
        "label": "a",
        "determined": False,
        "votes": {"a": 2, "b": 1},
    }
    assert check(made, DENSE) == (
        'The rows are the 3 nearest (cosine), the vote goes to "a", and another choice among tied '
        "rows votes otherwise."
    )


def test_under_weights_a_multiple_votes_alone_and_a_zero_row_does_not():
    claims = [made["claim"] for made in certify(DENSE, None, 3, weights="distance")]
    assert (claims[2]["rows"], claims[2]["label"]) == ([5, 0, 1], "b")
    assert (claims[3]["rows"], claims[3]["rounded_distances"]) == ([0, 1, 2], [1, 1, 1])
    assert (claims[3]["label"], claims[3]["determined"]) == ("a", False)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("leave_one_out", [False, True])
@pytest.mark.parametrize(
    ("data", "metric"), [(DENSE, "cosine"), (SPARSE, "cosine"), (SPARSE, "euclidean")]
)
def test_any_field_falsified_malformed_or_missing_is_rejected(data, metric, leave_one_out, weights):
    true = certify(data, None if leave_one_out else [[3, 0, 2]], 3, metric, weights)[0]
    check(true, data)
    accepted = []
    for path, forged in forgeries(true):
        try:
            check(forged, data)
        except InvalidCertificate:
            continue
        accepted.append((path, forged["claim"]["query"]))
    # A query that is turned by 1e-30 still has these neighbours, at these rounded distances.
    for path, query in accepted:
        assert (metric, leave_one_out, path[1]) == ("cosine", False, "query")
        values = query["values"] if data is SPARSE else query
        assert all(abs(Fraction(x) - round(Fraction(x))) < 1e-29 for x in values)
        assert [n for x in values if (n := round(Fraction(x)))] == [3, 2]


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("rows", [1, 0, 2], "place 0 holds row 1 at distance ≈0.10557280900008412144"),
        ("rows", [0, 1, 3], "row 3 at distance 1 was returned, but row 2"),
        ("rounded_distances", [0, 0, 0], "claim.rounded_distances[0] is wrong"),
        ("query", {"columns": [0, 0], "values": [1, 1]}, "query.columns[1] repeats column 0"),
        ("query", {"columns": [3], "values": [1]}, "columns[0] is 3, but must be a whole number"),
        ("query", {"columns": [0], "values": []}, "query.values is a list of 0, but must be"),
        ("left_out", 0, "claim.left_out is 0, but that training row is not the query"),
    ],
)
def test_a_rejection_names_the_field_and_the_reason(field, value, reason):
    [true] = certify(SPARSE, [[1, 0, 1]], 3)
    with pytest.raises(InvalidCertificate) as rejection:
        check(replaced(true, ("claim", field), value), SPARSE)
    assert reason in str(rejection.value)


def test_a_sparse_query_may_be_unsorted_and_hold_zeros():
    query = {"columns": [2, 1, 0], "values": ["0.3", "0", "0.1"]}
    assert "row 0" in check(replaced(certify(SPARSE, None, 1)[0], ("claim", "query"), query), DENSE)


def test_a_query_is_sparse_if_it_or_the_data_is():
    query, as_sparse = [[1, 0, 1]], SparseVectors([{2: 1, 0: 1}], 3)
    assert certify(DENSE, query, 1, "euclidean")[0]["claim"]["query"] == ["1", "0", "1"]
    assert pruning_certificate(SPARSE, "l2", 0, [], []) == pruning_certificate(
        DENSE, "l2", 0, [], []
    )
    [made] = certify(DENSE, as_sparse, 1, "euclidean")
    assert made["claim"]["query"] == {"columns": [0, 2], "values": ["1", "1"]}
    for queries in (query, as_sparse, sparse.csr_matrix(query), sparse.csr_array(query) * 1.0):
        assert certify(SPARSE, queries, 1, "euclidean") == [made]


def test_queries_of_another_width_are_refused():
    answers = {"neighbors": [[0]], "labels": ["a"], "determined": [True]}
    with pytest.raises(ValueError, match="The queries have 2 columns, but the data has 3"):
        certify_predictions(
            SPARSE, sparse.csr_array([[1, 0]]), metric="cosine", weights="uniform", **answers
        )


def radius_certificate(data):
    box = [-np.inf] * 3, [np.inf] * 3
    question = {"metric": "euclidean", "k": 1, "norm": "l2", "box": box, "scale": [1] * 3}
    found = {"label": "b", "example": None, "bracket": (0.01, np.inf)}
    proof = [{"screen": [1]}, "count"]
    return certify_radius(data, query=[1, 0, 1], **question, **found, proof=proof)


def test_radius_and_pruning_certificates_take_sparse_data_and_refuse_cosine():
    pruning = pruning_certificate(SPARSE, "l2", 0.01, range(6), [])
    for true, field in ((radius_certificate(SPARSE), "metric"), (pruning, "norm")):
        assert check(true, SPARSE) == check(true, DENSE)
        forged = envelope(true["kind"], DENSE, true["claim"] | {field: "cosine"})
        with pytest.raises(InvalidCertificate, match=f'claim.{field} is "cosine", but must be'):
            check(forged, DENSE)


def verdict(certificate, data):
    try:
        return check(certificate, data)
    except InvalidCertificate as error:
        return f"invalid: {error}"


cells = st.lists(st.sampled_from([0, 0, 0, 0.1, 0.2, -0.3, 1]), min_size=3, max_size=3)


@given(
    table=st.lists(st.tuples(cells, st.sampled_from("abc")), min_size=3, max_size=6),
    query=cells,
    metric=st.sampled_from(ALL_METRICS),
    weights=st.sampled_from(["uniform", "distance"]),
    dtype=st.sampled_from(["float64", "float32"]),
    decimals=st.sampled_from([None, 1]),
)
def test_dense_and_sparse_data_give_the_same_verdicts(
    table, query, metric, weights, dtype, decimals
):
    assume((metric, weights) != ("inner_product", "distance"))
    points, labels = np.array([row for row, _ in table], dtype), [label for _, label in table]
    both = [
        TrainingData.from_arrays(t, labels, decimals) for t in (points, sparse.csc_array(points))
    ]
    assert both[0].points == both[1].points
    for maker in both:
        for queries in (spec.exact_rows([query]), None):
            true = certify(maker, queries, 2, metric, weights)[0]
            false = replaced(true, ("claim", "rows"), true["claim"]["rows"][::-1])
            assert all(check(true, data).startswith("The rows are the 2 nearest") for data in both)
            assert verdict(false, both[0]) == verdict(false, both[1])
            assert verdict(false, both[0]).startswith("invalid: claim.rows")


DTYPES = ["bool", "int8", "uint64", "float32", "float64", "longdouble"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_any_sparse_matrix_has_the_values_of_its_dense_form(kind, layout, dtype):
    # Unsorted, with a stored zero, an empty row, and repeats whose sum depends on their order.
    values = np.array([2, 0, 100.1, 0.1, 0.7, 3.3, 1]).astype(dtype)
    raw = kind((values, [3, 1, 0, 0, 0, 0, 2], [0, 6, 6, 7]), shape=(3, 4))
    matrix = raw.asformat(layout)
    data, dense = (TrainingData.from_arrays(t, "abc") for t in (matrix, matrix.toarray()))
    assert data.is_sparse
    for name in ("points", "numbers", "scale", "sha256", "sparse_sha256"):
        assert getattr(data, name) == getattr(dense, name)
    if layout == "csr":
        assert matrix.indices.tolist() == [3, 1, 0, 0, 0, 0, 2]  # it was left as it was


def test_entries_that_cancel_are_not_stored():
    matrix = sparse.coo_array(([1, -1], ([0, 0], [1, 1])), shape=(1, 2))
    assert TrainingData.from_arrays(matrix, "a").rows == ({},)


def test_numbers_as_a_file_writes_them_check_a_certificate_made_from_doubles():
    rows = [{j: Decimal(str(x)) for j, x in enumerate(row) if x} for row in X]
    written = TrainingData(SparseVectors(iter(rows), 3), Y, "as-written")
    assert written.sparse_sha256 == SPARSE.sparse_sha256
    assert TrainingData.from_arrays(SparseVectors(rows, 3), Y).numbers == "as-written"
    for dtype in ("float64", "float32"):
        [made] = certify(TrainingData.from_arrays(sparse.csr_array(X, dtype=dtype), Y), [X[0]], 2)
        assert check(made, written, allow_rounding=True).endswith(f"The data's reading is {dtype}.")


def test_a_reading_may_not_turn_a_stored_value_into_0():
    rounded = TrainingData.from_arrays(sparse.csr_array(np.float32([[1, 0], [0, 0]])), "ab")
    written = TrainingData.from_arrays(SparseVectors([{0: 1}, {1: Decimal("1e-60")}], 2), "ab")
    [made] = certify(rounded, [[0, 1]], 1)
    with pytest.raises(InvalidCertificate, match=r"turns 1E-60 \(row 1, column 1\) into 0"):
        check(made, written)
    assert check(made, written, allow_rounding=True).endswith("is float32.")


def test_the_hash_sees_the_column_of_a_value_and_the_width():
    tables = [([{0: 1}, {}], 2), ([{1: 1}, {}], 2), ([{}, {0: 1}], 2), ([{0: 1}, {}], 3)]
    assert (
        len({TrainingData.from_arrays(SparseVectors(*t), "ab").sparse_sha256 for t in tables}) == 4
    )


def test_mappings_without_a_width_are_refused():
    with pytest.raises(ValueError, match="training row 0 is a mapping; give sparse rows as"):
        TrainingData.from_arrays([{0: 5}], "a")


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
def test_a_table_that_could_not_be_dense(metric):
    n, width = 5000, 2**40
    matrix = sparse.csr_array(
        (np.arange(n) + 0.5, np.arange(n) * 2**27, np.arange(n + 1)), (n, width)
    )
    data = TrainingData.from_arrays(matrix, np.arange(n) % 3)
    [made] = certify(data, SparseVectors([{7 * 2**27: 8}], width), 5, metric, "distance")
    assert made["claim"]["rows"] == [7, 0, 1, 2, 3]
    assert 'goes to "1"' in check(made, data)
    assert len(json.dumps(made)) < 700

    pruning = {"norm": "l2", "r": 1, "kept": [0], "matching": [], "optimality_gap": n - 1}
    for needs_dense in (as_older(made) | {"version": 1}, envelope("pruning", data, pruning)):
        with pytest.raises(UnsupportedCertificate, match=r"made dense.*the limit is 100,000,000"):
            check(needs_dense, data)


def test_the_extreme_doubles_can_be_written_and_read():
    points = [[5e-324, -1.7e308], [1.7e308, 5e-324], [1.7e308, 0]]
    data = TrainingData.from_arrays(points, "abc")
    [made] = certify(data, spec.exact_rows([[1.7e308, 1.5e-323]]), 3, weights="distance")
    assert made["claim"]["rounded_distances"][:2] == [5e-324, 5e-324]
    assert 'goes to "b"' in check(made, data)


@pytest.mark.parametrize(
    "values", [[f"1/{10**3900 + 2 * i + 1}" for i in range(2)], ["1", "9" * 4001]], ids=["1/", "9"]
)
def test_a_sparse_query_is_held_to_the_limits(values):
    [true] = certify(SPARSE, [[1, 0, 1]], 3, weights="distance")
    with pytest.raises(UnsupportedCertificate, match=r"claim.query.values.* 4000"):
        check(replaced(true, ("claim", "query", "values"), values), SPARSE)


def test_the_longest_query_cannot_make_a_weighted_vote_slow():
    """Every weight is within 1e-3990 of 1, and the totals agree to twice as many digits."""
    points = [[0, sign * i, 7] for i in range(1, 21) for sign in (1, -1)]
    data = TrainingData.from_arrays(points, "aabb" * 10)
    start = time.process_time()
    [made] = certify(data, [[10**3990, 1, 0]], 40, weights="distance")
    assert 'goes to "b"' in check(made, data)
    assert time.process_time() - start < 30
