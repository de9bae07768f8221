"""Selection by rank. Coq: QuickSelect.v."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from verified_knn.reference.hypotheses import require_natural

A = TypeVar("A")


def partition3(
    pivot: A, items: Iterable[A], le: Callable[[A, A], bool]
) -> tuple[tuple[A, ...], tuple[A, ...], tuple[A, ...]]:
    """Split the items, keeping their order, into those below, level with and above the pivot.

    Coq: `partition3`. Makes one pass where Coq makes three.
    """
    below, level, above = [], [], []
    for x in items:
        if not le(x, pivot):
            above.append(x)
        elif le(pivot, x):
            level.append(x)
        else:
            below.append(x)
    return tuple(below), tuple(level), tuple(above)


def quick_select(
    i: int, items: Iterable[A], le: Callable[[A, A], bool]
) -> tuple[tuple[A, ...], A, tuple[A, ...]] | None:
    """The `i` lowest of `items`, the item of rank `i` (from 0), and the rest; `None` if too few.

    `le(x, y)` says whether `x` is at most `y`.

    Coq: `quick_select`. Iterates where Coq recurses: sorted input would nest a call for each
    item. The locals `before` and `after` gather what Coq appends on its way back out.

    >>> quick_select(2, [5, 9, 1, 7], lambda x, y: x <= y)
    ((1, 5), 7, (9,))
    """
    i = require_natural(i, "i")
    rest = tuple(items)
    before: tuple[A, ...] = ()
    after: tuple[A, ...] = ()
    while rest:
        pivot = rest[0]
        below, level, above = partition3(pivot, rest[1:], le)
        if i < len(below):
            rest, after = below, (pivot, *level, *above, *after)
        elif len(below) + len(level) < i:
            i -= len(below) + len(level) + 1
            rest, before = above, (*below, pivot, *level, *before)
        else:
            j = i - len(below)
            return (*below, *level[:j], *before), pivot, (*level[j:], *above, *after)
    return None
