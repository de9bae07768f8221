"""The share of the columns that differ, as in scikit-learn. Its length is their count."""

from fractions import Fraction

from verified_knn.engine.metrics.folds import SUM
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.metrics.roots import NO_ROOT
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.simd import Lanes, splat, splat_like, where


@inline
def _differs(gap: Lanes) -> Lanes:
    zero = splat_like(gap, 0.0)
    return where(gap == zero, zero, splat_like(gap, 1.0))


def _count_within(radius: Fraction, dim: int) -> Fraction:
    """The radius in columns. The double that is nearest to a share stands for that share."""
    count = min(round(radius * dim), dim)
    return Fraction(count) if radius == count / dim else radius * dim


METRIC = GapMetric(
    name="hamming",
    fold=SUM,
    root=NO_ROOT,
    term=_differs,
    double_double_term=inline(lambda gap, rest, error: (_differs(gap), splat(0.0), error)),
    exact_term=inline(lambda gap, rest: (1.0 if gap else 0.0,)),
    integer_term=bool,
    overlap=inline(lambda x, q: (1.0 + (x == q)) * (x != 0) * (q != 0)),
    gap_power=0,
    degree=0,
    continuous=False,
    precision="float32",
    # Equal numbers stay equal in single precision, so rounding can only lower the count.
    precision_error=lambda dim: 0.0,
    rounds_up=False,
    to_distance=lambda counts, dim: counts / dim,
    to_length=_count_within,
)
