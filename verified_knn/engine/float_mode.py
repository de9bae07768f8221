"""Refuse to answer where another library has changed how the processor rounds.

The mode belongs to a thread and can change at any time, so every call looks at it.
"""

import sys
from numbers import Real
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Array
from verified_knn.engine.error_bounds import TINY

_SMALLEST_NORMAL, _NUDGE = sys.float_info.min, 2.0**-60


def is_usual_mode() -> bool:
    """Return whether the processor rounds to nearest, and keeps subnormal numbers."""
    return 1 - _NUDGE == 1 == 1 + _NUDGE and _SMALLEST_NORMAL / 2 * 2 == _SMALLEST_NORMAL


def flushes_to_zero() -> bool:
    """Return whether the processor takes subnormal results or operands for 0."""
    return _SMALLEST_NORMAL / 2 * 2 != _SMALLEST_NORMAL


def require_rounding_to_nearest() -> None:
    if not 1 - _NUDGE == 1 == 1 + _NUDGE:
        raise ValueError(
            "The processor's rounding mode is not round-to-nearest, which exact answers need. "
            "Some library in this process has changed it: set it back with fesetround."
        )


def require_exact_mode(values: Array, name: str) -> None:
    """Raise a ValueError if the present mode could change an answer about these values."""
    if not is_usual_mode():
        require_rounding_to_nearest()
        if has_tiny(values):
            raise flush_error(name)


def flush_error(name: str) -> ValueError:
    return ValueError(
        f"Found a number very near 0 in {name}, and the processor is in flush-to-zero mode, which "
        "would lose it. Some library in this process has set that mode, as one built with "
        "-ffast-math does. Turn it off, or round such numbers to 0."
    )


def has_tiny(values: Array) -> bool:
    """Return whether some nonzero value is subnormal or below `TINY`, so flushing could matter."""
    if values.dtype == object:
        return any(map(_is_tiny, values.flat))
    if values.dtype.kind != "f" or values.itemsize == 2:  # halves are widened without the FPU
        return False
    sizes = np.abs(values)
    # In this mode a subnormal equals 0, so only its bits tell. Long doubles have no such mode.
    bits = sizes.view(f"u{sizes.itemsize}") if sizes.itemsize <= 8 else sizes
    return bool(((bits != 0) & (sizes < max(TINY, float(np.finfo(sizes.dtype).tiny)))).any())


def _is_tiny(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return has_tiny(np.array([cell]))
    is_number = isinstance(cell, Real) or hasattr(cell, "as_integer_ratio")
    return is_number and cell == cell and bool(0 < abs(cell) < TINY)
