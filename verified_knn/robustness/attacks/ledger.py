"""Every example passes through here, so that only the model can say that it worked."""

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from verified_knn.engine.internal import Bools, Floats, Ints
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
    """Asks the model, counts the queries, and keeps each point's smallest working example."""

    def __init__(self, problem: AttackProblem) -> None:
        self.problem = problem
        self.examples = problem.X.copy()
        self.sizes = np.where(problem.original == TIED, 0, np.inf)  # a tie is its own example
        self.queries = np.ones(len(problem.X), dtype=np.intp)  # the answer at the point itself

    def unsolved(self) -> Ints:
        return np.flatnonzero(np.isinf(self.sizes))

    def try_moves(self, rows: Ints, moves: Floats) -> Bools:
        return self.try_points(rows, self.problem.X[rows] + moves)

    def try_points(self, rows: Ints, Z: Floats) -> Bools:
        """Whether each of Z changes the answer of the row beside it. A row may come many times."""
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
        """The examples within the budget; the other points are unmoved, or at `otherwise`."""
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
