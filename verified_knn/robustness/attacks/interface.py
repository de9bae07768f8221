"""The interface that every attack offers, and the two kinds of attack behind it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from attrs import Attribute
from numpy.typing import ArrayLike

from verified_knn.engine.internal import Bools, Floats, Ints, require_number, require_whole
from verified_knn.robustness.attacks.ledger import AttackResult, Ledger
from verified_knn.robustness.attacks.problem import AttackProblem, Pair
from verified_knn.robustness.line_search import bisect, scan
from verified_knn.robustness.norms import Norm

# From rows of the problem and a budget for each, to the points that the attack moves them to.
Move = Callable[[Ints, Floats], Floats]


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
            return self._smallest(problem).result(self.black_box)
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
        """What `run` gives at each budget, with any search or substitute made only once."""
        limits = np.asarray(budgets)
        if limits.ndim != 1:
            raise ValueError(f"budgets must be a list of numbers, but is {budgets!r}.")
        for budget in limits.tolist():
            require_number("A budget", budget)
        problem = AttackProblem(model, X, norm, y, train, bounds, seed)
        return list(self._within(problem, limits.astype(np.float64)))

    @abstractmethod
    def _smallest(self, problem: AttackProblem) -> Ledger: ...

    @abstractmethod
    def _within(self, problem: AttackProblem, budgets: Floats) -> Iterator[AttackResult]: ...


class StepAttack(Attack):
    """Spends a budget on a move, and returns that move whether or not it worked."""

    @abstractmethod
    def _plan(self, problem: AttackProblem) -> Move: ...

    def _smallest(self, problem: AttackProblem) -> Ledger:
        step, ledger = self._plan(problem), Ledger(problem)
        rows = ledger.unsolved()

        def probe(chosen: Ints, budgets: Floats) -> Bools:
            return ledger.try_points(rows[chosen], step(rows[chosen], budgets))

        bisect(probe, *scan(probe, len(rows), problem.spread, ratio=2**0.25), tolerance=1e-6)
        return ledger

    def _within(self, problem: AttackProblem, budgets: Floats) -> Iterator[AttackResult]:
        step, rows = self._plan(problem), np.arange(len(problem.X))
        for budget in budgets:
            ledger = Ledger(problem)
            examples = problem.admissible(rows, step(rows, np.full(len(rows), budget)), budget)
            ledger.try_points(rows, examples)
            yield ledger.result(self.black_box, otherwise=examples)


class SearchAttack(Attack):
    """Looks for the smallest move that works. A point stays put if that is over the budget."""

    @abstractmethod
    def _search(self, problem: AttackProblem, ledger: Ledger) -> None: ...

    def _smallest(self, problem: AttackProblem) -> Ledger:
        ledger = Ledger(problem)
        self._search(problem, ledger)
        return ledger

    def _within(self, problem: AttackProblem, budgets: Floats) -> Iterator[AttackResult]:
        ledger = self._smallest(problem)
        for budget in budgets:
            yield ledger.result(self.black_box, budget)


def stay(problem: AttackProblem) -> Move:
    """The step of an attack that sees only one class, and so has nowhere to go."""
    return lambda rows, budgets: problem.X[rows]


def positive(attack: Attack, parameter: "Attribute[Any]", value: Any) -> None:
    require_number(parameter.name, value, zero=False)


def count(least: int) -> Callable[[Attack, "Attribute[Any]", Any], None]:
    def check(attack: Attack, parameter: "Attribute[Any]", value: Any) -> None:
        require_whole(parameter.name, value, least)

    return check
