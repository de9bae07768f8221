"""Every constant that the argument for exactness speaks of: docs/explanation/exactness.md.

Those that the proofs use are in coq_reference/floats/Constants.v too, and a test compares them.
"""

import math

ROUNDOFF = 2.0**-53
MAX_COLUMNS = 2**20  # of a dense table, and the most stored values in a row of a sparse one

# A coordinate is in range if it is 0 or lies between these in size. Nothing that is computed from
# such coordinates overflows or is subnormal.
TINY, HUGE = 2.0**-400, 2.0**400
CLAMP = 2.0**450  # far beyond any point in range, and still safe to square
LONGEST = 2.0**480  # a radius that holds every clamped point, and is safe to square too


def filter_margin(dim: int) -> float:
    """Return the factor that, with `filter_floor`, widens the K-th score to cover rounding."""
    return 1 + 4 * (dim + 4) * ROUNDOFF


def filter_floor(power: int) -> float:
    """Return the addition to a bound that covers the coordinates below `TINY` being set to 0."""
    return 2.0 ** (-350 * power)


def sparse_margin(dim: int) -> float:
    """Return the margin for inverted lists, whose scores are shifted by the query's size."""
    return 1 + 32 * (min(dim, MAX_COLUMNS) + 8) * ROUNDOFF


OVERLAP_ERROR = 2.0**-24  # of a sum of the most that some lists can add, relative to its terms

UNIT_MARGIN, UNIT_FLOOR = 1 + 2.0**-24, 2.0**-70  # cover the rounding of rows to norm 1
PRODUCT_FLOOR = 2.0**-42  # covers the rounding of rows to a common scale, and of their extra axis

QUANTIZED_CLAMP = 2.0**50  # keeps every single-precision number finite
QUANTIZED_UNDERFLOW = 2.0**-90  # more than all that a quantized score can lose by being tiny
INT16_LENGTH = 32_000  # of a point in 16-bit integers, so that no dot product overflows 32 bits
INT16_SMALLEST_NORM = 2.0**-47  # a point nearer to the centre is scaled as if it were this far
INT16_ERROR = 2.0**-20  # of the roundings to singles, relative to the points' squared norms
# In 8 bits, a run of this many coordinates is at most so many steps long, and two neighbours'
# sizes add up to at most so many. No sum of their products then overflows 16 bits.
INT8_RUN, INT8_LENGTH, INT8_PAIR = 32, 178, 127
INT8_FLOOR = 2.0**-55  # under every step, length and residual, so that no product is subnormal
INT8_ROOM = 1 + 2.0**-10  # raises a residual, to cover the roundings of what is made from it

PROJECTED_WIDTH = 2**14  # the most columns that are projected
PROJECTED_GAIN = 1 - 2.0**-20  # no computed row of |P Pᵀ| may add up to more
PROJECTED_ROOM = 1 + 2.0**-26  # raises a point's squared norm, so that its rest is never too small
PROJECTED_SCALE = 2.0**-8  # keeps every projected coordinate within `QUANTIZED_CLAMP`
PROJECTED_ERROR = 2.0**-19  # in place of `INT16_ERROR`, for projected points


def int16_slack(dim: int) -> int:
    """Return the most that rounding two points to whole steps can take from their dot product."""
    return math.ceil(32_500 * math.sqrt(dim))


def float32_error(dim: int) -> float:
    """Bound the error of a sum or maximum of gaps in singles, relative to the points' L1 norms."""
    return (dim + 8) * 2.0**-23


CROSS_TERM_ERROR = 2.0**-51  # of the one rounded term in the square of a double-double
LOW_PARTS_ERROR = 2.0**-100  # of subtracting two double-doubles, relative to their sum
NEXT_DOUBLE = 2.0**-53 + 2.0**-105  # this share of a double just reaches the adjacent one


def anchored_error(dim: int) -> float:
    """Bound the error of squared gaps that are summed onto an anchor, relative to the anchor."""
    return (dim + 16) * (dim + 16) * 2.0**-106


def dot_error(dim: int) -> float:
    """Bound the error of a dot product that is summed onto an anchor, relative to the anchor."""
    return (dim + 16) * (dim + 16) * 2.0**-108


def cosine_error(dim: int) -> float:
    """Bound the error of a cosine distance in double-double, and of a direction's coordinate."""
    return (dim + 16) * (dim + 16) * 2.0**-102


FLUSH_ERROR = 2.0**-108  # with `flush_floor`, of an estimate from gaps whose tiny parts are 0


def flush_floor(power: int) -> float:
    return 2.0 ** (-330 * power)


# An estimate rounds a length only if its error is this small beside it, and it is this large.
ROUNDING_ERROR, ROUNDING_FLOOR = 2.0**-60, 2.0**-900
GAP_ERROR = 2.0**-50  # of a gap between values with rests, relative to its size
# Of the difference of two scores in doubles: relative to its terms' magnitudes, and by underflow.
DIFFERENCE_ERROR, DIFFERENCE_FLOOR = 2.0**-30, 2.0**-1000


def weight_sum_error(K: int) -> float:
    """Return how close two sums of K weights must be for an exact comparison to be needed.

    Each of K weights errs by 2**-49, and by 2**-52 more with its class's weight, and
    each addition by K * 2**-53.
    """
    return K * (K + 32) * 2.0**-51
