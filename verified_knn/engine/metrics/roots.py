"""The two ways from a score to a length: as it is, and by its square root."""

import math
from collections.abc import Callable

from attrs import frozen

from verified_knn.engine.runtime.error_free import two_product
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.simd import Lanes, fma, splat, sqrt
from verified_knn.engine.runtime.specialize import CompileTime


@frozen(kw_only=True, eq=False, slots=False)
class Root(CompileTime):
    """A score is its length to this `power`.

    Attributes:
        of_double_double: From a score's high and low parts, to a double beside its length, and
            the amount by which the score exceeds that double's.
        exact_score: From a length, to a tuple of doubles whose sum is its score.
        of_integer: The root of a whole number, rounded down.
    """

    name: str
    power: int
    of_double_double: Callable[[Lanes, Lanes], tuple[Lanes, Lanes]]
    exact_score: Callable[[float], tuple[float, ...]]
    of_integer: Callable[[int], int]


@inline
def _square_root(high: Lanes, low: Lanes) -> tuple[Lanes, Lanes]:
    near = sqrt(high)
    return near, fma(splat(0.0) - near, near, high) + low


NO_ROOT = Root(
    name="none",
    power=1,
    of_double_double=inline(lambda high, low: (high, low)),
    exact_score=inline(lambda length: (length,)),
    of_integer=int,
)
SQUARE_ROOT = Root(
    name="square",
    power=2,
    of_double_double=_square_root,
    exact_score=inline(lambda length: two_product(length, length)),
    of_integer=math.isqrt,
)
