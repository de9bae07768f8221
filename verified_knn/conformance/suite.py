"""The cases of a run: the small ones of `random_case`, large ones, or some from a user's table."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle, islice
from random import Random
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import DTypeLike

from verified_knn.conformance.cases import Case, random_case
from verified_knn.conformance.tables import case_from_table
from verified_knn.conformance.tiers import OWN_TIERS, TIERS, Array

SMALL_CASES_FIRST = 40  # in each tier. After these, every other case is large.
# Each side of every size of vector register, and of three registers.
WIDTHS = [size + step for size in (4, 8, 16, 24, 32, 48, 64, 96, 128) for step in (-1, 0, 1)] + [
    130
]


class CaseSize(NamedTuple):
    rows: int
    width: int
    K: int
    classes: int


def _wide(random: Random, turn: int) -> CaseSize:
    return CaseSize(random.randint(10, 24), WIDTHS[turn % len(WIDTHS)], random.randint(1, 5), 3)


def _many_rows(random: Random, turn: int) -> CaseSize:
    rows = (300, 600, 1200, 4200)[turn % 4] + random.randint(0, 64)
    return CaseSize(rows, random.randint(1, 3), random.randint(1, 9), 3)


def _many_classes(random: Random, turn: int) -> CaseSize:
    classes = (12, 40, 100, 300, 700)[turn % 5]
    return CaseSize(max(100, classes), 2, random.choice([1, 1, 5, 20, 80]), classes)


def _large_k(random: Random, turn: int) -> CaseSize:
    K = (40, 140, 280, 560, 1100)[turn % 5] + random.randint(0, 32)
    return CaseSize(K + random.randint(0, K // 2), 2, K, random.choice([2, 2, 3]))


LARGE: dict[str, Callable[[Random, int], CaseSize]] = {
    "wide": _wide,
    "many rows": _many_rows,
    "many classes": _many_classes,
    "large K": _large_k,
}
_TURNS = ("wide", "many rows", "wide", "many classes", "wide", "large K")


@frozen
class Suite:
    """The cases of a run, `size` in each tier. A larger suite begins with a smaller one's cases."""

    tiers: Sequence[str]
    metrics: Sequence[str]
    dtype: DTypeLike
    size: int
    seed: int
    data: tuple[Array, Array] | None = None

    def cases(self, tier: str) -> Iterator[Case]:
        return islice(self._endless(tier), self.size)

    def _endless(self, tier: str) -> Iterator[Case]:
        random = Random(f"{self.seed} {tier}")
        while self.data:
            yield case_from_table(random, *self.data, self.metrics)
        for _ in range(SMALL_CASES_FIRST):
            yield random_case(random, tier, self.metrics, self.dtype)
        turns = {family: count() for family in LARGE}
        for family in cycle(_TURNS):
            yield self._large_case(random, tier, family, next(turns[family]))
            yield random_case(random, tier, self.metrics, self.dtype)

    def _large_case(self, random: Random, tier: str, family: str, turn: int) -> Case:
        n, width, K, classes = LARGE[family](random, turn)
        # In turn, so that the three tiers try each size under each of three metrics.
        metric = self.metrics[(turn + list(TIERS).index(tier)) % len(self.metrics)]
        values = random.choice(OWN_TIERS.get(metric, TIERS)[tier])
        queries = 4 if family == "wide" else 2
        rng = np.random.default_rng(random.getrandbits(32))
        points = values(rng, (queries + n, width), np.dtype(self.dtype))
        if family == "wide" and turn < len(WIDTHS):
            # One column among a hundred seldom decides. Here the first, the last and one more do.
            constant = np.delete(np.arange(width), [0, int(rng.integers(width)), width - 1])
            points[:, constant] = points[0, constant]
        # Unequal classes, so that a count of votes grows large and the highest label often wins.
        shares = rng.random(classes)
        shares[-1] += classes / 8
        y = rng.choice(classes, size=n, p=shares / shares.sum())
        return Case(points[queries:], y, points[:queries], K, metric, family)
