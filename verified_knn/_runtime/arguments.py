"""Checks of single arguments, whose errors name the argument, its value and what is allowed."""

import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

_WHOLE = (int, Integral)  # the first is many times quicker to test


def brief(value: object) -> str:
    """Format a value for a message, on one line and cut short."""
    if isinstance(value, int) and abs(value) >= 10**60:  # repr refuses thousands of digits
        return f"a number of about {math.log10(abs(value)):,.0f} digits"
    text = " ".join(repr(value).split())
    return text if len(text) <= 80 else f"{text[:77]}..."


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        offered = ", ".join(map(repr, choices))
        raise ValueError(f"{name}={brief(value)} is not offered. Use {offered}.")


def require_whole(name: str, value: Any, lowest: int, highest: float = math.inf) -> int:
    is_whole = isinstance(value, _WHOLE) and not isinstance(value, bool)
    if is_whole and lowest <= int(value) <= highest:
        return int(value)
    span = f"{lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"
    raise ValueError(f"{name} must be a whole number, {span}, but is {brief(value)}.")


def require_neighbor_count(
    value: object, size: int, leaves_one_out: bool = False, rows: str = "training rows"
) -> int:
    """Return `n_neighbors` as an int, or raise if a table of `size` rows has too few."""
    wanted = require_whole("n_neighbors", value, 1)
    if wanted > size - leaves_one_out:
        left_out = ", of which one is left out as the query" if leaves_one_out else ""
        raise ValueError(
            f"n_neighbors = {brief(wanted)} is more than the {rows}: "
            f"n_samples = {size}{left_out}. Ask for fewer neighbours."
        )
    return wanted


def require_number(name: str, value: Any, highest: float = math.inf, *, zero: bool = True) -> float:
    """Return the value as a float, or raise unless it is finite and from 0 to `highest`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and 0 <= value <= highest and value != math.inf and (zero or value > 0):
        return float(value)
    span = "at least 0" if zero else "above 0"
    span += f" and at most {highest:g}" if highest < math.inf else ""
    raise ValueError(f"{name} is {brief(value)}, but must be a finite number {span}.")


def is_nonnegative(value: Any) -> bool:
    """Return whether the value is a real number, 0 or more. It may be infinite."""
    is_number = isinstance(value, Real | Decimal | np.bool_)
    return bool(is_number and value == value and value >= 0)


def require_format(name: str, state: dict[str, Any], newest: int) -> None:
    if state.get("format") not in range(1, newest + 1):
        raise ValueError(
            f"This {name} was pickled in format {state.get('format')!r}, and this release reads "
            f"formats up to {newest}. Upgrade verified-knn to open it."
        )


def thread_count(n_jobs: int | None) -> int:
    """Return the threads for `n_jobs`. As in joblib, -1 is one a core, and -2 one fewer."""
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of threads, or -1 for all, but is {brief(n_jobs)}."
        )
    if n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count  # here, because loading it would slow every start

    return max(1, int(cpu_count()) + 1 + int(n_jobs))
