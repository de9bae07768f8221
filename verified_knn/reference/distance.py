"""Points and distances. Coq: Distance.v."""

from collections.abc import Callable, Hashable, Sequence
from operator import index

Point = tuple[int, ...]
Label = Hashable
DistMetric = Callable[[Point, Point], int]


def abs_diff(x: int, y: int) -> int:
    """The gap between two naturals.

    Coq: `abs_diff`. Takes NumPy's integers too, and does not overflow on them.
    """
    return abs(index(x) - index(y))


def monus(x: int, y: int) -> int:
    """Subtraction that stops at 0, as it does on Coq's naturals."""
    return max(x - y, 0)


def manhattan_dist(v: Sequence[int], w: Sequence[int]) -> int:
    """The sum of the gaps between the coordinates of `v` and `w`, as far as the shorter goes.

    Coq: `manhattan_dist`. Iterates where Coq recurses.

    >>> manhattan_dist((1, 5), (4, 1))
    7
    """
    return sum(map(abs_diff, v, w))


def sq_euclidean_dist(v: Sequence[int], w: Sequence[int]) -> int:
    """The sum of the squared gaps between `v` and `w`, as far as the shorter point goes.

    Coq: `sq_euclidean_dist`. Iterates where Coq recurses.

    >>> sq_euclidean_dist((1, 5), (4, 1))
    25
    """
    return sum(gap * gap for gap in map(abs_diff, v, w))


def chebyshev_dist(v: Sequence[int], w: Sequence[int]) -> int:
    """The widest gap between the coordinates of `v` and `w`, as far as the shorter goes.

    Coq: `chebyshev_dist`. Iterates where Coq recurses.

    >>> chebyshev_dist((1, 5), (4, 1))
    4
    """
    return max(map(abs_diff, v, w), default=0)


def hamming_dist(v: Sequence[int], w: Sequence[int]) -> int:
    """How many coordinates of `v` and `w` differ, as far as the shorter point goes.

    Coq: `hamming_dist`. Iterates where Coq recurses.

    >>> hamming_dist((1, 5, 2), (4, 1, 2))
    2
    """
    return sum(min(gap, 1) for gap in map(abs_diff, v, w))
