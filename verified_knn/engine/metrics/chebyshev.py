"""The size of the widest gap: Manhattan's terms, under another fold."""

import math

from attrs import evolve

from verified_knn.engine.metrics import manhattan
from verified_knn.engine.metrics.folds import MAXIMUM

METRIC = evolve(
    manhattan.METRIC,
    name="chebyshev",
    aliases=("infinity",),
    p=math.inf,
    fold=MAXIMUM,
    overlap=None,
    extra_tree_columns=3,  # its balls are boxes, as the tree's cells are
)
