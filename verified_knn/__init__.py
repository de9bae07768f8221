"""Exact k-nearest neighbours, tested against a classifier proved correct in Coq."""

from typing import TYPE_CHECKING

from verified_knn._lazy import lazy_names

if TYPE_CHECKING:
    from verified_knn.engine import KNNIndex as KNNIndex
    from verified_knn.engine import RadiusGraph as RadiusGraph
    from verified_knn.estimators import Decisions as Decisions
    from verified_knn.estimators import TiedVoteError as TiedVoteError
    from verified_knn.estimators import TiedVoteWarning as TiedVoteWarning
    from verified_knn.estimators import VerifiedKNNClassifier as VerifiedKNNClassifier
    from verified_knn.estimators import VerifiedKNNRegressor as VerifiedKNNRegressor
    from verified_knn.estimators import VerifiedKNNTransformer as VerifiedKNNTransformer
    from verified_knn.estimators import VerifiedNearestNeighbors as VerifiedNearestNeighbors
    from verified_knn.estimators import (
        VerifiedRadiusNeighborsClassifier as VerifiedRadiusNeighborsClassifier,
    )
    from verified_knn.estimators import (
        VerifiedRadiusNeighborsRegressor as VerifiedRadiusNeighborsRegressor,
    )
    from verified_knn.estimators import (
        VerifiedRadiusNeighborsTransformer as VerifiedRadiusNeighborsTransformer,
    )
    from verified_knn.explanation import explain as explain
    from verified_knn.reference import LabelTable as LabelTable
    from verified_knn.reference import build_kdtree as build_kdtree
    from verified_knn.reference import chebyshev_dist as chebyshev_dist
    from verified_knn.reference import classify as classify
    from verified_knn.reference import hamming_dist as hamming_dist
    from verified_knn.reference import knn_search as knn_search
    from verified_knn.reference import knn_search_near_first as knn_search_near_first
    from verified_knn.reference import manhattan_dist as manhattan_dist
    from verified_knn.reference import plurality as plurality
    from verified_knn.reference import sq_euclidean_dist as sq_euclidean_dist
    from verified_knn.robustness.certifying import certify as certify

__version__ = "0.2.0"

# Names resolve on first use, so that the mirror and the checkers load neither numba nor
# scikit-learn, and the checkers load none of the code that they judge.
_HOMES = {
    "Decisions": "estimators",
    "KNNIndex": "engine",
    "LabelTable": "reference",
    "RadiusGraph": "engine",
    "TiedVoteError": "estimators",
    "TiedVoteWarning": "estimators",
    "VerifiedKNNClassifier": "estimators",
    "VerifiedKNNRegressor": "estimators",
    "VerifiedKNNTransformer": "estimators",
    "VerifiedNearestNeighbors": "estimators",
    "VerifiedRadiusNeighborsClassifier": "estimators",
    "VerifiedRadiusNeighborsRegressor": "estimators",
    "VerifiedRadiusNeighborsTransformer": "estimators",
    "build_kdtree": "reference",
    "certify": "robustness.certifying",
    "chebyshev_dist": "reference",
    "classify": "reference",
    "explain": "explanation",
    "hamming_dist": "reference",
    "knn_search": "reference",
    "knn_search_near_first": "reference",
    "manhattan_dist": "reference",
    "plurality": "reference",
    "sq_euclidean_dist": "reference",
}

__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
