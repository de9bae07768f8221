"""Black-box attacks that have the model label fresh points, then attack a substitute model."""

from typing import Any

import numpy as np
from attrs import field, frozen
from attrs.validators import deep_iterable, in_
from numpy.typing import ArrayLike
from sklearn.neural_network import MLPClassifier

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import TIED
from verified_knn.robustness.attacks.gradient import (
    ACTIVATIONS,
    Gradient,
    KernelClassifier,
    ascent,
    network_gradient,
)
from verified_knn.robustness.attacks.interface import (
    Step,
    StepAttack,
    no_step,
    positive_number,
    whole_number,
)
from verified_knn.robustness.attacks.problem import AttackProblem, unit

BATCH_SIZE = 128


def _layers(sizes: ArrayLike) -> tuple[int, ...]:
    """Return the sizes of the hidden layers. As in scikit-learn, a bare number is one layer."""
    return tuple(np.ravel(sizes).tolist())


@frozen(eq=False)
class BlackBoxKernel(StepAttack):
    """One gradient step on a Gaussian kernel classifier fitted to the model's answers on `pool`.

    Attributes:
        pool: (n, d) Unlabelled points like the model's data, which cost n queries.
        bandwidth: The kernel's width, as a squared distance.
    """

    black_box = True

    pool: ArrayLike = field(repr=False)
    bandwidth: float = field(default=0.1, validator=positive_number)

    def _make_step(self, problem: AttackProblem) -> Step:
        points, codes = _labelled(problem, problem.points(self.pool, "pool"))
        if len(np.unique(codes)) < 2:
            return no_step(problem)
        kernel = KernelClassifier(points, codes, self.bandwidth)
        return _transfer(problem, kernel.gradient, kernel.predict(problem.X))


@frozen(eq=False)
class BlackBoxNet(StepAttack):
    """One gradient step on a neural net fitted to the model's answers on `pool`.

    The defaults are Wang, Jha and Chaudhuri's for halfmoon. The net costs n × 2^rounds queries.

    Attributes:
        pool: (n, d) Unlabelled points like the model's data.
        hidden: The sizes of the net's hidden layers.
        activation: "identity", "logistic", "relu" or "tanh".
        epochs: How long the net trains at first, and again after each round.
        learning_rate: The net's initial learning rate.
        rounds: How often the net's data is doubled, by moving each point along the net's gradient
            and having the model label it.
        augment_step: The L2 length of that move.
    """

    black_box = True

    pool: ArrayLike = field(repr=False)
    hidden: tuple[int, ...] = field(
        default=(20, 10), converter=_layers, validator=deep_iterable(whole_number(1))
    )
    activation: str = field(default="logistic", validator=in_(tuple(ACTIVATIONS)))
    epochs: int = field(default=100, validator=whole_number(1))
    learning_rate: float = field(default=0.002, validator=positive_number)
    rounds: int = field(default=2, validator=whole_number(0))
    augment_step: float = field(default=2.0, validator=positive_number)

    def _make_step(self, problem: AttackProblem) -> Step:
        points, codes = _labelled(problem, problem.points(self.pool, "pool"))
        if len(np.unique(codes)) < 2:
            return no_step(problem)
        net = MLPClassifier(
            self.hidden,
            activation=self.activation,
            learning_rate_init=self.learning_rate,
            batch_size=min(BATCH_SIZE, len(points)),
            # A stream, since an integer seed would shuffle every epoch alike.
            random_state=np.random.RandomState(problem.random.integers(2**32)),
        )
        classes = np.arange(len(problem.adapter.model.classes_))
        self._train(net, points, codes, classes)
        for _ in range(self.rounds):
            moves = self.augment_step * unit(network_gradient(adapt(net))(points, codes), "l2")
            moved = np.clip(points + moves, problem.low.min(axis=0), problem.high.max(axis=0))
            new_points, new_codes = _labelled(problem, moved)
            points, codes = np.vstack([points, new_points]), np.concatenate([codes, new_codes])
            self._train(net, points, codes, classes)
        return _transfer(problem, network_gradient(adapt(net)), net.predict(problem.X))

    def _train(self, net: Any, points: Floats, codes: Ints, classes: Ints) -> None:
        for _ in range(self.epochs):
            net.partial_fit(points, codes, classes=classes)


def _labelled(problem: AttackProblem, points: Floats) -> tuple[Floats, Ints]:
    """Ask the model about `points`. Return those whose vote is not tied, and their codes."""
    codes = problem.label_for_substitute(points)
    return points[codes != TIED], codes[codes != TIED]


def _transfer(problem: AttackProblem, gradient: Gradient, predicted: Ints) -> Step:
    """Return a step along a substitute's gradient.

    `predicted` holds the substitute's answers at X. A point that it already misclassifies stays
    put.
    """
    step = ascent(problem, gradient)
    agrees = predicted == problem.source
    return lambda rows, budgets: np.where(agrees[rows, None], step(rows, budgets), problem.X[rows])
