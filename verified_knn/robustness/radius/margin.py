"""Lower bounds from the triangle inequality, which hold for every k-NN vote.

A move of length r changes no distance by more than r. So the worst that it can do is to take
every friend r farther away and bring every enemy r nearer.
"""

import math

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.bounds import margin_ranks
from verified_knn.robustness.norms import EPS, size, size_error
from verified_knn.robustness.radius.bracket import COUNT, QueryBracket, Step
from verified_knn.robustness.radius.neighbors import Neighbors

_OVERFLOW = 2.0**1022  # stands for any distance from here on


def raise_to_margin(neighbors: Neighbors, bracket: QueryBracket, certify: bool) -> None:
    """Raise the bracket's lower end to `triangle_bound`, with its proof if `certify`."""
    lower = triangle_bound(neighbors, bracket)
    if lower > bracket.lower:
        proof = _margin_proof(neighbors, bracket) if certify else None
        bracket.raise_lower(math.inf if lower >= bracket.farthest_move() else lower, proof)


def _margin_proof(neighbors: Neighbors, bracket: QueryBracket) -> list[Step]:
    """Return the steps which show that too few enemies can pass the nearest rows or friends."""
    K, friendly = neighbors.K, neighbors.codes == bracket.answer
    majority, _ = margin_ranks(K, int(np.bincount(neighbors.codes[~friendly]).max(initial=0)))
    rows = bracket.adapter.exact_vote().index_.query(bracket.x[None], K)[1][0]
    friends = np.flatnonzero(friendly)
    distances = size(neighbors.X[friends] - bracket.x, neighbors.rule.norm)
    rows = np.union1d(rows, friends[np.argsort(distances, kind="stable")[:majority]])
    unmatched = [[None, count] for count in range(majority, K // 2 + 1)]
    return [{"focus": unmatched}, COUNT, {"screen": rows.tolist()}, COUNT]


def triangle_bound(neighbors: Neighbors, bracket: QueryBracket) -> float:
    """A lower bound on the radius. Under uniform weights it is at least the margin bound."""
    x, K, codes = bracket.x, neighbors.K, neighbors.codes
    distances = np.minimum(size(neighbors.X - x, neighbors.rule.norm), _OVERFLOW)
    friendly = codes == bracket.answer
    if friendly.all():
        return math.inf
    error = (size_error(len(x)) + 3 * neighbors.rule.model_error) * distances + 2.0**-1020
    if neighbors.rule.model_error:
        span = np.full(len(distances), neighbors.error_offset(x))
        if neighbors.rule.expands_squares:  # no bound below is more than the K-th enemy's distance
            span += distances + _smallest(distances[~friendly], K)[-1]
        error += math.sqrt(neighbors.rule.model_error) * span + neighbors.rule.drift
    farthest = np.where(distances < _OVERFLOW, distances + error, math.inf)
    nearest = np.maximum(distances - error, 0)
    friends, enemies = _smallest(farthest[friendly], K), _smallest(nearest[~friendly], K)

    if neighbors.rule.weighted:
        length = _weighted_margin(friends, enemies, K)
    else:
        length = _margin(friends, enemies, K, int(np.bincount(codes[~friendly]).max()))
    if not neighbors.rule.weighted and len(codes) > K:
        # While the K nearest stay the same rows, so does their vote.
        inside = np.argpartition(distances, K)
        gap = nearest[inside[K:]].min() - farthest[inside[:K]].max()
        length = max(length, gap / 2)
    return max(length, 0) / bracket.stretch(neighbors.rule.norm) * (1 - 4 * EPS)


def _smallest(values: Floats, count: int) -> Floats:
    return np.sort(np.partition(values, min(count, len(values)) - 1)[:count])


def _margin(friends: Floats, enemies: Floats, K: int, largest_rival: int) -> float:
    """The margin bound, from the sorted distances to the nearest friends and enemies."""
    majority, to_deny = margin_ranks(K, largest_rival)
    if len(enemies) < to_deny:
        return math.inf
    if len(friends) < majority:
        return 0.0
    return float(enemies[to_deny - 1] - friends[majority - 1]) / 2


def _weighted_margin(friends: Floats, enemies: Floats, K: int) -> float:
    """The longest move after which the friends must outweigh all enemies together."""
    is_friend = np.concatenate([np.zeros(len(enemies), bool), np.ones(len(friends), bool)])
    safe, unsafe = 0.0, float(enemies[0])
    for _ in range(60 if unsafe else 0):
        length = safe + (unsafe - safe) / 2
        moved = np.concatenate([(enemies - length) * (1 - EPS), (friends + length) * (1 + EPS)])
        voters = np.argsort(moved, kind="stable")[:K]  # an enemy wins a tie
        if moved[voters[0]] <= 0:
            break
        weights = moved[voters[0]] / moved[voters]
        ours, theirs = weights[is_friend[voters]].sum(), weights[~is_friend[voters]].sum()
        if ours > theirs * (1 + 8 * (K + 4) * EPS):
            safe = length
        else:
            unsafe = length
    return safe
