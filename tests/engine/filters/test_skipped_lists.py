"""Skipping the lists of common columns changes no answer of the general path, which skips none."""

import numpy as np
import pytest
from scipy import sparse

from tests.support.paths import on_both_paths
from verified_knn import VerifiedKNNClassifier
from verified_knn.engine.metrics import METRICS


@pytest.mark.parametrize("values", ["weighted", "signed", "whole"])
@pytest.mark.parametrize("metric", [name for name, it in METRICS.items() if it.overlap])
def test_texts_with_common_words(metric, values, random):
    words = random.zipf(1.25, (200, 12))[random.integers(200, size=1500)] % 3000
    words[:, :3] = random.zipf(1.25, (1500, 3)) % 3000
    weights = np.log(words + 1.0) * random.uniform(0.5, 1, words.shape)
    if values == "signed":
        weights *= random.choice([-1, 1], words.shape, p=[0.01, 0.99])
    weights = np.ceil(weights / 4) if values == "whole" else weights
    X = sparse.csr_array((weights.ravel(), (np.indices(words.shape)[0].ravel(), words.ravel())))
    model = VerifiedKNNClassifier(3, metric=metric).fit(X[40:], random.integers(3, size=1460))
    index, Q = model.forget(range(0, 1460, 11)).index_, X[:40]
    distances, _ = on_both_paths(lambda: index.query(Q, 3))
    on_both_paths(lambda: model.decide(Q).determined)
    on_both_paths(lambda: index.radius_graph(Q, distances[:, -1]))
    on_both_paths(lambda: index.count_within(Q, distances[:, -1], inclusive=False))
