"""The metrics: those that go by gaps, and those that go by dot products."""

from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.cosine import COSINE
from verified_knn.engine.metrics.gaps import CHEBYSHEV, EUCLIDEAN, HAMMING, MANHATTAN
from verified_knn.engine.metrics.inner_product import INNER_PRODUCT
from verified_knn.engine.metrics.jaccard import JACCARD

METRICS: dict[str, Metric] = {
    it.name: it for it in (EUCLIDEAN, MANHATTAN, CHEBYSHEV, HAMMING, COSINE, INNER_PRODUCT, JACCARD)
}
# By scikit-learn's other names too, and by Minkowski's p.
METRIC_OF_NAME = {name: it for it in METRICS.values() for name in (it.name, *it.aliases)}
METRIC_OF_P = {it.p: it for it in METRICS.values() if it.p is not None}
