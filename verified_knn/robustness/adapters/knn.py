"""What our k-NN classifier and scikit-learn's have in common."""

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.adapters.base import Adapter, NeighborRule
from verified_knn.robustness.norms import norm_of

KNN_REGIONS = 50


class KNNAdapter(Adapter):
    has_radius = predicts_top_vote = True

    @property
    def has_exact_attack(self) -> bool:
        return bool(self.published_regions and self.model.n_neighbors == 1)

    @property
    def published_regions(self) -> int:
        is_plain = self.model.effective_metric_ == "euclidean" and self.model.weights == "uniform"
        return KNN_REGIONS if is_plain else 0

    def neighbor_rule(self) -> NeighborRule:
        """That of a model with exact arithmetic."""
        model = self.model
        norm = norm_of(model.effective_metric_)
        has_weights = getattr(model, "effective_metric_params_", {}).get("w") is not None
        if has_weights or norm is None:
            extra = " and metric_params" if has_weights else ""
            raise ValueError(
                f"This {self.name} has metric={model.metric!r}, p={model.p!r}{extra}. A radius "
                "needs the plain Euclidean, Manhattan or Chebyshev metric."
            )
        if callable(model.weights):
            raise ValueError(
                f"This {self.name} has a function for weights, of which nothing can be proved. "
                "Use weights='uniform' or 'distance'."
            )
        K = int(model.n_neighbors)
        weighted = model.weights == "distance" and K > 1
        return NeighborRule(*self.training_set(), K, norm, weighted, ties_by_row=True)

    def training_set(self) -> tuple[Floats, Ints]:
        raise NotImplementedError
