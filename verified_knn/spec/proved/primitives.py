"""What the generated code uses in place of Coq's arithmetic and recursion over lists.

coq_reference/checker/ExtractPython.v says which Coq function each stands for. They are trusted
to return the same, and are tested against what Coq computes for those functions.
"""

import math
import operator
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import compress
from typing import Any

Items = Sequence[Any]
Function = Callable[..., Any]

__all__ = ["partial"]

add, sub, mul, neg = operator.add, operator.sub, operator.mul, operator.neg
eq, le, lt = operator.eq, operator.le, operator.lt
first, second = operator.itemgetter(0), operator.itemgetter(1)
absolute, least, greatest, length, total, cached = abs, min, max, len, sum, cache
_TOP_BIT = bytes(byte >> 7 for byte in range(256))


def same(n: int) -> int:
    return n


def natural_sub(a: int, b: int) -> int:
    return max(a - b, 0)


def to_positive(n: int) -> int:
    return max(n, 1)


def div(a: int, b: int) -> int:
    return a // b if b else 0


def modulo(a: int, b: int) -> int:
    return a % b if b else a


def power(base: int, exponent: int) -> Any:
    return base**exponent if exponent >= 0 else 0


def log2(n: int) -> int:
    return max(n, 1).bit_length() - 1


def sqrt(n: int) -> int:
    return math.isqrt(max(n, 0))


def append(a: Items, b: Items) -> Items:
    return [*a, *b]


def tail(items: Items) -> Items:
    return items[1:]


def last(items: Items, default: Any) -> Any:
    return items[-1] if items else default


def nth(place: int, items: Items, default: Any) -> Any:
    return items[place] if place < len(items) else default


def firstn(n: int, items: Items) -> Items:
    return items[:n]


def seq(start: int, n: int) -> Items:
    return range(start, start + n)


def map1(f: Function, items: Items) -> Items:
    return list(map(f, items))


def map2(f: Function, a: Items, b: Items) -> Items:
    return list(map(f, a, b))


def keep(test: Function, items: Items) -> Items:
    return list(filter(test, items))


def forall(test: Function, items: Items) -> bool:
    return all(map(test, items))


def exists(test: Function, items: Items) -> bool:
    return any(map(test, items))


def fold_left(f: Function, items: Items, start: Any) -> Any:
    return reduce(f, items, start)


def fold_right(f: Function, start: Any, items: Items) -> Any:
    return reduce(lambda rest, item: f(item, rest), reversed(items), start)


def maximum(items: Items) -> Any:
    return max([0, *items])


def distinct(items: Items) -> Items:
    """Return the items without repeats, keeping the last of equal ones."""
    return list(dict.fromkeys(reversed(items)))[::-1]


def count(items: Items) -> Function:
    return defaultdict(int, Counter(items)).__getitem__


def lookup(pairs: Items) -> Function:
    return defaultdict(int, reversed(pairs)).__getitem__


def group(key: Function, items: Items) -> Function:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return lambda c: groups.get(c, ())


def sort_by(key: Function, items: Items) -> Items:
    return sorted(items, key=key)


def pack(items: Items) -> int:
    lanes = struct.pack(f"<{len(items)}I", *[item % 2**32 for item in items])
    return int.from_bytes(lanes, "little")


def flagged(n: int, items: Items) -> Items:
    lanes = (n & ((1 << 32 * len(items)) - 1)).to_bytes(4 * len(items), "little")
    return list(compress(items, lanes[3::4].translate(_TOP_BIT)))


def above_half(lanes: int) -> Function:
    top_bits = int.from_bytes(b"\0\0\0\x80" * lanes, "little")

    def cut_down(n: int) -> int:
        tops = n & top_bits
        return n & (tops - (tops >> 31))

    return cut_down
