"""Adversarial training, the baseline: add attacked copies of the rows under their own labels.

It carries no guarantee, and often makes nearest neighbours and trees less robust, since a copy
that lands among another class makes a small region there that is easy to reach.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from verified_knn._runtime.arguments import require_number, require_whole
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.attacks import (
    Attack,
    BlackBoxNet,
    Direct,
    KernelSubstitute,
    ProjectedGradient,
    RegionBased,
)
from verified_knn.robustness.defenses.base import Defense, fit_copy, training_set
from verified_knn.robustness.norms import Norm, check_norm


class AdversarialTraining(Defense):
    """Any classifier, trained on the rows and on adversarial examples made from them.

    Each round attacks the current model at every training row. An MLP then trains one more epoch
    on the rows and the fresh examples. Any other model is fitted again on the rows and all the
    examples so far; if it takes sample weights, the rounds share the weight of one.
    An MLP with L-BFGS or early stopping is treated as any other model, with one round by default.

    Args:
        estimator: The classifier to train. By default Euclidean 1-NN.
        attack: By default the region-based attack for Euclidean k-NN, trees and forests, projected
            gradient for logistic regression and MLPs, and the direct attack for the rest.
        budget: The largest move. A row that the attack leaves in place adds no example.
        norm: How a move is measured: "linf", "l2" or "l1".
        rounds: How often to attack and train. By default 200 for an MLP, 20 for logistic
            regression, and otherwise 1.
        random_state: Seeds the attack. The estimator has its own.

    Attributes:
        defended_model_: The fitted copy of `estimator`.
        n_examples_: The number of examples in its last training set.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        attack: Attack | None = None,
        budget: float = 0.1,
        norm: str = "linf",
        rounds: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.attack = attack
        self.budget = budget
        self.norm = norm
        self.rounds = rounds
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        budget, norm = require_number("budget", self.budget), check_norm(self.norm)
        table, labels = training_set(X, y, estimator=self.estimator)
        points = table.given
        model = fit_copy(self.estimator, points, labels)
        adapter = adapt(model)
        attack = default_attack(adapter) if self.attack is None else self.attack
        rounds = adapter.training_rounds if self.rounds is None else self.rounds
        random = check_random_state(self.random_state)

        all_points, all_labels = points, labels
        for done in range(1, require_whole("rounds", rounds, 1) + 1):
            examples, their_labels = examples_of(
                attack, model, points, labels, norm, budget, random
            )
            if adapter.learns_by_epochs:
                all_points, all_labels = points, labels
            all_points = np.concatenate([all_points, examples])
            all_labels = np.concatenate([all_labels, their_labels])
            if adapter.learns_by_epochs:
                model.partial_fit(all_points, all_labels)
            elif done > 1 and has_fit_parameter(model, "sample_weight"):
                # Examples against the last model alone give away their labels by the way they
                # moved, and the fits would swing to and fro. The average of all rounds settles.
                weights = np.where(np.arange(len(all_labels)) < len(labels), 1, 1 / done)
                model = fit_copy(self.estimator, all_points, all_labels, sample_weight=weights)
            else:
                model = fit_copy(self.estimator, all_points, all_labels)
        self.n_examples_ = len(all_labels) - len(labels)
        return self._finish_fit(model, X, labels)


class ATNN(Defense):
    """Euclidean 1-NN on the rows and one attacked copy of each (Wang, Jha and Chaudhuri, 2018).

    Args:
        step: The L2 length of the attack's move.
        attack: The attack that makes the copies. By default `Direct()`.
        random_state: Seeds the attack.

    Attributes:
        defended_model_: 1-NN on up to 2n rows.
    """

    def __init__(
        self, step: float = 0.2, *, attack: Attack | None = None, random_state: Any = 0
    ) -> None:
        self.step = step
        self.attack = attack
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = training_set(X, y)
        attacks = [Direct() if self.attack is None else self.attack]
        model = augmented_1nn(table.given, labels, attacks, self.step, self.random_state)
        return self._finish_fit(model, X, labels)


class ATNNAll(Defense):
    """`ATNN` with a copy of each row from each of several attacks.

    Args:
        step: The L2 length of each attack's move.
        attacks: By default the direct attack, the kernel substitute and a neural-net substitute
            trained on the rows.
        random_state: Seeds the attacks.

    Attributes:
        defended_model_: 1-NN on up to 4n rows, with the default attacks.
    """

    def __init__(
        self, step: float = 0.04, *, attacks: Sequence[Attack] | None = None, random_state: Any = 0
    ) -> None:
        self.step = step
        self.attacks = attacks
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = training_set(X, y)
        attacks = self.attacks
        if attacks is None:
            attacks = [Direct(), KernelSubstitute(), BlackBoxNet(table.given)]
        model = augmented_1nn(table.given, labels, attacks, self.step, self.random_state)
        return self._finish_fit(model, X, labels)


def augmented_1nn(
    X: NDArray[Any], y: NDArray[Any], attacks: Sequence[Attack], step: float, random_state: Any
) -> Any:
    """Return 1-NN fitted on the rows and on each attack's copies of them, moved by `step`."""
    step, random = require_number("step", step), check_random_state(random_state)
    plain = fit_copy(None, X, y)
    parts = [(X, y), *(examples_of(attack, plain, X, y, "l2", step, random) for attack in attacks)]
    points, labels = zip(*parts, strict=True)
    return fit_copy(None, np.concatenate(points), np.concatenate(labels))


def examples_of(
    attack: Attack,
    model: Any,
    X: NDArray[Any],
    y: NDArray[Any],
    norm: Norm,
    budget: float,
    random: np.random.RandomState,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Attack the rows of X. Return the examples that differ from their rows, and their labels."""
    if not isinstance(attack, Attack):
        raise ValueError(
            f"{attack!r} is not an attack. Pass one from verified_knn.robustness.attacks, "
            "such as Direct()."
        )
    seed = int(random.randint(2**31))
    result = attack.run(model, X, norm=norm, budget=budget, y=y, train=(X, y), seed=seed)
    moved = result.sizes > 0
    return result.examples[moved], y[moved]


def default_attack(adapter: Adapter) -> Attack:
    """Return the attack that Yang et al. use on this kind of model, with no time limit."""
    if adapter.network() is not None:
        return ProjectedGradient()
    if adapter.has_exact_attack:
        return RegionBased(time_limit=None)
    return RegionBased(adapter.published_regions) if adapter.published_regions else Direct()
