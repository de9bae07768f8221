"""Settle a close vote by distance from the order of the voters alone, as is common on a grid.

A nearer voter weighs more. So a class that has at least as many voters as another within every
distance has at least its votes, and has more unless the two counts agree throughout.
"""

from typing import Any, TypeAlias

import numpy as np

from verified_knn.engine.runtime.arrays import Bools, Floats, Ints, SmallInts
from verified_knn.engine.runtime.jit import kernel, step

_AHEAD, _BEHIND = 1, 2
Votes: TypeAlias = tuple[Ints, Floats, SmallInts]  # (m, K) each: classes, weights and levels


def recount_by_levels(
    chosen: Ints, votes: Votes, closeness: float, totals: Floats, leads: Bools, leaders: Any
) -> Ints:
    """Mark the voters whose class leads, and correct `leaders`. Returns the queries left open."""
    is_open = np.zeros(len(chosen), bool)
    _recount(chosen, votes, closeness, totals, leads, leaders, is_open)
    return chosen[is_open]


@step
def _standing(codes: Ints, levels: SmallInts, a: int, b: int) -> int:
    """Whether class a is `_AHEAD` of b within some distance, and whether `_BEHIND`."""
    lead = standing = 0
    for i in range(len(codes)):
        lead += (codes[i] == a) - (codes[i] == b)
        if i + 1 == len(codes) or levels[i + 1] != levels[i]:
            standing |= _AHEAD * (lead > 0) | _BEHIND * (lead < 0)
    return standing


@kernel
def _recount(
    chosen: Ints,
    votes: Votes,
    closeness: float,
    totals: Floats,
    leads: Bools,
    leaders: tuple[Ints, Ints, Bools],
    is_open: Bools,
) -> None:
    lowest, nearest, tied = leaders
    for at in range(len(chosen)):
        query, most = chosen[at], 0.0
        codes, weights, levels = votes[0][query], votes[1][query], votes[2][query]
        for i in range(len(codes)):
            totals[codes[i]] += weights[i]
            most = max(most, totals[codes[i]])
        best = nearest[query]
        for code in codes:
            if totals[code] >= most - closeness and _standing(codes, levels, code, best) == _AHEAD:
                best = code
        lowest[query], tied[query] = best, False
        for i in range(len(codes) - 1, -1, -1):
            if totals[codes[i]] >= most - closeness:
                standing = _standing(codes, levels, codes[i], best)
                is_open[at] |= standing & _AHEAD != 0
                if standing == 0:
                    leads[query, i], nearest[query] = True, codes[i]
                    lowest[query] = min(lowest[query], codes[i])
                    tied[query] |= codes[i] != best
        for code in codes:
            totals[code] = 0
