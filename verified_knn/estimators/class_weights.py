"""The argument `class_weight`, as exact numbers."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from verified_knn._runtime.arguments import brief, is_nonnegative
from verified_knn._runtime.arrays import Array, Ints
from verified_knn.engine.internal import exact

# Beyond this the shares of a vote, which are doubles, could lose a whole class to underflow.
_WIDEST_RATIO = 10**100


def class_weights(
    class_weight: Any, classes: list[Array], sizes: list[Ints], check_keys: bool
) -> list[list[Fraction]]:
    """For each output, the weight of each of its classes. `sizes` counts their rows."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return list(map(_balanced, sizes))
    given = [class_weight] if isinstance(class_weight, Mapping) else class_weight
    if not isinstance(given, list | tuple) or not all(isinstance(it, Mapping) for it in given):
        raise ValueError(
            f"class_weight={brief(class_weight)} is not offered. Use None, 'balanced' or a dict "
            "from class to weight."
        )
    if len(given) != len(classes):
        raise ValueError(
            f"class_weight needs a dict for each of the {len(classes)} columns of y, in a list, "
            f"but has {len(given)}."
        )
    return [_listed(*pair, check_keys) for pair in zip(given, classes, strict=True)]


def _balanced(sizes: Ints) -> list[Fraction]:
    """A class with no rows casts no vote, and is given 1."""
    total, present = int(sizes.sum()), int(np.count_nonzero(sizes))
    return [Fraction(total, present * size) if size else Fraction(1) for size in sizes.tolist()]


def _listed(given: Mapping[Any, Any], classes: Array, check_keys: bool) -> list[Fraction]:
    labels = classes.tolist()
    for label, weight in given.items():
        if not is_nonnegative(weight) or weight in (0, math.inf):
            raise ValueError(
                f"class_weight gives {brief(weight)} to class {label!r}, but a weight must be a "
                "finite number above 0. To leave a class out, drop its rows."
            )
    # A fold may lack a class, so a spare key is an error only where it could be a misspelling.
    spare, unlisted = given.keys() - set(labels), [it for it in labels if it not in given]
    if check_keys and spare and unlisted:
        raise ValueError(
            f"class_weight has {min(map(repr, spare))}, which is not a class of y, and lacks the "
            f"class {unlisted[0]!r}. Correct the key, or list every class."
        )
    weights = [Fraction(exact(given.get(label, 1))) for label in labels]
    if max(weights) > _WIDEST_RATIO * min(weights):
        raise ValueError(
            f"class_weight makes class {labels[weights.index(max(weights))]!r} over 1e100 times as "
            f"heavy as class {labels[weights.index(min(weights))]!r}. Use a smaller ratio."
        )
    return weights
