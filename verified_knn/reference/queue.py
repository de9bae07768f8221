"""The bounded max-priority queue, held in a tuple. Coq: Queue.v."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TypeVar

A = TypeVar("A")


def insert(x: A, pq: Sequence[A]) -> tuple[A, ...]:
    """The queue with `x` in front.

    Coq: `insert`.
    """
    return (x, *pq)


def delete_max(key: Callable[[A], int], pq: Sequence[A]) -> tuple[A, tuple[A, ...]] | None:
    """The first item with the greatest key, and the others; `None` for an empty queue.

    Coq: `delete_max`. Iterates where Coq recurses.

    >>> delete_max(abs, (2, 1, 5, 3))
    (5, (1, 2, 3))
    """
    if not pq:
        return None
    champion, *rest = pq
    highest = key(champion)
    for place, priority in enumerate(map(key, rest)):
        if priority > highest:  # a beaten champion takes its victor's place
            champion, rest[place], highest = rest[place], champion, priority
    return champion, tuple(rest)


def peek_max(key: Callable[[A], int], pq: Sequence[A]) -> A | None:
    """The item that `delete_max` would remove.

    Coq: `peek_max`. Does not build the rest of the queue.
    """
    return max(pq, key=key, default=None)


def insert_bounded(K: int, key: Callable[[A], int], x: A, pq: Sequence[A]) -> tuple[A, ...]:
    """Insert `x`, and then delete the max if there are more than `K` items.

    Coq: `insert_bounded`.
    """
    grown = insert(x, pq)
    if len(grown) > K and (deleted := delete_max(key, grown)):
        return deleted[1]
    return grown


def pq_to_list(key: Callable[[A], int], pq: Sequence[A]) -> tuple[A, ...]:
    """The queue's items, greatest key first.

    Coq: `pq_to_list`. Iterates where Coq recurses, and computes each key once.
    """
    keyed = tuple((key(x), x) for x in pq)
    items = []
    while deleted := delete_max(itemgetter(0), keyed):
        (_, top), keyed = deleted
        items.append(top)
    return tuple(items)
