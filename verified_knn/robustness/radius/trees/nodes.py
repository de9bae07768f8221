"""Decision trees as boxes: how far a query is from each node, and the nearest point of a leaf."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.norms import size_error
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.method import Method

_NONE = -1
_TRIED_LEAVES = 256
_STARTING_POINTS = 1000


def last_left(thresholds: Floats) -> Floats:
    """Return the largest double that each split sends left. A tree rounds its input to float32.

    >>> edge = last_left(np.array([0.5]))
    >>> np.float32([edge[0], np.nextafter(edge[0], 1)]) <= 0.5
    array([ True, False])
    """
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(middle.astype(np.float32) <= thresholds, middle, np.nextafter(middle, -np.inf))


class Trees:
    """The nodes of one or more fitted trees, numbered one tree after another.

    Attributes:
        feature, low, high: The feature on which a node's parent splits, and the values of it,
            both ends included, that can reach the node. A root has all values of feature 0.
        previous: The nearest ancestor with the same `feature`, or the root.
        votes: (nodes, classes) A leaf's share of its tree's vote for each class.
    """

    def __init__(self, estimators: Sequence[Any]) -> None:
        self._trees = trees = [estimator.tree_ for estimator in estimators]
        counts = [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *counts[:-1]])
        root_of = np.repeat(self.roots, counts)
        left = np.concatenate([tree.children_left for tree in trees])
        self.leaves, self.splits = np.flatnonzero(left == _NONE), np.flatnonzero(left != _NONE)
        self.left = left + root_of
        self.right = np.concatenate([tree.children_right for tree in trees]) + root_of
        self.votes = np.concatenate([tree.value[:, 0] for tree in trees])

        splits, left, right = self.splits, self.left[self.splits], self.right[self.splits]
        self.parent = root_of.copy()
        self.parent[left] = self.parent[right] = splits
        self.feature = np.zeros(len(root_of), np.int64)
        features = np.concatenate([tree.feature for tree in trees])[splits]
        self.feature[left] = self.feature[right] = features
        self.edge = last_left(np.concatenate([tree.threshold for tree in trees]))
        self.low, self.high = np.full(len(root_of), -np.inf), np.full(len(root_of), np.inf)
        self.high[left] = self.edge[splits]
        self.low[right] = np.nextafter(self.edge[splits], np.inf)

        self.previous = self.parent.copy()
        while (
            other := (self.feature[self.previous] != self.feature) & (self.previous != root_of)
        ).any():
            self.previous[other] = self.parent[self.previous[other]]
        self._levels: list[Ints] = []
        level = self.roots
        while len(level := level[self.left[level] > level]):
            level = np.concatenate([self.left[level], self.right[level]])
            self.low[level] = np.maximum(self.low[level], self.low[self.previous[level]])
            self.high[level] = np.minimum(self.high[level], self.high[self.previous[level]])
            self._levels.append(level)

    def distances(self, bracket: QueryBracket) -> Floats:
        """Return the query's distance to each node, rounded down, or infinity out of bounds."""
        x = bracket.x[self.feature]
        low = np.maximum(self.low, bracket.low[self.feature])
        high = np.minimum(self.high, bracket.high[self.feature])
        is_empty = (low > high) | (low == np.inf)  # a split on missing values has such a side
        gaps = np.where(is_empty, 0, np.maximum(np.maximum(low - x, x - high), 0))
        gaps /= bracket.scale[self.feature]
        if bracket.norm == "l2":
            gaps *= gaps
        steps = gaps if bracket.norm == "linf" else gaps - gaps[self.previous]
        totals = np.where(is_empty, np.inf, steps)
        combine = np.maximum if bracket.norm == "linf" else np.add
        for level in self._levels:
            totals[level] = combine(totals[level], totals[self.parent[level]])
        distances = np.sqrt(totals) if bracket.norm == "l2" else totals
        return np.asarray(distances * (1 - size_error(2 * len(self._levels))))

    def leaves_at(self, points: Floats) -> Ints:
        """Return the leaf of each tree that holds each point, shape (points, trees)."""
        rounded = points.astype(np.float32)
        return np.asarray(
            np.column_stack([tree.apply(rounded) for tree in self._trees]) + self.roots
        )

    def boxes(self, leaves: Ints, width: int) -> tuple[Floats, Floats]:
        """Return the lowest and highest corner of the box that each row of `leaves` shares."""
        low, high = np.full((len(leaves), width), -np.inf), np.full((len(leaves), width), np.inf)
        rows, nodes = np.repeat(np.arange(len(leaves)), leaves.shape[1]), leaves.ravel()
        while len(nodes):
            np.maximum.at(low, (rows, self.feature[nodes]), self.low[nodes])
            np.minimum.at(high, (rows, self.feature[nodes]), self.high[nodes])
            has_parent = self.parent[nodes] != nodes
            rows, nodes = rows[has_parent], self.parent[nodes[has_parent]]
        return low, high

    def project(self, bracket: QueryBracket, leaves: Ints) -> Floats:
        """Return, for each row of `leaves`, the nearest point to the query that is in them all."""
        return bracket.clip(np.clip(bracket.x, *self.boxes(leaves, len(bracket.x))))


