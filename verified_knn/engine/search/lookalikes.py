"""Rows that a filter takes for duplicates, since they differ only in what coordinates leave out.

That is in tiny or huge cells, or beyond the 53 bits of a double. Here such a group is split into
groups of true duplicates, and a query that meets it has them all listed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from verified_knn.engine.filters.base import Filter, group_sizes, grouped_slots
from verified_knn.engine.filters.candidates import OVERFLOWED, CandidateLists
from verified_knn.engine.filters.duplicates import group_duplicates
from verified_knn.engine.runtime.arrays import Bools, Ints
from verified_knn.engine.runtime.jit import kernel


class Lookalikes(NamedTuple):
    """A filter's slots, with each group that is split put in the order of its true duplicates."""

    rows: Ints  # the training row in each slot
    duplicates: Ints  # as in a `Filter`
    sizes: Ints  # at the first slot of each run of true duplicates, even of one, its size
    stops: Ints  # at the first slot of a split group, its end; at its other slots -1; elsewhere 0


def split_lookalikes(
    source: Filter, suspects: Bools, bits_of: Callable[[Ints], Ints]
) -> Lookalikes | None:
    """Looks in the groups whose first slots are `suspects`. None if their rows are truly equal."""
    slots, heads = grouped_slots(source.duplicates)
    slots, heads = (it[suspects[heads]] for it in (slots, heads))
    bits = bits_of(source.rows[slots])
    differ = (bits != bits[np.searchsorted(slots, heads)]).any(axis=1)
    if not differ.any():
        return None
    chosen = np.isin(heads, heads[differ])
    slots, heads = slots[chosen], heads[chosen]
    order, ends = group_duplicates(np.column_stack([heads, bits[chosen]]))
    runs = np.zeros(len(slots), np.int64)
    runs[ends[:-1]] = np.diff(ends)
    by_group = heads[order].argsort(kind="stable")
    rows, sizes, stops = source.rows.copy(), group_sizes(source), np.zeros_like(source.rows)
    rows[slots] = source.rows[slots[order[by_group]]]
    stops[slots], stops[heads] = -1, heads + sizes[heads]
    sizes[slots] = runs[by_group]
    firsts = (sizes > 1).nonzero()[0]
    return Lookalikes(rows, np.column_stack([firsts, sizes[firsts]]), sizes, stops)


@kernel
def list_lookalikes(groups: Lookalikes, lists: CandidateLists) -> None:
    """Replace what the filter listed of a split group by the first rows of each of its parts."""
    for query in range(len(lists.counts)):
        slots, scores, count = lists.slots[query], lists.scores[query], lists.counts[query]
        for i in range(lists.counts[query]):
            first, score = slots[i], scores[i]
            stop = groups.stops[first]
            if stop == 0 or score > lists.bounds[query]:
                continue
            scores[i] = np.nan  # within no bound
            while first < stop:
                size = min(groups.sizes[first], lists.copies[query])
                if count + size > len(slots):
                    lists.bounds[query], count = OVERFLOWED, 0
                    break
                for slot in range(first, first + size):
                    slots[count], scores[count] = slot, score
                    count += 1
                first += groups.sizes[first]
        lists.counts[query] = count
