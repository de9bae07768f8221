"""Changing one field of a certificate, at any depth."""

import copy
import math
from fractions import Fraction

REMOVED = object()
JUNK = [None, True, -1, 10**30, float("nan"), float("inf"), "", "1/0", "1e999999999", [], [[]], {}]


def places(value, path=()):
    """The path and value of every field, at every depth."""
    children = enumerate(value) if isinstance(value, list) else ()
    for name, child in value.items() if isinstance(value, dict) else children:
        yield (*path, name), child
        yield from places(child, (*path, name))


def near_misses(value):
    """Values of the same kind that are wrong by as little as can be."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value - 1, value + 1, value + 0.5, float(value), str(value)]
    if isinstance(value, float):
        return [math.nextafter(value, side) for side in (-math.inf, math.inf)]
    if isinstance(value, list):
        return [value[1:], value + value[-1:]]
    if isinstance(value, dict):
        return [value | {"unchecked": 1}]
    if value is None:
        return [0, "a", "b"]
    if value.replace(".", "").isdigit():
        return [str(Fraction(value) + Fraction(1, 10**30))]
    words = [
        "a",
        "b",
        "manhattan",
        "chebyshev",
        "cosine",
        "uniform",
        "distance",
        "float64",
        "pruning",
    ]
    return [value[:-1], value.upper(), *(word for word in words if word != value)]


def forgeries(certificate):
    """The certificate with each field in turn falsified, malformed or missing."""
    for path, value in places(certificate):
        for other in [*near_misses(value), *JUNK, REMOVED]:
            if repr(other) != repr(value):
                yield path, replaced(certificate, path, other)


def replaced(original, path, value):
    parent = forged = copy.deepcopy(original)
    for name in path[:-1]:
        parent = parent[name]
    if value is REMOVED:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return forged


def as_older(certificate):
    """The certificate as version 4 has it, with no description of its model."""
    older = replaced(certificate, ("data", "hash_version"), 2) | {"version": 4}
    if preparation := older.pop("model").get("preparation"):
        query = {"query": older.pop("query")} if "query" in older else {}
        older["preparation"] = preparation | query
    return older


def as_version_1(certificate, data):
    """A dense prediction about `data` as the first release wrote it."""
    for path in (("claim", "reported_distances"), ("claim", "reported_rounding"), ("model",)):
        certificate = replaced(certificate, path, REMOVED)
    return replaced(certificate, ("data", "sha256"), data.sha256) | {"version": 1}
