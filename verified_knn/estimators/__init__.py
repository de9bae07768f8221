"""scikit-learn estimators on the exact engine."""

from verified_knn.estimators.classifier import Decisions, VerifiedKNNClassifier
from verified_knn.estimators.radius_classifier import VerifiedRadiusNeighborsClassifier
from verified_knn.estimators.regressor import VerifiedKNNRegressor, VerifiedRadiusNeighborsRegressor
from verified_knn.estimators.ties import TiedVoteError, TiedVoteWarning
from verified_knn.estimators.unsupervised import (
    VerifiedKNNTransformer,
    VerifiedNearestNeighbors,
    VerifiedRadiusNeighborsTransformer,
)

__all__ = [
    "Decisions",
    "TiedVoteError",
    "TiedVoteWarning",
    "VerifiedKNNClassifier",
    "VerifiedKNNRegressor",
    "VerifiedKNNTransformer",
    "VerifiedNearestNeighbors",
    "VerifiedRadiusNeighborsClassifier",
    "VerifiedRadiusNeighborsRegressor",
    "VerifiedRadiusNeighborsTransformer",
]
