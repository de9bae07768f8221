"""scikit-learn estimators on the exact engine."""

from verified_knn.estimators.classifier import Decisions, VerifiedKNNClassifier
from verified_knn.estimators.regressor import VerifiedKNNRegressor
from verified_knn.estimators.ties import TiedVoteError, TiedVoteWarning

__all__ = [
    "Decisions",
    "TiedVoteError",
    "TiedVoteWarning",
    "VerifiedKNNClassifier",
    "VerifiedKNNRegressor",
]
