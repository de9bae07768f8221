"""The ids of an index's rows. Until its first change they are the row numbers of a `Searcher`."""

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np

from verified_knn.engine.runtime.arguments import brief
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.search.segmented import SegmentedSearcher, unknown_id
from verified_knn.engine.table.convert import require_unmasked


def ids_at(searcher: Sized, positions: Ints) -> Ints:
    """The ids of the rows that this searcher has found."""
    return searcher.ids_at(positions) if isinstance(searcher, SegmentedSearcher) else positions


def next_id_of(searcher: Sized) -> int:
    return searcher.next_id if isinstance(searcher, SegmentedSearcher) else len(searcher)


def read_ids(given: Any, next_id: int) -> Ints:
    """One id or any collection of them, each once and rising."""
    require_unmasked(given, "the ids")
    if isinstance(given, Iterable) and not hasattr(given, "__array__"):
        # Through objects, since numpy would read True as 1 beside a number.
        given = np.array(given if isinstance(given, str | bytes) else list(given), object)
    ids = np.asarray(given).reshape(-1)
    if ids.dtype.kind not in "iu":
        for each in ids.tolist() if ids.dtype.kind not in "mM" else ids:
            if isinstance(each, bool | np.timedelta64) or not isinstance(each, int | np.integer):
                advice = " For a mask, pass `ids[mask]`." * isinstance(each, bool | np.bool_)
                raise ValueError(
                    f"An id must be a whole number, but {brief(each)} was given.{advice}"
                )
    if len(unknown := ids[(ids < 0) | (ids >= next_id)] if len(ids) else ids):
        raise unknown_id(int(unknown[0]), next_id)
    ids = np.sort(ids.astype(np.int64))
    return ids[np.diff(ids, prepend=-1) > 0]
