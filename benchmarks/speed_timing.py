"""Timing calls against each other, and printing the results."""

import math
import time
from collections.abc import Callable, Iterable


def race(
    calls: dict[str, Callable[[], object]], clock=time.process_time, rounds: int = 3
) -> dict[str, float]:
    """The best time of each call, in seconds."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            start = clock()
            call()
            best[name] = min(best[name], clock() - start)
    return best


def table(header: str, rows: Iterable[list[str]]) -> None:
    print(f"\n| {header} |\n|{'---|' * (header.count('|') + 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
