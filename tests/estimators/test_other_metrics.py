"""The metrics that scikit-learn computes, held to the full matrix of its distances."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils import get_tags

import verified_knn as vk
from verified_knn import VerifiedKNNClassifier, VerifiedNearestNeighbors
from verified_knn.estimators import computed
from verified_knn.robustness.adapters import adapt

random = np.random.default_rng(0)
# On a small grid, rows repeat and distances tie.
X, Q = random.integers(1, 8, (120, 2)) / 4, random.integers(1, 8, (25, 2)) / 4
y = random.integers(0, 3, len(X))


def power_sum(a, b, power=1):
    return (abs(a - b) ** power).sum()


METRICS = [
    ("haversine", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 0.5}),
    ("minkowski", {"p": 2, "w": np.array([1.0, 3.0])}),
    ("seuclidean", {"V": np.array([1.0, 3.0])}),
    ("mahalanobis", {"VI": np.array([[2.0, 1.0], [1.0, 3.0]])}),
    ("canberra", {}),
    ("braycurtis", {}),
    ("sqeuclidean", {}),
    ("nan_euclidean", {}),
    (power_sum, {"power": 1}),
]


def distances(metric, params, queries):
    if metric in ("sqeuclidean", "nan_euclidean"):
        return pairwise_distances(queries, X, metric)
    return DistanceMetric.get_metric(metric, **params).pairwise(queries, X)


def same(ours, theirs):
    return all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))


@pytest.mark.filterwarnings("ignore:Mind that for 0 < p < 1")
@pytest.mark.parametrize("options", [{"leaf_size": 2}, {"algorithm": "brute"}, {"n_jobs": 2}])
@pytest.mark.parametrize(("metric", "params"), METRICS)
def test_answers_are_those_of_the_full_matrix(metric, params, options, monkeypatch):
    monkeypatch.setattr(computed, "BLOCK_CELLS", 100)
    monkeypatch.setattr(computed, "_MOST_CANDIDATES", 1000)
    arguments = {"metric": metric, "metric_params": params, "p": None, **options}
    D, DQ = distances(metric, params, X), distances(metric, params, Q)
    for K, weights in (1, "uniform"), (6, "distance"), (70, "uniform"):
        ours = VerifiedKNNClassifier(K, weights=weights, **arguments).fit(X, y)
        full = VerifiedKNNClassifier(K, weights=weights, metric="precomputed").fit(D, y)
        for a, b in (ours.decide(Q), full.decide(DQ)), (ours.decide(None), full.decide(None)):
            for name in "neighbors", "distances", "codes", "determined":
                assert np.array_equal(getattr(a, name), getattr(b, name)), name
    ours = VerifiedNearestNeighbors(**arguments).fit(X)
    for radii in np.sort(DQ)[:, 9], np.zeros(len(Q)), DQ.max(axis=1), np.full(len(Q), 7.0):
        assert np.array_equal(ours.radius_neighbors_graph(Q, radii).toarray(), radii[:, None] >= DQ)


def test_places_near_the_antipode():
    places = np.array([0.3, 1.0]) + random.integers(-9, 9, (200, 2)) * 1e-8
    far = np.array([-0.3, 1.0 - np.pi]) + random.integers(-9, 9, (20, 2)) * 1e-7
    tree, brute = (
        VerifiedNearestNeighbors(metric="haversine", algorithm=it, leaf_size=2).fit(places)
        for it in ("ball_tree", "brute")
    )
    assert same(tree.kneighbors(far), brute.kneighbors(far))


def test_the_other_estimators():
    D, DQ = distances("canberra", {}, X), distances("canberra", {}, Q)
    for kind in (
        vk.VerifiedKNNRegressor,
        vk.VerifiedRadiusNeighborsRegressor,
        vk.VerifiedRadiusNeighborsClassifier,
    ):
        ours, full = (kind(metric=it, weights="distance") for it in ("canberra", "precomputed"))
        method = "predict_proba" if hasattr(ours, "predict_proba") else "predict"
        assert same(
            getattr(ours.fit(X, y).warm_up(), method)(Q), getattr(full.fit(D, y), method)(DQ)
        )
    for kind in vk.VerifiedKNNTransformer, vk.VerifiedRadiusNeighborsTransformer:
        ours, full = kind(metric="canberra").fit(X), kind(metric="precomputed").fit(D)
        assert (ours.transform(Q) != full.transform(DQ)).nnz == 0


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_memory_is_bounded_when_every_row_ties(algorithm, monkeypatch):
    monkeypatch.setattr(computed, "_MOST_CANDIDATES", 2**18)
    model = VerifiedNearestNeighbors(p=3, algorithm=algorithm).fit(np.zeros((4000, 1)))
    tracemalloc.start()
    rows = model.kneighbors(np.ones((2000, 1)))[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows == np.arange(5)).all()
    assert peak < 8 * 4000 * 2000  # the distances alone


def test_a_row_at_no_distance_is_not_a_neighbour():
    model = VerifiedNearestNeighbors(metric="nan_euclidean").fit([[np.nan, 1], [5, 1], [2, np.nan]])
    assert get_tags(model).input_tags.allow_nan
    assert model.kneighbors([[1, np.nan]], 2)[1].tolist() == [[2, 1]]
    assert model.radius_neighbors([[1, np.nan]], 99)[1][0].tolist() == [1, 2]
    with pytest.raises(
        ValueError, match=r"query 1 has only 2 distances.*'nan_euclidean' gives NaN"
    ):
        model.kneighbors([[1, 1], [1, np.nan]], 3)


def test_sparse_rows_and_frames():
    expected = VerifiedNearestNeighbors(metric=power_sum).fit(X[:20]).kneighbors(Q[:3])
    for rows, queries in (sparse.csr_array(X[:20]), Q[:3]), (X[:20], sparse.coo_matrix(Q[:3])):
        assert same(
            VerifiedNearestNeighbors(metric=power_sum).fit(rows).kneighbors(queries), expected
        )
    with pytest.raises(ValueError, match=r"'canberra' not valid for sparse input.*toarray"):
        VerifiedNearestNeighbors(metric="canberra").fit(sparse.csr_array(X))
    assert not get_tags(VerifiedNearestNeighbors(metric="canberra")).input_tags.sparse
    frame = pd.DataFrame(X, columns=["lat", "lon"])
    model = VerifiedNearestNeighbors(metric="haversine").fit(frame)
    assert model.kneighbors(frame)[0][:, 0].max() == 0
    with pytest.raises(ValueError, match="same order"):
        model.kneighbors(frame[["lon", "lat"]])


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"p": 1},
        {"p": 3},
        {"metric": "canberra"},
        {"metric": power_sum, "metric_params": {"power": 1}},
    ],
)
def test_the_effective_metric_is_scikit_learns(arguments):
    ours, theirs = (
        it(**arguments).fit(X, y) for it in (vk.VerifiedKNNRegressor, KNeighborsRegressor)
    )
    assert ours.effective_metric_ == theirs.effective_metric_
    assert ours.effective_metric_params_ == theirs.effective_metric_params_
    assert isinstance(ours.index_, vk.KNNIndex) == (arguments in ({}, {"p": 1}))


def test_rows_change_and_are_pickled_without_the_tree():
    model = VerifiedKNNClassifier(metric="haversine").fit(X[:80], y[:80])
    model.forget([3, 79]).partial_fit(X[80:], y[80:])
    assert b"BallTree" not in pickle.dumps(model)
    model = pickle.loads(pickle.dumps(model)).forget([0, 100])
    kept = np.delete(np.arange(len(X)), [0, 3, 79, 100])
    fresh = VerifiedKNNClassifier(metric="haversine").fit(X[kept], y[kept]).decide(Q)
    assert np.array_equal(model.index_.ids, kept)
    assert np.array_equal(model.decide(Q).neighbors, kept[fresh.neighbors])
    assert model.decide(Q).labels == fresh.labels
    with pytest.raises(ValueError, match="would leave none"):
        model.forget(kept)


@pytest.mark.parametrize(
    ("arguments", "rows", "message"),
    [
        ({"metric": "seuclidean"}, X, "needs a variance"),
        ({"metric": "mahalanobis"}, X, "needs the covariance"),
        ({"metric": "haversine"}, np.ones((9, 3)), "'haversine' on rows of 3 columns"),
        ({"metric": "canberra", "algorithm": "kd_tree"}, X, "'kd_tree' does not take"),
        ({"p": 3, "decimals": 1}, X, "decimals=1 is not offered with metric='minkowski' with p=3"),
        ({"p": 3}, [[1, 2], [3, np.nan]], "NaN in the training data, at row 1, column 1"),
        ({"p": 3}, X * 1e200, "gives inf from query 0 to training row"),
        ({"metric": lambda a, b: -1}, X, "returned -1 for the points"),
        ({"metric": lambda a, b: np.nan, "algorithm": "brute"}, X, "returned nan for the points"),
    ],
)
def test_bad_input_is_named(arguments, rows, message):
    with pytest.raises(ValueError, match=message):
        VerifiedNearestNeighbors(**arguments).fit(rows).kneighbors(Q)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"p": 3}, "p=3"),
        ({"metric": "haversine"}, "'haversine'"),
        ({"metric": power_sum}, "power_sum"),
    ],
)
def test_certify_and_the_robustness_tools_refuse_them(arguments, name):
    model = VerifiedKNNClassifier(**arguments).fit(X, y)
    for _ in "as set", "as fitted":
        with pytest.raises(ValueError, match=f"certify does not take metric=.*{name}"):
            model.certify(Q)
        with pytest.raises(ValueError, match=f"robustness tools do not take.*{name}"):
            adapt(model)
        model.set_params(metric="minkowski", p=2)
