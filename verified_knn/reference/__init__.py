"""The Coq definitions in pure Python: the same names, argument order, results and result order.

They are written by hand, and tested against the Coq. A definition is in the module that is named
after its Coq file, and this one gathers those of the search and the classifier. Coq's lists are
tuples here, and its options are a value or `None`.

A point is a sequence of naturals. `K` counts neighbours, and `k` counts dimensions.
"""

from verified_knn.reference.classify import classify
from verified_knn.reference.distance import (
    chebyshev_dist,
    hamming_dist,
    manhattan_dist,
    sq_euclidean_dist,
)
from verified_knn.reference.kd_tree import Node, build_kdtree
from verified_knn.reference.label_table import LabelTable, lookup_labels
from verified_knn.reference.plurality import plurality
from verified_knn.reference.search import knn_search, knn_search_near_first, knn_search_with

__all__ = [
    "LabelTable",
    "Node",
    "build_kdtree",
    "chebyshev_dist",
    "classify",
    "hamming_dist",
    "knn_search",
    "knn_search_near_first",
    "knn_search_with",
    "lookup_labels",
    "manhattan_dist",
    "plurality",
    "sq_euclidean_dist",
]
