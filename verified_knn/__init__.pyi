from .engine import KNNIndex as KNNIndex
from .engine import RadiusGraph as RadiusGraph
from .estimators import Decisions as Decisions
from .estimators import TiedVoteError as TiedVoteError
from .estimators import TiedVoteWarning as TiedVoteWarning
from .estimators import VerifiedKNNClassifier as VerifiedKNNClassifier
from .estimators import VerifiedKNNRegressor as VerifiedKNNRegressor
from .estimators import VerifiedKNNTransformer as VerifiedKNNTransformer
from .estimators import VerifiedNearestNeighbors as VerifiedNearestNeighbors
from .estimators import VerifiedRadiusNeighborsClassifier as VerifiedRadiusNeighborsClassifier
from .estimators import VerifiedRadiusNeighborsRegressor as VerifiedRadiusNeighborsRegressor
from .estimators import VerifiedRadiusNeighborsTransformer as VerifiedRadiusNeighborsTransformer
from .reference import LabelTable as LabelTable
from .reference import build_kdtree as build_kdtree
from .reference import chebyshev_dist as chebyshev_dist
from .reference import classify as classify
from .reference import hamming_dist as hamming_dist
from .reference import knn_search as knn_search
from .reference import knn_search_near_first as knn_search_near_first
from .reference import manhattan_dist as manhattan_dist
from .reference import plurality as plurality
from .reference import sq_euclidean_dist as sq_euclidean_dist

__version__: str
from .explanation import explain as explain
from .robustness.certifying import certify as certify
