"""The models that have a gradient: scikit-learn's logistic regression and neural net."""

from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from verified_knn.robustness.adapters.base import Adapter, Network

LINEAR_ROUNDS = 20
NETWORK_ROUNDS = 200


class LogisticAdapter(Adapter):
    kind = LogisticRegression

    def network(self) -> Network:
        return Network([self.model.coef_.T], [self.model.intercept_], "identity")

    @property
    def training_rounds(self) -> int:
        return LINEAR_ROUNDS


class MLPAdapter(Adapter):
    kind = MLPClassifier

    def network(self) -> Network:
        return Network(self.model.coefs_, self.model.intercepts_, self.model.activation)

    @property
    def training_rounds(self) -> int:
        return NETWORK_ROUNDS if self.learns_by_epochs else 1

    @property
    def learns_by_epochs(self) -> bool:
        """scikit-learn offers `partial_fit` for neither the L-BFGS solver nor early stopping."""
        return bool(self.model.solver != "lbfgs" and not self.model.early_stopping)
