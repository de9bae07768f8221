"""The sum of the gaps' sizes."""

from verified_knn.engine.error_bounds import float32_error
from verified_knn.engine.metrics.folds import SUM
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.metrics.roots import NO_ROOT
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.simd import absolute

METRIC = GapMetric(
    name="manhattan",
    aliases=("cityblock", "l1"),
    p=1,
    fold=SUM,
    root=NO_ROOT,
    term=inline(lambda gap: absolute(gap)),
    double_double_term=inline(lambda gap, rest, error: (gap, rest, error)),
    exact_term=inline(lambda gap, rest: (rest, gap)),
    integer_term=int,
    overlap=inline(lambda x, q: 2 * min(abs(x), abs(q)) * ((x < 0) == (q < 0))),
    gap_power=1,
    degree=1,
    continuous=True,
    precision="float32",
    precision_error=float32_error,
)
