"""-q·x, so that the row with the greatest inner product is the nearest.

It is its own score. It may be negative, and a row need not be the nearest to itself.
"""

from collections.abc import Sequence
from operator import mul

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.cosine import COSINE


class InnerProduct(Metric):
    def score(self, point: Sequence[int], query: Sequence[int]) -> int:
        dot: int = sum(map(mul, point, query))
        return -dot

    def may_differ(self, distances: Floats) -> Bools:
        return np.ones(distances.shape, bool)  # a tiny negative distance is rounded up to 0


INNER_PRODUCT = InnerProduct(
    name="inner_product", layout="product", degree=2, is_signed=True, overlap=COSINE.overlap
)
