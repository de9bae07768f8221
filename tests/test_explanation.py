"""`explain`, against refitting without every set of rows, and against the mirror."""

import pickle
from html.parser import HTMLParser
from itertools import combinations, product

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.pipeline import make_pipeline as with_samplers
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine, make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from verified_knn import (
    VerifiedKNNClassifier,
    VerifiedKNNRegressor,
    VerifiedRadiusNeighborsClassifier,
    _fewest,
    explain,
)
from verified_knn.distributed import ShardedKNNClassifier
from verified_knn.engine.internal import METRICS
from verified_knn.reference.fewest import fewest_relabelings, fewest_removals
from verified_knn.robustness.defenses import PrunedClassifier

LINE, LINE_LABELS = [[0], [1], [2], [3], [8], [9]], list("aaaabb")
_points, CLASSES = make_blobs(90, 3, centers=3, cluster_std=3, random_state=1)
POINTS = _points.round() + 20  # whole numbers, so that distances tie


@pytest.fixture
def shallow(monkeypatch):
    """Small tables then take several searches, in several batches."""
    monkeypatch.setattr(_fewest, "_FIRST_RESERVE", 0)
    monkeypatch.setattr(_fewest, "_ROWS_AT_A_TIME", 50)


def as_lists(sets):
    return [None if rows is None else list(rows) for rows in sets]


def assert_is_the_mirrors(found, rankings, label_of, K):
    assert any(len(rows) > K for rows in found.removals if rows is not None)
    for function, sets in (
        (fewest_removals, found.removals),
        (fewest_relabelings, found.relabelings),
    ):
        cases = zip(rankings.tolist(), found.labels, strict=True)
        assert as_lists(sets) == as_lists(function(label_of, K, *case) for case in cases)


rows_on_a_grid = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from("aaaabc")),
    min_size=1,
    max_size=7,
)


@settings(max_examples=60)
@given(rows_on_a_grid, st.integers(1, 5), st.booleans())
def test_no_fewer_rows_change_a_model_that_is_fitted_again(rows, size, by_radius):
    X, y, Q = np.array([row[:2] for row in rows]), np.array([row[2] for row in rows]), [[1, 1]]
    K = 0 if by_radius else min(size, len(rows))
    model = VerifiedRadiusNeighborsClassifier(size / 2) if by_radius else VerifiedKNNClassifier(K)
    found = explain(model.fit(X, y), Q)
    [label], [removals], [relabelings] = found.labels, found.removals, found.relabelings
    if label is None:
        assert (len(removals), len(relabelings), found.leads[0]) == (0, 0, 0)
        assert found.notes == [_fewest.NO_WINNER]
        return

    def changes(X, y):
        return len(y) >= K and (not len(y) or model.fit(X, y).decide(Q).labels != [label])

    def removing_changes(gone):
        return changes(np.delete(X, list(gone), axis=0), np.delete(y, list(gone)))

    def relabeling_changes(chosen, labels):
        relabeled = y.copy()
        relabeled[list(chosen)] = labels
        return changes(X, relabeled)

    assert found.notes == [_fewest.NO_REMOVAL if removals is None else ""]
    assert removals is None or removing_changes(removals)
    for count in range(1, len(y) + 1 if removals is None else len(removals)):
        assert not any(map(removing_changes, combinations(range(len(y)), count)))
    assert relabeling_changes(relabelings, found.runners_up[0] or "z")
    for count in range(1, len(relabelings)):
        for change in product(combinations(range(len(y)), count), product("abc", repeat=count)):
            assert not relabeling_changes(*change)


@pytest.mark.usefixtures("shallow")
@pytest.mark.parametrize("leave_one_out", [False, True])
@pytest.mark.parametrize(
    "metric", [*METRICS, "canberra", "nan_euclidean", "precomputed", lambda a, b: abs(a - b).sum()]
)
def test_every_metric_gives_the_mirrors_rows(metric, leave_one_out):
    X = POINTS * (POINTS > 17) if metric in ("jaccard", "hamming") else POINTS
    X = pairwise_distances(X, metric="manhattan") if metric == "precomputed" else X
    model, Q = VerifiedKNNClassifier(4, metric=metric).fit(X, CLASSES), X[:30]
    Q = None if leave_one_out else Q
    rankings = model.kneighbors(Q, len(X) - leave_one_out, return_distance=False)
    found, decisions = explain(model, Q), model.decide(Q)
    assert_is_the_mirrors(found, rankings, CLASSES.item, 4)
    assert found.labels == decisions.labels
    assert (found.determined == decisions.determined).all()
    assert (found.distances == decisions.distances).all()
    assert found.neighbor_labels == CLASSES[rankings[:, :4]].tolist()


