"""Random forests: the approximate region attack, a bound tree by tree, and then a MILP."""

import math
from bisect import bisect_left

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.adapters.kinds import FOREST_REGIONS
from verified_knn.robustness.norms import size
from verified_knn.robustness.radius.bracket import WORTHWHILE, QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, shrink, walk_towards
from verified_knn.robustness.radius.trees.milp import TIE, narrow_by_programs
from verified_knn.robustness.radius.trees.nodes import Trees, TreeSearch

_MOST_CROSSINGS = 400  # tried at each step of the greedy attack


class ForestSearch(TreeSearch):
    name = "forest regions and MILP"
    default_regions = FOREST_REGIONS

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        _project(self.trees, bracket, nearest_flips(bracket, self.rows, count))

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        forest = self.trees
        bracket.least_batch = 1024  # a forest's time goes into each call, not into each point
        distances = forest.distances(bracket)
        leads = _leads(forest, bracket)
        bounds = {
            rival: _tree_by_tree(forest, distances, leads[:, rival])
            for rival in range(leads.shape[1])
            if rival != bracket.answer
        }
        bracket.raise_lower(min(bounds.values(), default=math.inf))
        if bracket.lower == math.inf:
            return

        _attack(forest, bracket, self.rows, distances, leads)
        rivals = sorted(bounds, key=bounds.__getitem__)
        for place, rival in enumerate(rivals):
            waiting = sum(bounds[other] < WORTHWHILE * bracket.upper for other in rivals[place:])
            if waiting and bracket.seconds_left > 0:
                seconds = bracket.seconds_left / waiting
                bounds[rival] = narrow_by_programs(
                    forest, bracket, distances, leads[:, rival], bounds[rival], seconds
                )
        bracket.raise_lower(min(bounds.values()))


def _leads(forest: Trees, bracket: QueryBracket) -> Floats:
    """Return what each node adds to the answer's lead over each class, which is lost at 0."""
    leads: Floats = forest.votes[:, [bracket.answer]] - forest.votes
    # Whole votes add up exactly, so to win a tie is to start one vote ahead.
    if np.isin(forest.votes[forest.leaves], (0, 1)).all():
        first_tree = slice(forest.roots[1] if len(forest.roots) > 1 else None)
        leads[first_tree, bracket.wins_ties_with] += 1
    return leads


def _attack(
    forest: Trees, bracket: QueryBracket, rows: Floats, distances: Floats, leads: Floats
) -> None:
    """Run the published attack, a greedy one, and then a descent from their best example."""
    found = _project(forest, bracket, nearest_flips(bracket, rows, FOREST_REGIONS))
    if len(found) and bracket.seconds_left > 0:
        nearest = found[np.argsort(bracket.sizes(found), kind="stable")[:16]]
        _project(forest, bracket, walk_towards(bracket, nearest))
    _cross_greedily(forest, bracket, distances, np.delete(leads, bracket.answer, axis=1))
    for _ in range(4):
        if bracket.example is not None and bracket.seconds_left > 0:
            shrink(bracket, rounds=3)
            _project(forest, bracket, bracket.example[None])


def _cross_greedily(
    forest: Trees, bracket: QueryBracket, distances: Floats, by_leaf: Floats
) -> None:
    """Keep crossing the threshold that takes most from the lead for what it adds to the move."""
    nodes = np.flatnonzero((distances > 0) & (distances < bracket.upper))
    features = forest.feature[nodes]
    values = np.clip(bracket.x[features], forest.low[nodes], forest.high[nodes])
    crossings = np.unique(np.column_stack([features, values]), axis=0)
    crossings = crossings[:: 1 + len(crossings) // _MOST_CROSSINGS]
    point, lead = bracket.x, _leads_at(forest, bracket.x[None], by_leaf)[0]
    while lead > TIE and len(crossings) and bracket.seconds_left > 0:
        points = np.tile(point, (len(crossings), 1))
        points[np.arange(len(points)), crossings[:, 0].astype(int)] = crossings[:, 1]
        leads = _leads_at(forest, points, by_leaf)
        # L∞ charges nothing for most steps, so there L2 stands in for it.
        norm = "l2" if bracket.norm == "linf" else bracket.norm
        costs = size((points - bracket.x) / bracket.scale, norm)
        costs -= size((point - bracket.x) / bracket.scale, norm)
        gains = (lead - np.maximum(leads, 0)) / np.maximum(costs, 1e-6 * costs.max() + 1e-300)
        best = gains.argmax()
        if not leads[best] < lead - TIE:
            return
        point, lead = points[best], leads[best]
    _project(forest, bracket, point[None])


def _leads_at(forest: Trees, points: Floats, by_leaf: Floats) -> Floats:
    return np.asarray(by_leaf[forest.leaves_at(points)].sum(axis=1).min(axis=1))


def _project(forest: Trees, bracket: QueryBracket, points: Floats) -> Floats:
    """Offer and return the query's projection onto the region of each point.

    A region is where every tree reaches the same leaf.
    """
    projections = forest.project(bracket, forest.leaves_at(points))
    bracket.offer(projections)
    return projections


def _tree_by_tree(forest: Trees, distances: Floats, leads: Floats) -> float:
    """Return the least distance at which the lead is lost, if each tree picks its worst leaf."""
    distances, leads = distances[forest.leaves], leads[forest.leaves]
    starts = np.searchsorted(forest.leaves, forest.roots)

    def is_lost(radius: float) -> bool:
        worst = np.minimum.reduceat(np.where(distances <= radius, leads, np.inf), starts)
        return bool(worst.sum() <= TIE)

    radii = np.unique(distances[distances < np.inf])
    first = bisect_left(radii, True, key=is_lost)
    return float(radii[first]) if first < len(radii) else math.inf
