"""The theorems' hypotheses, as checks.

Coq's types rule out some bad inputs, and for the rest its functions return something of which
nothing is proved. The mirror refuses both kinds. This module has no Coq twin.
"""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from numbers import Integral, Rational
from typing import Any

from verified_knn.reference.distance import Point


def require_natural(value: Any, name: str) -> int:
    """`value` as a Python integer, which cannot overflow as NumPy's can."""
    if not _is_natural(value):
        raise _not_natural(value, name)
    return int(value)


def require_positive(value: Any, name: str) -> int:
    """`value` as a Python integer, if it meets the hypothesis `0 < K` or `0 < k`."""
    if not _is_natural(value) or value < 1:
        raise ValueError(
            f"{name} is {value!r}, but the theorems need an integer with 0 < {name} "
            "(K counts neighbours, k counts dimensions)."
        )
    return int(value)


def require_point(values: Iterable[Any], name: str, k: int | None = None) -> Point:
    """`values` as a tuple of naturals, and of length `k` if that is given."""
    point = _coordinates(values, name)
    for axis, x in enumerate(point):
        if not _is_natural(x):
            raise _not_natural(x, f"{name}[{axis}]")
    _require_length(point, name, k)
    return tuple(map(int, point))


def require_points(data: Iterable[Iterable[Any]], name: str, k: int) -> tuple[Point, ...]:
    """`data` as tuples of naturals, if it meets the hypothesis that each has length `k`."""
    return tuple(require_point(values, f"{name}[{i}]", k) for i, values in enumerate(data))


def require_rational(value: Any, name: str) -> Fraction:
    """`value` as a fraction of Python integers, which cannot overflow as NumPy's can."""
    if not isinstance(value, Rational):
        raise ValueError(
            f"{name} is {value!r}, but these theorems speak of integers and fractions. "
            "verified_knn.spec.exact turns a float or a decimal into one without rounding."
        )
    return Fraction(int(value.numerator), int(value.denominator))


def require_vector(values: Iterable[Any], name: str, k: int | None = None) -> tuple[Fraction, ...]:
    """`values` as a tuple of rationals, and of length `k` if that is given."""
    vector = _coordinates(values, name)
    _require_length(vector, name, k)
    return tuple(require_rational(x, f"{name}[{axis}]") for axis, x in enumerate(vector))


def require_label(label: Hashable) -> None:
    """Refuse `None` as a label. Coq's labels are naturals, but only their equality matters."""
    if label is None:
        raise ValueError("A label is None, but None stands for a tied vote. Use another value.")


def _coordinates(values: Iterable[Any], name: str) -> tuple[Any, ...]:
    if not isinstance(values, Iterable):
        raise ValueError(f"{name} is {values!r}, but a point is a sequence of coordinates.")
    return tuple(values)


def _require_length(point: tuple[Any, ...], name: str, k: int | None) -> None:
    if k is not None and len(point) != k:
        raise ValueError(
            f"{name} has {len(point)} coordinates, but there are {k} dimensions. The theorems "
            "hold only for points of equal length. Fix or remove that point."
        )


def _is_natural(value: Any) -> bool:
    return isinstance(value, (int, Integral)) and int(value) >= 0  # `int` first, for speed


def _not_natural(value: Any, name: str) -> ValueError:
    return ValueError(
        f"{name} is {value!r}, but the theorems speak of natural numbers only. "
        "verified_knn.spec.embed turns negative numbers, floats and decimals into naturals."
    )
