"""The rows of an index as its own queries: each is left out of its answer, with its whole group."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Bools, Ints, spans
from verified_knn.engine.search.ids import RowIds
from verified_knn.engine.table.convert import require_unmasked

_BATCH_ENTRIES = 2**22  # in the lists of one batch


class OwnRows:
    """Some rows of an index, as queries. Query i is the row at `positions[i]`, and those rise.

    `groups` has a whole number from 0 for every position. Without it, each row is its own group.
    """

    def __init__(self, positions: Ints, groups: Ints | None = None) -> None:
        self.positions, self.groups = positions, groups

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def sizes(self) -> Ints:
        """The number of rows in each group."""
        return np.ones(1, np.int64) if self.groups is None else np.bincount(self.groups)

    def are_apart(self, queries: Ints, rows: Ints) -> Bools:
        """Return whether each row is outside its query's group. The two arrays are broadcast."""
        own, groups = self.positions.take(queries), self.groups
        return np.asarray(own != rows if groups is None else groups.take(own) != groups.take(rows))

    def left_out(self, queries: Ints) -> tuple[Ints, Ints]:
        """Return pairs, as two arrays, of an index into `queries` and a row of that one's group."""
        places, own = np.arange(len(queries)), self.positions[queries]
        if self.groups is None:
            return places, own
        (rows, ends), groups = self._by_group, self.groups[own]
        sizes, stops = self.sizes[groups], ends[groups]
        return places.repeat(sizes), rows[spans(stops - sizes, stops)]

    @cached_property
    def _by_group(self) -> tuple[Ints, Ints]:
        """All the positions in the order of their groups, and where each group ends among them."""
        assert self.groups is not None
        return self.groups.argsort(), self.sizes.cumsum()

    def batches(self, queries: Ints, K: int) -> Iterator[tuple[Ints, int, Ints | None]]:
        """Yield some of these queries, how many rows to ask for, and the positions to search.

        A query in a small group asks all the positions (None) for enough rows to spare its group.
        A large group is worth a mask of its own.
        """
        if self.groups is None:
            yield queries, K + 1, None
            return
        groups = self.groups[self.positions[queries]]
        sizes = self.sizes[groups]
        is_large = sizes > 32 + math.isqrt(len(self.groups) // 8)
        for group in np.unique(groups[is_large]):
            yield queries[groups == group], K, (self.groups != group).nonzero()[0]
        bits = np.where(is_large, -1, np.frexp(sizes - 1)[1])
        for bit in np.unique(bits[~is_large]):
            alike, wanted = queries[bits == bit], K + int(sizes[bits == bit].max())
            for some in np.array_split(alike, len(alike) * wanted // _BATCH_ENTRIES + 1):
                yield some, wanted, None

    def require_others(self, K: int) -> None:
        """Raise a ValueError unless every row has K rows outside its group."""
        if self.groups is not None and (others := len(self.groups) - self.sizes.max()) < K:
            first = int((self.groups == self.sizes.argmax()).argmax())
            raise ValueError(
                f"n_neighbors = {K}, but only {others:,} training rows are outside the group of "
                f"row {first:,}. Ask for fewer neighbours."
            )


def read_groups(given: Any, ids: RowIds, has_queries: bool) -> OwnRows:
    """Make all living rows queries, from a group name for each of them or each id given out."""
    if has_queries:
        raise ValueError(
            "groups is for leave-one-out, where the rows are their own queries. Pass None for the "
            "queries."
        )
    require_unmasked(given, "groups")
    names = np.asarray(given, None if hasattr(given, "__array__") else object)
    if names.shape not in ((ids.living,), (ids.next_id,)):
        by_id = f", or for each of the {ids.next_id:,} ids given out" * (ids.next_id > ids.living)
        raise ValueError(
            f"groups must have one entry for each of the {ids.living:,} rows{by_id}, but has shape "
            f"{names.shape}."
        )
    names = names[ids.all] if len(names) > ids.living else names
    if names.dtype == object:
        codes: dict[object, int] = {}
        groups = np.fromiter((codes.setdefault(it, len(codes)) for it in names), np.int64)
        is_missing = np.fromiter(map(_is_missing, codes), bool)[groups]
    else:
        groups, is_missing = np.unique(names, return_inverse=True)[1], names != names
    if is_missing.any():
        row = int(is_missing.argmax())
        raise ValueError(
            f"The group of the row with id {ids.all[row]:,} is {brief(names[row])}. Give a row "
            "that belongs with no other a group of its own."
        )
    return OwnRows(np.arange(ids.living), groups)


def _is_missing(name: Any) -> bool:
    """Return whether a name is None, NaN, or the NA of pandas, whose comparisons give NA again."""
    is_itself = name == name
    return name is None or not (isinstance(is_itself, bool | np.bool_) and is_itself)
