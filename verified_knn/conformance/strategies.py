"""The kit's cases as a Hypothesis strategy. This module needs the `conformance` extra."""

from collections.abc import Sequence

from hypothesis import strategies as st
from numpy.typing import DTypeLike

from verified_knn.conformance.cases import Case, random_case
from verified_knn.conformance.tiers import TIERS
from verified_knn.spec import METRICS


@st.composite
def cases(
    draw: st.DrawFn,
    tiers: Sequence[str] = tuple(TIERS),
    metrics: Sequence[str] = METRICS,
    dtypes: Sequence[DTypeLike] = ("float64",),
) -> Case:
    """Draw cases that meet the theorems' hypotheses, rich in ties and duplicates.

    Call it as `cases()`: Hypothesis supplies `draw`.

    Args:
        tiers: Any of "small", "ordinary" and "hard".
        metrics: The names of the metrics to draw from.
        dtypes: Those of the rows. Given several, the queries sometimes have another one.
    """
    tier = draw(st.sampled_from(tiers))
    dtype = draw(st.sampled_from(dtypes))
    query_dtype = draw(st.sampled_from(dtypes)) if draw(st.booleans()) else None
    return random_case(draw(st.randoms()), tier, metrics, dtype, query_dtype)
