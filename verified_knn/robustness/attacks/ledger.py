"""The record of an attack. An example counts only once the model itself has confirmed it."""

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.adapters.base import TIED
from verified_knn.robustness.attacks.problem import AttackProblem
from verified_knn.robustness.norms import size


@frozen(eq=False)
class AttackResult:
    """What an attack found for m points.

    Attributes:
        examples: (m, d), where each point was moved to. Unmoved where there was nothing to offer.
        sizes: (m,), the norm of each move.
        worked: (m,), whether the model answers otherwise at the example, or ties there.
        queries: (m,), how often the model was asked about each point; None for a white-box attack.
        setup_queries: The further queries, shared by all points, that went into a substitute.
    """

    examples: Floats
    sizes: Floats
    worked: Bools
    queries: NDArray[np.intp] | None
    setup_queries: int


class Ledger:
    """Tests candidates on the model, counts the queries, and keeps each point's best example."""

    def __init__(self, problem: AttackProblem) -> None:
        self.problem = problem
        self.examples = problem.X.copy()
        self.sizes = np.where(problem.original == TIED, 0, np.inf)  # a tie is its own example
        self.queries = np.ones(len(problem.X), dtype=np.intp)  # the answer at the point itself

    def unsolved(self) -> Ints:
        """Return the rows that have no example yet."""
        return np.flatnonzero(np.isinf(self.sizes))

    def try_moves(self, rows: Ints, moves: Floats) -> Bools:
        return self.try_points(rows, self.problem.X[rows] + moves)

    def try_points(self, rows: Ints, Z: Floats) -> Bools:
        """Return whether the model's answer at Z[i] is tied or differs from that at X[rows[i]].

        Z is first made admissible. A row may occur many times.
        """
        problem = self.problem
        if not len(rows):
            return np.zeros(0, dtype=bool)
        Z = problem.admissible(rows, Z)
        codes = problem.adapter.answers(Z)
        worked: Bools = (codes != problem.original[rows]) | (codes == TIED)
        self.queries += np.bincount(rows, minlength=len(self.queries))

        rows, Z = rows[worked], Z[worked]
        sizes = size(Z - problem.X[rows], problem.norm)
        np.minimum.at(self.sizes, rows, sizes)
        best = sizes == self.sizes[rows]
        improved, first = np.unique(rows[best], return_index=True)
        self.examples[improved] = Z[best][first]
        return worked

    def result(
        self, black_box: bool, budget: float = np.inf, otherwise: Floats | None = None
    ) -> AttackResult:
        """Return the examples that are within `budget`.

        A point that has none stays in place, or goes to its row of `otherwise` if that is given.
        """
        X = self.problem.X
        worked = np.isfinite(self.sizes) & (self.sizes <= budget)
        examples = np.where(worked[:, None], self.examples, X if otherwise is None else otherwise)
        return AttackResult(
            examples=examples,
            sizes=size(examples - X, self.problem.norm),
            worked=worked,
            queries=self.queries.copy() if black_box else None,
            setup_queries=self.problem.setup_queries,
        )
