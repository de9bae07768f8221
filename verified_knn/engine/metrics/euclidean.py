"""The square root of the sum of the squared gaps."""

from verified_knn.engine.error_bounds import CROSS_TERM_ERROR, INT16_ERROR
from verified_knn.engine.metrics.folds import SUM
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.metrics.roots import SQUARE_ROOT
from verified_knn.engine.runtime.error_free import two_product, two_sum
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.simd import Lanes, absolute, fma, splat


@inline
def _double_double_term(gap: Lanes, rest: Lanes, error: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    # (gap + rest)² = gap² + rest (2 gap + rest), of which only the last is rounded here.
    square, cross = gap * gap, rest * (gap + gap + rest)
    low, lost = two_sum(fma(gap, gap, splat(0.0) - square), cross)
    return square, low, error + absolute(lost) + absolute(cross) * splat(CROSS_TERM_ERROR)


@inline
def _exact_term(gap: float, rest: float) -> tuple[float, ...]:
    return two_product(rest, rest) + two_product(2 * gap, rest) + two_product(gap, gap)


METRIC = GapMetric(
    name="euclidean",
    aliases=("l2",),
    p=2,
    fold=SUM,
    root=SQUARE_ROOT,
    term=inline(lambda gap: gap * gap),
    double_double_term=_double_double_term,
    exact_term=_exact_term,
    integer_term=lambda gap: gap * gap,
    overlap=inline(lambda x, q: 2 * x * q),
    gap_power=2,
    degree=1,
    continuous=True,
    precision="int16",
    precision_error=lambda dim: INT16_ERROR,
)