@pytest.mark.usefixtures("shallow")
@pytest.mark.parametrize("arguments", [{}, {"decimals": 1}, {"metric": "canberra"}])
@pytest.mark.parametrize("Q", [POINTS[:20], None])
def test_rows_keep_their_ids_after_a_change(arguments, Q):
    model = VerifiedKNNClassifier(3, **arguments).fit(POINTS[:80], CLASSES[:80])
    model.partial_fit(POINTS[80:], CLASSES[80:]).forget([0, 7, 81])
    rankings = model.kneighbors(Q, 87 - (Q is None), return_distance=False)
    assert_is_the_mirrors(explain(model, Q), rankings, CLASSES.item, 3)


@pytest.mark.usefixtures("shallow")
def test_shards_and_sparse_rows_give_the_same_explanation():
    expected = explain(VerifiedKNNClassifier().fit(POINTS, CLASSES), POINTS[:9]).to_frame()
    sharded = ShardedKNNClassifier().fit(da.from_array(POINTS, chunks=(40, 3)), CLASSES)
    pd.testing.assert_frame_equal(explain(sharded, POINTS[:9]).to_frame(), expected)
    rows = sparse.csr_array(POINTS)
    found = explain(VerifiedKNNClassifier().fit(rows, CLASSES), rows[:9])
    pd.testing.assert_frame_equal(found.to_frame(), expected)


def test_a_sparse_graph_may_end_before_any_removal_does():
    graph = KNeighborsTransformer(n_neighbors=3)
    model = make_pipeline(graph, VerifiedKNNClassifier(3, metric="precomputed"))
    found = explain(model.fit(LINE, LINE_LABELS), [[0], [9]])
    assert as_lists(found.removals) == [None, [5]]
    assert found.notes == [_fewest.TOO_FEW_DISTANCES, ""]


@pytest.mark.parametrize(
    "arguments",
    [{"weights": "distance"}, {"weights": np.exp}, {"class_weight": "balanced"}],
    ids=str,
)
def test_a_weighted_vote_names_no_rows_unless_one_row_votes(arguments):
    """Balanced weights are equal here, but would not be after a removal."""
    X, y = [[0], [1], [2], [7], [8], [9]], list("aaabbb")
    model = VerifiedKNNClassifier(5, **arguments).fit(X, y)
    found = explain(model, [[3]])
    assert (found.removals, found.relabelings) == ([None], [None])
    assert "have weights" in repr(found)
    highest, second = found.votes[0].values()
    assert found.leads[0] == highest - second > 0
    found = explain(model.set_params(n_neighbors=1), [[3]])
    assert (as_lists(found.removals), as_lists(found.relabelings)) == ([[2, 1, 0]], [[2]])


@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, KNeighborsClassifier])
def test_several_outputs_are_explained_each_alone(kind):
    Y = np.column_stack([CLASSES, CLASSES == 1])
    outputs = explain(kind(3).fit(POINTS, Y), POINTS[:9])
    for found, y in zip(outputs, Y.T, strict=True):
        alone = explain(kind(3).fit(POINTS, y), POINTS[:9])
        pd.testing.assert_frame_equal(found.to_frame(), alone.to_frame())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, KNeighborsClassifier])
def test_any_pipeline_only_transforms_the_queries(kind):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    inner = make_pipeline("passthrough", StandardScaler(), PCA(3), kind())
    model = with_samplers(SimpleImputer(), RandomUnderSampler(random_state=0), inner)
    found = explain(model.set_output(transform="pandas").fit(X, y), X)
    alone = explain(inner[-1], inner[1:-1].transform(model[0].transform(X)))
    pd.testing.assert_frame_equal(found.to_frame(), alone.to_frame())
    assert "left as fitted" in repr(found)
    assert "the rows that RandomUnderSampler gave out" in repr(found)
    assert "left as fitted" not in repr(alone)


def test_a_pipeline_of_texts():
    texts = ["red wine", "white wine", "red rose", "white rose", "dry wine"]
    model = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1, metric="cosine"))
    found = explain(model.fit(texts, ["drink", "drink", "plant", "plant", "drink"]), ["a rose"])
    assert (found.labels, as_lists(found.removals)) == (["plant"], [[2, 3]])


