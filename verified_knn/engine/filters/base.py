"""What the filters have in common: how they store points, and what they are asked."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from verified_knn.engine.filters.candidates import CandidateLists
from verified_knn.engine.runtime.arrays import Floats, Ints

# Calls a job on slices that together cover the queries, perhaps from several threads.
Spread = Callable[[Callable[[slice], None]], object]


class Points(NamedTuple):
    """Coordinates by slot: `flat[slot * slot_stride + axis * axis_stride]`."""

    flat: Floats
    slot_stride: int
    axis_stride: int
    rows: Ints  # the training row in each slot


class Filter(Protocol):
    """Finds the candidates for the exact stage."""

    rows: Ints  # the training row in each slot
    duplicates: Ints  # (s, 2): the first slot and the size of each run of slots kept as one
    block_size: int  # how many queries it likes to get at a time
    spare_room: int  # in a query's first list, beyond four times K

    def visiting_order(self, queries: Any, spread: Spread) -> Ints:
        """The order in which these queries are answered quickest."""

    def collect(self, queries: Any, lists: CandidateLists) -> object:
        """Offer to the lists every point that may be within each query's bound."""


def grouped_slots(duplicates: Ints) -> tuple[Ints, Ints]:
    """Every slot that is in a group of duplicates, and beside it the first slot of that group."""
    firsts, sizes = duplicates.T
    heads = np.repeat(firsts, sizes)
    return heads + np.arange(len(heads)) - np.repeat(sizes.cumsum() - sizes, sizes), heads


def group_sizes(source: Filter) -> Ints:
    """By slot: 1 for a lone row, a group's size at its first slot, and 0 at its others."""
    sizes = np.ones_like(source.rows)
    sizes[grouped_slots(source.duplicates)[0]] = 0
    sizes[source.duplicates[:, 0]] = source.duplicates[:, 1]
    return sizes
