"""The estimators that need no targets: the plain search, and the two transformers."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neighbors import NearestNeighbors

from verified_knn._runtime.arguments import require_choice, require_whole
from verified_knn.estimators.base import NeighborsEstimator
from verified_knn.estimators.metric import MetricArgument
from verified_knn.estimators.queries import MODES, NearestQueries, RadiusQueries, count_as


class UnsupervisedEstimator(NeighborsEstimator):
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Index a copy of the training rows X (n, d). `y` is ignored."""
        self._fit_index(X)
        return self


class VerifiedNearestNeighbors(UnsupervisedEstimator, NearestQueries, RadiusQueries):
    """`NearestNeighbors` with exact neighbours.

    `algorithm`, `leaf_size`, `p`, `metric`, `metric_params`, `n_jobs` and `decimals` are as for
    `VerifiedKNNClassifier`.

    Args:
        n_neighbors: The default K of `kneighbors`.
        radius: The default radius of `radius_neighbors`.

    Examples:
        >>> search = VerifiedNearestNeighbors(n_neighbors=2).fit([[0], [1], [5]])
        >>> search.kneighbors([[4]], return_distance=False).tolist()
        [[2, 1]]
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: MetricArgument = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.n_neighbors = n_neighbors
        self.radius = radius


count_as(VerifiedNearestNeighbors, NearestNeighbors)


class GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, UnsupervisedEstimator):
    """The transformers' base. Its graph has a column for each id, so `partial_fit` widens it."""

    mode: str

    def _check_arguments(self) -> None:
        require_choice("mode", self.mode, MODES)
        super()._check_arguments()

    @property
    def _n_features_out(self) -> int:
        return int(self.index_.searcher.ids.next_id)


class VerifiedKNNTransformer(GraphTransformer, NearestQueries):
    """`KNeighborsTransformer` with exact neighbours, for a next step that takes their graph.

    `algorithm`, `leaf_size`, `p`, `metric`, `metric_params`, `n_jobs` and `decimals` are as for
    `VerifiedKNNClassifier`.

    Args:
        mode: "distance" stores the reported distances, and "connectivity" stores 1s.
        n_neighbors: The rows to store for each query. Under "distance" there is one more, since a
            training row finds itself.

    Examples:
        >>> VerifiedKNNTransformer(n_neighbors=1).fit([[0], [1], [5]]).transform([[4]]).toarray()
        array([[0., 3., 1.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: MetricArgument = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.mode = mode
        self.n_neighbors = n_neighbors

    def transform(self, X: ArrayLike) -> Any:
        """Return a sparse graph (m, n) of the queries X (m, d), stored nearest first."""
        K = require_whole("n_neighbors", self.n_neighbors, 1)
        return self.kneighbors_graph(X, K + (self.mode == "distance"), self.mode)


class VerifiedRadiusNeighborsTransformer(GraphTransformer, RadiusQueries):
    """`RadiusNeighborsTransformer` with exact neighbours, for a next step that takes their graph.

    `algorithm`, `leaf_size`, `p`, `metric`, `metric_params`, `n_jobs` and `decimals` are as for
    `VerifiedKNNClassifier`.

    Args:
        mode: "distance" stores the reported distances, and "connectivity" stores 1s.
        radius: Every row within it is stored, and a row at exactly this distance is within it.

    Examples:
        >>> model = VerifiedRadiusNeighborsTransformer(radius=3).fit([[0], [1], [5]])
        >>> model.transform([[4]]).toarray()
        array([[0., 3., 1.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: MetricArgument = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.mode = mode
        self.radius = radius

    def transform(self, X: ArrayLike) -> Any:
        """Return a sparse graph (m, n) of the queries X (m, d), stored nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