@pytest.mark.parametrize(
    "arguments",
    [
        {"p": 1},
        {"p": 3},
        {"metric_params": {"w": np.array([1.0, 5, 9])}},
        {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 5, 9])}},
        {"metric": "cosine", "weights": "distance"},
        {"metric": "precomputed"},
        {"metric": lambda a, b: abs(a - b).max() ** 2, "algorithm": "brute"},
    ],
)
@pytest.mark.filterwarnings("error")
def test_scikit_learns_classifier_is_explained_as_ours_with_its_arguments(arguments):
    X = pairwise_distances(_points) if arguments.get("metric") == "precomputed" else _points
    deployed = KNeighborsClassifier(4, **arguments).fit(X, CLASSES)
    for Q in X[:20], None:
        found = explain(deployed, Q)
        ours = explain(VerifiedKNNClassifier(4, **arguments).fit(X, CLASSES), Q).to_frame()
        pd.testing.assert_frame_equal(found.to_frame()[ours.columns], ours)
        assert found.deployed == deployed.predict(Q).tolist()
        assert not found.differs.any()


def test_it_says_where_the_deployed_model_answers_otherwise():
    """Far from the origin, scikit-learn's brute force loses the gaps to rounding."""
    X = 1e9 + np.arange(8.0)[:, None]
    deployed = KNeighborsClassifier(1, algorithm="brute").fit(X, np.arange(8))
    found, wrong = explain(deployed, X), deployed.predict(X) != np.arange(8)
    assert found.labels == list(range(8))
    assert wrong.any()
    assert (found.differs == wrong).all()
    assert f"exact one on {wrong.sum()} of 8 queries: {wrong.argmax()}" in repr(found)


def test_the_printed_form_and_the_frame():
    model = VerifiedKNNClassifier(3).fit(LINE, LINE_LABELS)
    found = pickle.loads(pickle.dumps(explain(model, [[0], [7]])))
    assert repr(found).splitlines()[7:14] == [
        "Query 1",
        "  answer      b, with a lead of 1",
        "  votes       b: 2, a: 1",
        "  tied rows   cannot change the answer",
        "  neighbours  4 (b) at 1, 5 (b) at 2, 3 (a) at 4",
        "  remove      1 row: 4",
        "  or relabel  1 row as a: 4",
    ]
    frame = found.to_frame()
    assert len(frame) == 6
    assert frame.iloc[5].to_dict() == {
        **{"query": 1, "neighbor": 3, "neighbor_label": "a", "distance": 4, "label": "b"},
        **{"votes": {"b": 2, "a": 1}, "determined": True, "lead": 1, "runner_up": "a"},
        **{"n_removals": 1, "removals": [4], "n_relabelings": 1, "relabelings": [4], "note": ""},
    }
    assert "could change the answer" in repr(explain(model, [[5.5]]))
    assert "Shown: 10 of 12 queries" in repr(explain(model, LINE * 2))


@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, KNeighborsClassifier])
def test_no_queries(kind):
    found = explain(kind(3).fit(LINE, LINE_LABELS), np.empty((0, 1)))
    assert (found.labels, len(found.to_frame())) == ([], 0)
    assert "0 queries" in repr(found)
    assert "0 queries" in found._repr_html_()


def test_a_label_is_shown_as_text():
    labels = ["<script>alert(1)</script>"] * 4 + ["\x1b[2J&amp;"] * 2
    found = explain(KNeighborsClassifier(4).fit(LINE, labels), [[0], [7]])
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(found._repr_html_())
    assert tags == {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    assert "<script>alert(1)</script>: 4" in texts
    assert "\\x1b[2J&amp;" in texts
    assert "\x1b" not in repr(found)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(StandardScaler(), VerifiedKNNRegressor(1)), "not VerifiedKNNRegressor"),
        (GridSearchCV(KNeighborsClassifier(1), {}, cv=2), "Pass its best_estimator_"),
        (PrunedClassifier(), "Pass its defended_model_"),
    ],
)
def test_other_models_are_refused_by_name(model, message):
    with pytest.raises(TypeError, match=message):
        explain(clone(model).fit(POINTS, CLASSES), POINTS)


@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, KNeighborsClassifier])
def test_bad_input_is_refused(kind):
    for model in kind(), make_pipeline(StandardScaler(), kind()):
        with pytest.raises(NotFittedError):
            explain(model, POINTS)
    X = pd.DataFrame(POINTS, columns=list("xyz"))
    with pytest.raises(ValueError, match="same order"):
        explain(kind().fit(X, CLASSES), X[list("zyx")])
    with pytest.raises(ValueError, match="row 0, column 1"):
        explain(kind().fit(POINTS, CLASSES), [[0, np.nan, 0]])
