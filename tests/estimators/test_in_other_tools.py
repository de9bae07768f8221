"""Our estimators inside imbalanced-learn's samplers, and before scikit-learn's graph methods."""

from operator import attrgetter

import numpy as np
import pytest
from imblearn import over_sampling as over
from imblearn import under_sampling as under
from sklearn import neighbors
from sklearn.base import clone
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_classification
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from verified_knn import (
    VerifiedKNNClassifier,
    VerifiedKNNTransformer,
    VerifiedNearestNeighbors,
    VerifiedRadiusNeighborsTransformer,
)
from verified_knn.robustness.adapters import VerifiedAdapter, adapt

X, y = make_classification(120, 4, weights=[0.8], flip_y=0.1, random_state=0)
THEIRS = {
    VerifiedKNNClassifier: neighbors.KNeighborsClassifier,
    VerifiedKNNTransformer: neighbors.KNeighborsTransformer,
    VerifiedNearestNeighbors: neighbors.NearestNeighbors,
    VerifiedRadiusNeighborsTransformer: neighbors.RadiusNeighborsTransformer,
}


SEARCH, CLASSIFIER = VerifiedNearestNeighbors, VerifiedKNNClassifier
EDITED = under.EditedNearestNeighbours(kind_sel="mode", n_neighbors=SEARCH(n_neighbors=4))


@pytest.mark.parametrize(
    ("sampler", "argument", "kind", "fitted"),
    [
        (over.SMOTE(), "k_neighbors", SEARCH, "nn_k_"),
        (over.SMOTENC([0]), "k_neighbors", SEARCH, "nn_k_"),
        (over.BorderlineSMOTE(), "k_neighbors", SEARCH, "nn_k_"),
        (over.BorderlineSMOTE(), "m_neighbors", SEARCH, "nn_m_"),
        (over.SVMSMOTE(), "k_neighbors", SEARCH, "nn_k_"),
        (over.SVMSMOTE(), "m_neighbors", SEARCH, "nn_m_"),
        (over.KMeansSMOTE(cluster_balance_threshold=0.1), "k_neighbors", SEARCH, "nn_k_"),
        (over.ADASYN(), "n_neighbors", SEARCH, "nn_"),
        (under.EditedNearestNeighbours(), "n_neighbors", SEARCH, "nn_"),
        (under.RepeatedEditedNearestNeighbours(), "n_neighbors", SEARCH, "enn_.nn_"),
        (under.NearMiss(), "n_neighbors", SEARCH, "nn_"),
        (under.NearMiss(version=3), "n_neighbors_ver3", SEARCH, "nn_ver3_"),
        (
            under.NeighbourhoodCleaningRule(),
            "n_neighbors",
            SEARCH,
            "edited_nearest_neighbours_.nn_",
        ),
        (
            under.NeighbourhoodCleaningRule(edited_nearest_neighbours=EDITED),
            "n_neighbors",
            CLASSIFIER,
            "nn_",
        ),
        (under.CondensedNearestNeighbour(), "n_neighbors", CLASSIFIER, None),
        (under.OneSidedSelection(), "n_neighbors", CLASSIFIER, None),
    ],
)
def test_a_sampler_uses_ours_and_resamples_as_with_scikit_learns(sampler, argument, kind, fitted):
    seed = {"random_state": 0} if hasattr(sampler, "random_state") else {}
    ours, theirs = (
        clone(sampler).set_params(**{argument: it(n_neighbors=3)}, **seed)
        for it in (kind, THEIRS[kind])
    )
    rows, expected = ours.fit_resample(X, y)[0], theirs.fit_resample(X, y)[0]
    assert len(rows) != len(X)
    np.testing.assert_array_equal(rows, expected)
    used = attrgetter(fitted)(ours) if fitted else ours.estimators_[0]
    assert used.index_.metric == "euclidean"


def test_the_samplers_that_adapt_the_search_they_are_given():
    search = SEARCH(n_neighbors=4)
    kept = under.AllKNN(n_neighbors=search).fit_resample(X, y)[0]
    np.testing.assert_array_equal(kept, under.AllKNN().fit_resample(X, y)[0])
    nominal = over.SMOTEN(k_neighbors=search, random_state=0)
    assert nominal.fit_resample(X.round(), y)[1].mean() == 0.5
    assert nominal.nn_k_.effective_metric_ == "precomputed"


def test_counting_as_scikit_learns_classifier_inherits_nothing():
    model = VerifiedKNNClassifier().fit(X, y)
    assert isinstance(model, neighbors.KNeighborsClassifier)
    assert not any(it.__module__.startswith("sklearn.neighbors") for it in type(model).__mro__)
    assert type(adapt(model)) is VerifiedAdapter


@pytest.mark.parametrize(
    ("kind", "arguments", "step"),
    [
        (
            VerifiedKNNTransformer,
            {"n_neighbors": 16},
            TSNE(metric="precomputed", perplexity=5, init="random", max_iter=250, random_state=0),
        ),
        (
            VerifiedKNNTransformer,
            {"n_neighbors": 12},
            Isomap(n_neighbors=12, metric="precomputed", eigen_solver="dense"),
        ),
        (
            VerifiedRadiusNeighborsTransformer,
            {"radius": 0.6},
            DBSCAN(0.6, metric="precomputed"),
        ),
        (
            VerifiedKNNTransformer,
            {"n_neighbors": 12},
            SpectralClustering(2, affinity="precomputed_nearest_neighbors", random_state=0),
        ),
        (
            VerifiedKNNTransformer,
            {"n_neighbors": 8},
            neighbors.LocalOutlierFactor(8, metric="precomputed"),
        ),
    ],
)
@pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")
def test_the_next_step_finds_what_it_does_after_scikit_learns(kind, arguments, step):
    method = "fit_predict" if hasattr(step, "fit_predict") else "fit_transform"
    with threadpool_limits(1):  # TSNE's threads wait on each other when the cores are busy
        ours, theirs = (
            getattr(make_pipeline(it(**arguments), clone(step)), method)(X)
            for it in (kind, THEIRS[kind])
        )
    assert len(np.unique(ours)) > 1
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