def _require_same_model(trees: Trees, model: Any) -> None:
    """Refuse a model whose public methods contradict `trees` at the corners of some leaves.

    The nodes come from arrays whose meaning scikit-learn may change, as it did that of `value`.
    """
    leaves = trees.leaves[:: 1 + len(trees.leaves) // _TRIED_LEAVES]
    low, high = trees.boxes(leaves[:, None], model.n_features_in_)
    corners = [np.where(np.isfinite(end), end, np.clip(0, low, high)) for end in (low, high)]
    has_points = ((low <= high) & (low < np.inf)).all(axis=1)
    points = np.vstack([corner[has_points] for corner in corners])
    reached = model.apply(points).reshape(len(points), -1) + trees.roots
    are_inside = (reached == np.tile(leaves[has_points], 2)[:, None]).any(axis=1)
    votes = trees.votes[reached].mean(axis=1)
    if not are_inside.all() or not np.allclose(votes, model.predict_proba(points)):
        raise ValueError(
            f"This {type(model).__name__} of scikit-learn {sklearn.__version__} does not split or "
            "vote as verified-knn reads its trees, so no radius can be vouched for. Upgrade "
            "verified-knn, or install an earlier scikit-learn."
        )


def _points_in_leaves(trees: Trees, width: int) -> Floats:
    """Draw points in random leaves, to start attacks from, since a tree keeps no training rows."""
    random = np.random.default_rng(0)
    splits = trees.splits[np.isfinite(trees.edge[trees.splits])]
    features, edges = trees.feature[trees.left[splits]], trees.edge[splits]
    rows = np.zeros((_STARTING_POINTS, width))
    for feature in np.unique(features):
        rows[:, feature] = random.choice(edges[features == feature], _STARTING_POINTS)
    leaves = trees.leaves[trees.low[trees.leaves] < np.inf]
    rows = np.clip(rows, *trees.boxes(random.choice(leaves, (_STARTING_POINTS, 1)), width))
    return np.asarray(rows[np.isfinite(rows).all(axis=1)])


class TreeSearch(Method):
    """The exact radius of one tree: the distance to the nearest leaf where the answer is lost."""

    name = "exact tree leaves"

    def __init__(self, adapter: Adapter, X_train: Floats | None = None) -> None:
        super().__init__(adapter)
        self.trees, width = Trees(adapter.trees()), adapter.model.n_features_in_
        _require_same_model(self.trees, adapter.model)
        self.rows = _points_in_leaves(self.trees, width) if X_train is None else X_train

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        tree = self.trees
        votes = tree.votes[tree.leaves]
        own = votes[:, [bracket.answer]]
        takes_over = votes >= own
        takes_over[:, bracket.wins_ties_with] = votes[:, bracket.wins_ties_with] > own
        lost = tree.leaves[takes_over.sum(axis=1) > 1]
        distances = tree.distances(bracket)[lost]
        bracket.raise_lower(float(distances.min(initial=np.inf)))
        if bracket.lower < np.inf:
            bracket.offer(tree.project(bracket, lost[[distances.argmin()], None]))
