"""The defense score of Yang et al. (2020), which is never reported without the accuracies."""

import math
from typing import Any

from attrs import frozen
from numpy.typing import ArrayLike

from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.attacks import Attack
from verified_knn.robustness.defenses.training import default_attack
from verified_knn.robustness.measures import correctly_classified, empirical_robustness
from verified_knn.robustness.norms import check_norm


@frozen
class DefenseScore:
    """What `defense_score` returns.

    `defended_robustness` and `undefended_robustness` are each model's `empirical_robustness`, and
    `defended_accuracy` and `undefended_accuracy` the share of the rows that it gets right.

    A model can raise its score by getting its fragile rows wrong, and a constant one scores
    infinity. So a score means something only beside the accuracies.
    """

    defended_robustness: float
    undefended_robustness: float
    defended_accuracy: float
    undefended_accuracy: float

    @property
    def score(self) -> float:
        """How many times larger the attack's mean example has become; NaN for 0/0 and ∞/∞."""
        if self.undefended_robustness == 0:
            return math.inf if self.defended_robustness else math.nan
        return self.defended_robustness / self.undefended_robustness

    def __str__(self) -> str:
        return (
            f"defense score {self.score:.2f}, with accuracy {self.defended_accuracy:.1%} "
            f"against {self.undefended_accuracy:.1%} undefended"
        )


def defense_score(
    defended: Any,
    undefended: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    attack: Attack | None = None,
    norm: str = "linf",
    train: tuple[ArrayLike, ArrayLike] | None = None,
    seed: int = 0,
) -> DefenseScore:
    """Attack two fitted models on held-out rows, and compare the sizes of the examples.

    Args:
        defended: The model that was trained with a defense.
        undefended: The model to compare it with.
        X: The held-out rows, shape (m, d).
        y: Their true labels.
        attack: By default the one that `AdversarialTraining` would choose for each model.
        norm: How a move is measured: "linf", "l2" or "l1".
        train: The training set as (X, y). A forest needs it, and so does any model but k-NN on
            which the attack fails at some row.
        seed: Seeds the attack.
    """

    def robustness(model: Any) -> float:
        chosen = attack or default_attack(adapt(model).plain)
        return empirical_robustness(
            model, X, y, chosen, norm=check_norm(norm), train=train, seed=seed
        )

    return DefenseScore(
        defended_robustness=robustness(defended),
        undefended_robustness=robustness(undefended),
        defended_accuracy=float(correctly_classified(defended, X, y).mean()),
        undefended_accuracy=float(correctly_classified(undefended, X, y).mean()),
    )
