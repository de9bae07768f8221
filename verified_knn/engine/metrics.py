"""The three metrics. A *score* is a distance, left squared for the Euclidean one."""

from verified_knn.engine.jit import inline
from verified_knn.engine.lanes import Lanes, absolute, maximum

EUCLIDEAN, MANHATTAN, CHEBYSHEV = range(3)
METRICS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}


def power(metric: int) -> int:
    """The power of the distance that its score is."""
    return 2 if metric == EUCLIDEAN else 1


@inline
def add_gap(metric: int, score: Lanes, gap: Lanes) -> Lanes:
    """Extend a score by the gap along one more axis."""
    if metric == EUCLIDEAN:
        return score + gap * gap
    if metric == MANHATTAN:
        return score + absolute(gap)
    return maximum(score, absolute(gap))
