"""The interface that every attack offers, and the two kinds of attack behind it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from attrs import Attribute
from numpy.typing import ArrayLike

from verified_knn.engine.arguments import require_whole
from verified_knn.robustness.attacks.ledger import AttackResult, Ledger
from verified_knn.robustness.attacks.line_search import bisect, scan
from verified_knn.robustness.attacks.target import Pair, Rows, Target
from verified_knn.robustness.models import Flags
from verified_knn.robustness.norms import Floats, Norm

# From rows of the target and a budget for each, to the points that the attack moves them to.
Step = Callable[[Rows, Floats], Floats]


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
            target = Target(model, X, norm, y, train, bounds, seed)
            return self._smallest(target).result(self.black_box)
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
            if not (isinstance(budget, Real) and 0 <= float(budget) < np.inf):
                raise ValueError(f"A budget must be a finite number, 0 or more, not {budget!r}.")
        target = Target(model, X, norm, y, train, bounds, seed)
        return list(self._within(target, limits.astype(np.float64)))

    @abstractmethod
    def _smallest(self, target: Target) -> Ledger: ...

    @abstractmethod
    def _within(self, target: Target, budgets: Floats) -> Iterator[AttackResult]: ...


class StepAttack(Attack):
    """Spends a budget on a move, and returns that move whether or not it worked."""

    @abstractmethod
    def _plan(self, target: Target) -> Step: ...

    def _smallest(self, target: Target) -> Ledger:
        step, ledger = self._plan(target), Ledger(target)
        rows = ledger.unsolved()

        def probe(chosen: Rows, budgets: Floats) -> Flags:
            return ledger.try_points(rows[chosen], step(rows[chosen], budgets))

        bisect(probe, *scan(probe, len(rows), target.spread, ratio=2**0.25), tolerance=1e-6)
        return ledger

    def _within(self, target: Target, budgets: Floats) -> Iterator[AttackResult]:
        step, rows = self._plan(target), np.arange(len(target.X))
        for budget in budgets:
            ledger = Ledger(target)
            examples = target.admissible(rows, step(rows, np.full(len(rows), budget)), budget)
            ledger.try_points(rows, examples)
            yield ledger.result(self.black_box, otherwise=examples)


class SearchAttack(Attack):
    """Looks for the smallest move that works. A point stays put if that is over the budget."""

    @abstractmethod
    def _search(self, target: Target, ledger: Ledger) -> None: ...

    def _smallest(self, target: Target) -> Ledger:
        ledger = Ledger(target)
        self._search(target, ledger)
        return ledger

    def _within(self, target: Target, budgets: Floats) -> Iterator[AttackResult]:
        ledger = self._smallest(target)
        for budget in budgets:
            yield ledger.result(self.black_box, budget)


def stay(target: Target) -> Step:
    """The step of an attack that sees only one class, and so has nowhere to go."""
    return lambda rows, budgets: target.X[rows]


def positive(attack: Attack, parameter: "Attribute[Any]", value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise ValueError(f"{parameter.name} must be a finite number above 0, not {value!r}.")


def count(least: int) -> Callable[[Attack, "Attribute[Any]", Any], None]:
    def check(attack: Attack, parameter: "Attribute[Any]", value: Any) -> None:
        require_whole(parameter.name, value, least)

    return check
