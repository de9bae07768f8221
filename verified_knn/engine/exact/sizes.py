"""Order sparse rows by their exact *size*: their score from the origin."""

import math

import numpy as np

from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.memory import require_memory

_BITS = 31  # in a limb, so that one times a power of two below 2**_BITS fits in 64
_MASK = 2**_BITS - 1


def sizes_of(metric: GapMetric, coordinates: Floats, starts: Ints) -> Floats:
    """Each row's size, in floating point."""
    sizes = np.zeros(len(starts) - 1)
    _add_terms(metric, coordinates, starts, sizes)
    return sizes


def rank_sizes(metric: GapMetric, coordinates: Floats, starts: Ints) -> Ints:
    """Number the rows from 0 by exact size. Rows of one size get the same number."""
    magnitudes = np.abs(coordinates[coordinates != 0])
    smallest, largest = (math.frexp(f(magnitudes, initial=1))[1] for f in (np.min, np.max))
    # Room for 53 bits below the last place of the smallest term, and for 2**20 of the largest.
    lowest, highest = metric.root.power * (smallest - 53) - 53, metric.root.power * largest + 20
    shape = len(starts) - 1, (highest - lowest) // _BITS + 3
    require_memory(16 * math.prod(shape), f"ordering {shape[0]:,} rows by size")
    limbs = np.zeros(shape, np.int64)
    _add_exact_terms(metric, coordinates, starts, lowest, limbs)
    order = np.lexsort(limbs.T)
    ranks = np.zeros(len(order), np.int64)
    ranks[order[1:]] = np.diff(limbs[order], axis=0).any(axis=1).cumsum()
    return ranks


@kernel
def _add_terms(metric: GapMetric, coordinates: Floats, starts: Ints, sizes: Floats) -> None:
    for row in range(len(sizes)):
        for x in coordinates[starts[row] : starts[row + 1]]:
            for part in metric.exact_term(abs(x), 0.0):
                sizes[row] += part


@inline
def _add(number: Ints, limb: int, value: int) -> None:
    number[limb] += value & _MASK
    number[limb + 1] += value >> _BITS


@kernel
def _add_exact_terms(
    metric: GapMetric, coordinates: Floats, starts: Ints, lowest: int, limbs: Ints
) -> None:
    """Write each size as a whole multiple of 2**lowest, in limbs, the least significant first."""
    for row in range(len(limbs)):
        number = limbs[row]
        for x in coordinates[starts[row] : starts[row + 1]]:
            for part in metric.exact_term(abs(x), 0.0):
                if part != 0:
                    fraction, exponent = math.frexp(part)
                    whole = int(fraction * 2.0**53)
                    limb, shift = divmod(exponent - 53 - lowest, _BITS)
                    _add(number, limb, (whole & _MASK) << shift)
                    _add(number, limb + 1, (whole >> _BITS) << shift)
        for limb in range(len(number) - 1):
            carried, number[limb] = number[limb], 0
            _add(number, limb, carried)
