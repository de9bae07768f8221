"""The interface that every attack offers, and the attacks that spend a budget on one step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from attrs import Attribute
from numpy.typing import ArrayLike

from verified_knn._runtime.arguments import require_number, require_whole
from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.attacks.ledger import AttackResult, Ledger
from verified_knn.robustness.attacks.problem import AttackProblem, Pair
from verified_knn.robustness.line_search import bisect, scan
from verified_knn.robustness.norms import Norm

# Takes row numbers of the problem and a budget for each. Returns where the attack moves those rows.
Step = Callable[[Ints, Floats], Floats]


class Attack(ABC):
    """A way to look for inputs near X on which a fitted classifier answers otherwise."""

    black_box: ClassVar[bool] = False

    def run(
        self,
        model: Any,
        X: ArrayLike,
        *,
        norm: Norm = "l2",
        budget: float | None = None,
        y: ArrayLike | None = None,
        train: Pair | None = None,
        bounds: Pair | None = None,
        seed: int = 0,
    ) -> AttackResult:
        """Attack each row of X (m, d).

        Args:
            model: A fitted classifier.
            X: The points to attack.
            norm: How a move is measured: "l2", "linf" or "l1".
            budget: The largest move allowed. With None, look for the smallest move that works.
            y: The labels that a step attack moves away from; by default the model's own answers.
            train: The model's training set, as (X, y). A nearest-neighbour model knows its own.
            bounds: (low, high) for the features of an example, each a scalar, (d,) or (m, d).
            seed: The same seed and arguments give the same result.
        """
        if budget is None:
            problem = AttackProblem(model, X, norm, y, train, bounds, seed)
            self._search(problem, ledger := Ledger(problem))
            return ledger.result(self.black_box)
        return self.sweep(
            model, X, [budget], norm=norm, y=y, train=train, bounds=bounds, seed=seed
        )[0]

    def sweep(
        self,
        model: Any,
        X: ArrayLike,
        budgets: ArrayLike,
        *,
        norm: Norm = "l2",
        y: ArrayLike | None = None,
        train: Pair | None = None,
        bounds: Pair | None = None,
        seed: int = 0,
    ) -> list[AttackResult]:
        """Return the result of `run` at each of `budgets`.

        `model`, `X`, `norm`, `y`, `train`, `bounds` and `seed` are as for `run`. A search or a
        substitute is made once for all budgets.
        """
        limits = np.asarray(budgets)
        if limits.ndim != 1:
            raise ValueError(f"budgets must be a list of numbers, but is {budgets!r}.")
        for budget in limits.tolist():
            require_number("A budget", budget)
        problem = AttackProblem(model, X, norm, y, train, bounds, seed)
        return list(self._attack_at_budgets(problem, limits.astype(np.float64)))

    @abstractmethod
    def _search(self, problem: AttackProblem, ledger: Ledger) -> None:
        """Offer candidate examples to `ledger`, which keeps the smallest that work."""

    def _attack_at_budgets(self, problem: AttackProblem, budgets: Floats) -> Iterator[AttackResult]:
        """Yield the result at each budget. A point stays put if its example is over the budget."""
        self._search(problem, ledger := Ledger(problem))
        for budget in budgets:
            yield ledger.result(self.black_box, budget)


class StepAttack(Attack):
    """An attack that spends a budget on one move, and returns it even if the answer stays."""

    @abstractmethod
    def _make_step(self, problem: AttackProblem) -> Step:
        """Do the work that all budgets share, and return the function that moves points."""

    def _search(self, problem: AttackProblem, ledger: Ledger) -> None:
        step, rows = self._make_step(problem), ledger.unsolved()

        def probe(chosen: Ints, budgets: Floats) -> Bools:
            return ledger.try_points(rows[chosen], step(rows[chosen], budgets))

        bisect(probe, *scan(probe, len(rows), problem.spread, ratio=2**0.25), tolerance=1e-6)

    def _attack_at_budgets(self, problem: AttackProblem, budgets: Floats) -> Iterator[AttackResult]:
        step, rows = self._make_step(problem), np.arange(len(problem.X))
        for budget in budgets:
            ledger = Ledger(problem)
            examples = problem.admissible(rows, step(rows, np.full(len(rows), budget)), budget)
            ledger.try_points(rows, examples)
            yield ledger.result(self.black_box, otherwise=examples)


def no_step(problem: AttackProblem) -> Step:
    """Return a step that leaves every point in place, for when there is only one class."""
    return lambda rows, budgets: problem.X[rows]


def positive_number(attack: Attack, parameter: "Attribute[Any]", value: Any) -> None:
    """Validate an attrs field that must be a finite number above 0."""
    require_number(parameter.name, value, zero=False)


def whole_number(least: int) -> Callable[[Attack, "Attribute[Any]", Any], None]:
    """Return an attrs validator for a whole number of at least `least`."""

    def check(attack: Attack, parameter: "Attribute[Any]", value: Any) -> None:
        require_whole(parameter.name, value, least)

    return check
