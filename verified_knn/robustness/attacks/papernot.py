"""The decision tree attack of Papernot, McDaniel and Goodfellow (2016)."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from attrs import field, frozen

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.attacks.interface import Attack, positive_number
from verified_knn.robustness.attacks.ledger import Ledger
from verified_knn.robustness.attacks.problem import AttackProblem
from verified_knn.robustness.radius.trees.nodes import Trees


@frozen
class PapernotTree(Attack):
    """Step into the leaf of another class that is nearest in the tree, which is seldom minimal.

    Attributes:
        offset: How far past its threshold each feature that breaks that leaf's path goes. It goes
            to the middle of a leaf that is too narrow for that.
    """

    offset: float = field(default=0.001, validator=positive_number)

    def _search(self, problem: AttackProblem, ledger: Ledger) -> None:
        adapter = problem.adapter
        if adapter.is_forest or not adapter.trees():
            raise TypeError(
                "PapernotTree attacks a DecisionTreeClassifier, not a "
                f"{adapter.name}. HardLabel takes any classifier."
            )
        tree, rows = Trees(adapter.trees()), ledger.unsolved()
        examples = problem.X[rows]
        for at, (row, leaf) in enumerate(zip(rows, tree.leaves_at(examples)[:, 0], strict=True)):
            for other in _other_leaves(tree, leaf, problem.original[row]):
                (low,), (high,) = tree.boxes(np.array([[other]]), problem.X.shape[1])
                low, high = np.maximum(low, problem.low[row]), np.minimum(high, problem.high[row])
                # A split on missing values has a side that starts at infinity.
                if ((low <= high) & (low < np.inf)).all():
                    examples[at] = self._enter(problem.X[row], low, high)
                    break
        ledger.try_points(rows, examples)

    def _enter(self, x: Floats, low: Floats, high: Floats) -> Floats:
        """Move each coordinate of x that is outside [low, high] to just inside it."""
        depth = np.minimum(self.offset, (high - low) / 2)
        return np.where(x < low, low + depth, np.where(x > high, high - depth, x))


def _other_leaves(tree: Trees, node: int, answer: int) -> Iterator[int]:
    """Yield the leaves at which `answer` does not win outright, nearest to `node` first.

    It climbs from `node`, and searches each sibling's subtree breadth first.
    """
    while (parent := tree.parent[node]) != node:
        waiting = deque([tree.right[parent] if tree.left[parent] == node else tree.left[parent]])
        while waiting:
            other = waiting.popleft()
            if tree.left[other] > other:
                waiting += [tree.left[other], tree.right[other]]
            elif (tree.votes[other] >= tree.votes[other, answer]).sum() > 1:
                yield other
        node = parent
