"""Summaries of how robust a classifier is over a set of points."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.internal import require_unmasked
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.attacks import Attack
from verified_knn.robustness.attacks.problem import (
    AttackProblem,
    Pair,
    class_codes,
    classifier_inputs,
    nearest_enemies,
)
from verified_knn.robustness.norms import Norm, metric_of, size
from verified_knn.robustness.radius import Radii


class Bracket(NamedTuple):
    """A `lower` and an `upper` bound on a number, or on each number of an array."""

    lower: Any
    upper: Any


def robustness(radii: Radii | Bracket, r: ArrayLike) -> Bracket:
    """Bound the share of points whose radius is at least r.

    The lower end counts the points whose lower bound reaches r, the upper those with no example
    below r.

    Args:
        radii: What `robustness_radius` returns, or a `Bracket` of two arrays.
        r: A size, or an array of them.

    Examples:
        >>> robustness(Bracket(lower=[0.1, 0.2, 0.5, 0.7], upper=[0.1, 0.6, 0.5, 0.7]), 0.5)
        Bracket(lower=0.5, upper=0.75)
    """
    return astuteness(radii, np.ones(np.shape(radii.lower), dtype=bool), r)


def astuteness(radii: Radii | Bracket, correct: ArrayLike, r: ArrayLike) -> Bracket:
    """Bound the share of points that are classified correctly and have a radius of at least r.

    Args:
        radii: What `robustness_radius` returns, or a `Bracket` of two arrays.
        correct: (m,) What `correctly_classified` returns.
        r: A size, or an array of them.
    """
    lower, upper = np.asarray(radii.lower, np.float64), np.asarray(radii.upper, np.float64)
    require_unmasked(correct, "`correct`")
    correct, r = np.asarray(correct), np.asarray(r, np.float64)
    if lower.ndim != 1 or not len(lower) or lower.shape != upper.shape:
        raise ValueError(
            "The radii need a lower and an upper bound for each of one or more points, "
            f"but their shapes are {lower.shape} and {upper.shape}."
        )
    if not (lower <= upper).all():
        row = np.argmin(lower <= upper)
        raise ValueError(f"Radius {row} lies in [{lower[row]}, {upper[row]}], which is no bracket.")
    if correct.dtype != bool or correct.shape != lower.shape:
        raise ValueError(
            f"`correct` must hold True or False for each of the {len(lower)} radii, but it has "
            f"shape {correct.shape} and dtype {correct.dtype}. See `correctly_classified`."
        )
    if not (r >= 0).all():
        raise ValueError(f"r must be at least 0, not {r.min()}.")

    def share(bounds: Floats) -> Any:
        reaching = correct.sum() - np.searchsorted(np.sort(bounds[correct]), r)
        return reaching / len(bounds) if r.ndim else float(reaching / len(bounds))

    return Bracket(share(lower), share(upper))


def correctly_classified(model: Any, X: ArrayLike, y: ArrayLike) -> Bools:
    """Return whether the fitted `model` answers each row of `X` with its label in `y`.

    A tied vote is not a correct answer.
    """
    adapter = adapt(model)
    points = classifier_inputs(adapter, X)
    return np.asarray(adapter.answers(points) == class_codes(adapter, y, len(points), "y"))


def empirical_robustness(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    attack: Attack,
    *,
    norm: Norm = "l2",
    train: Pair | None = None,
    bounds: Pair | None = None,
    seed: int = 0,
) -> float:
    """Return the mean size of an attack's examples over the correctly classified rows.

    It bounds the mean radius of those rows from above. As in Yang et al. (2020), a failed attack
    is charged the distance to the nearest training row that the model answers otherwise, or
    infinity if there is none. `norm`, `train`, `bounds` and `seed` are as for `Attack.run`.

    Args:
        model: A fitted classifier.
        X: The rows, shape (m, d).
        y: Their true labels.
        attack: The attack, which runs without a budget.
    """
    correct = correctly_classified(model, X, y)
    if not correct.any():
        raise ValueError("The model classifies no row of X correctly, so there is none to attack.")
    problem = AttackProblem(model, X, norm, None, train, bounds, seed)
    points, low, high = problem.X[correct], problem.low[correct], problem.high[correct]
    result = attack.run(model, points, norm=norm, train=train, bounds=(low, high), seed=seed)
    failed = np.flatnonzero(correct)[~result.worked]
    return float(
        np.concatenate(
            [result.sizes[result.worked], _distances_to_other_answers(problem, failed)]
        ).mean()
    )


def _distances_to_other_answers(problem: AttackProblem, failed: Ints) -> Floats:
    """Return each failed row's distance to the nearest training row that is answered otherwise."""
    charges = np.full(len(failed), np.inf)
    if not len(failed):
        return charges
    points, _ = problem.training_set("The attack failed on some rows. Charging them")
    X, original = problem.X[failed], problem.original[failed]
    predicted = problem.adapter.answers(points)
    metric = metric_of(problem.norm).name
    for rows, enemies in nearest_enemies(X, original, points, predicted, 1, metric):
        charges[rows] = size(enemies[:, 0] - X[rows], problem.norm)
    return charges


def accuracy_under_attack(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    attack: Attack,
    budgets: ArrayLike,
    *,
    norm: Norm = "l2",
    train: Pair | None = None,
    bounds: Pair | None = None,
    seed: int = 0,
) -> Floats:
    """Return, for each budget, the share of rows that are correct and withstand the attack.

    `norm`, `train`, `bounds` and `seed` are as for `Attack.run`.

    Args:
        model: A fitted classifier.
        X: The rows, shape (m, d).
        y: Their true labels.
        attack: The attack to run.
        budgets: Sizes of move. An example found within one also counts at every larger one.
    """
    correct = correctly_classified(model, X, y)
    smallest = np.full(len(correct), np.inf)
    for result in attack.sweep(model, X, budgets, norm=norm, train=train, bounds=bounds, seed=seed):
        smallest = np.minimum(smallest, np.where(result.worked, result.sizes, np.inf))
    return np.array([np.mean(correct & (smallest > budget)) for budget in np.asarray(budgets)])
