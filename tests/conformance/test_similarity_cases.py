"""The kit under the inner product and Jaccard distance."""

import numpy as np
import pytest
from hypothesis import given

from tests.support import implementations as impl
from verified_knn import conformance
from verified_knn.cli.commands import own_adapters
from verified_knn.conformance import peers, run
from verified_knn.conformance.strategies import cases

METRICS = ["inner_product", "jaccard"]


def ranking_by(distances):
    def knn(X, y, Q, K, metric):
        with np.errstate(all="ignore"):
            return {"neighbors": [np.argsort(distances(X, q), kind="stable")[:K] for q in Q]}

    return knn


def jaccard(A, b, between_empty=0):
    either = (A | b).sum(axis=1)
    return np.where(either, (A ^ b).sum(axis=1) / either, between_empty)


MISTAKES = {
    "least product first": ("inner_product", "small", lambda X, q: X @ q),
    "sign lost": ("inner_product", "small", lambda X, q: -abs(X @ q)),
    "negative distances clipped": ("inner_product", "small", lambda X, q: (-X @ q).clip(0)),
    "rounded sums": ("inner_product", "hard", lambda X, q: -X @ q),
    "empty sets apart": ("jaccard", "small", lambda X, q: jaccard(X != 0, q != 0, 2)),
    "positive values only": ("jaccard", "small", lambda X, q: jaccard(X > 0, q > 0)),
    "no division": ("jaccard", "small", lambda X, q: ((X != 0) ^ (q != 0)).sum(axis=1)),
    "singles": ("jaccard", "hard", lambda X, q: jaccard(np.float32(X) != 0, np.float32(q) != 0)),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_caught(name):
    metric, tier, distances = MISTAKES[name]
    report = run(ranking_by(distances), tiers=[tier], metrics=[metric], cases=25)
    assert report.broken == ["neighbors"]


@given(case=cases(metrics=METRICS, dtypes=["float64", "float16", "int64", "uint8"]))
def test_every_valid_answer_is_accepted(case):
    conformance.check(impl.classifier(impl.any_tied_rows), case)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("knn", [own_adapters.reference, own_adapters.engine])
def test_our_own_code_conforms(knn, metric):
    assert run(knn, metrics=[metric], cases=5).conforms


def test_scikit_learn_is_right_under_jaccard():
    assert run(peers.sklearn_brute, required=["neighbors"], metrics=["jaccard"], cases=10).conforms


def test_faiss_is_right_on_small_products_and_rounds_hard_ones():
    pytest.importorskip("faiss")
    options = {"required": ["neighbors"], "metrics": ["inner_product"], "dtype": "float32"}
    assert run(peers.faiss_flat, tiers=["small"], cases=15, **options).conforms
    assert run(peers.faiss_flat, tiers=["hard"], cases=15, **options).broken == ["neighbors"]


@pytest.mark.parametrize("metric", METRICS)
def test_no_rounding_can_be_allowed(metric):
    with pytest.raises(ValueError, match=f"cannot be allowed under {metric}"):
        run(impl.right, metrics=[metric], allow_rounding="float64")
