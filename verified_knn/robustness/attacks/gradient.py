"""White-box attacks that follow a gradient."""

from attrs import field, frozen
from attrs.validators import optional

from verified_knn.robustness.attacks.ascent import ascent
from verified_knn.robustness.attacks.interface import Move, StepAttack, count, positive, stay
from verified_knn.robustness.attacks.problem import AttackProblem
from verified_knn.robustness.attacks.slopes import Kernel, network_slope


@frozen
class KernelSubstitute(StepAttack):
    """Follow the gradient of a Gaussian kernel classifier built on the training set.

    The defaults are those of Wang, Jha and Chaudhuri (2018): one step of the whole budget.
    Yang et al. (2020) take `steps=20, step_size=0.1`. `bandwidth` is a squared distance.
    """

    bandwidth: float = field(default=0.1, validator=positive)
    steps: int = field(default=1, validator=count(1))
    step_size: float | None = field(default=None, validator=optional(positive))

    def _plan(self, problem: AttackProblem) -> Move:
        kernel = Kernel(*problem.training_set(), self.bandwidth)
        return ascent(problem, kernel.slope, self.steps, self.step_size)


@frozen
class ProjectedGradient(StepAttack):
    """Projected ascent on the cross-entropy of a LogisticRegression or an MLPClassifier.

    `step_size` defaults to 2.5 × budget / steps, and at most the budget.
    """

    steps: int = field(default=10, validator=count(1))
    step_size: float | None = field(default=None, validator=optional(positive))

    def _plan(self, problem: AttackProblem) -> Move:
        if len(problem.adapter.model.classes_) == 1:
            return stay(problem)
        return ascent(problem, network_slope(problem.adapter), self.steps, self.step_size)
