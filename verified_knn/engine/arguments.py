"""Checks of single arguments, whose errors name the argument, its value and what is allowed."""

import math
import os
from numbers import Integral
from typing import Any

import numpy as np


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is not offered. Use {', '.join(map(repr, choices))}.")


def require_whole(name: str, value: object, lowest: int, highest: float = math.inf) -> int:
    if (
        isinstance(value, Integral)
        and not isinstance(value, bool)
        and lowest <= int(value) <= highest
    ):
        return int(value)
    span = f"{lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"
    raise ValueError(f"{name} must be a whole number, {span}, but is {value!r}.")


def require_format(name: str, state: dict[str, Any], newest: int) -> None:
    if state.get("format") not in range(1, newest + 1):
        raise ValueError(
            f"This {name} was pickled in format {state.get('format')!r}, and this release reads "
            f"formats up to {newest}. Upgrade verified-knn to open it."
        )


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all, but is {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + int(n_jobs))
