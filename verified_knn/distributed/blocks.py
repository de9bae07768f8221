"""Dask collections as *blocks*: runs of whole rows, which stay uncomputed on the client.

Dask computes each collection by itself, and afresh at every use. Labels, answers and row numbers go
to rows by position, so they need a collection that gives its rows in one order every time.
"""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from inspect import isfunction
from itertools import accumulate, pairwise
from math import isnan
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from verified_knn._runtime.arguments import brief
from verified_knn.engine.internal import TRAINING, column_names, require_unmasked

# Every shuffle, join or sort of a data frame calls one of these functions of Dask's.
_REORDERS = re.compile(r"(dask|distributed)\..*(shuffle_(group|unpack)|merge_(chunk|unpack))")


def row_blocks(collection: Any, name: str = TRAINING, in_order: bool = True) -> list[Delayed]:
    """Return a block for each partition of a data frame, or each row of an array's chunks.

    With `in_order`, a collection whose rows have no fixed order is refused.
    """
    if not _is_chunked(collection):
        raise TypeError(
            f"Expected a Dask array or data frame for {name}, but got {type(collection).__name__}. "
            "Rows that fit in one process need only a KNNIndex or a VerifiedKNNClassifier."
        )
    if collection.ndim != 2 and (name == TRAINING or collection.ndim != 1):
        raise ValueError(
            f"Expected a 2-D table for {name}, with one row a point, but got {collection.ndim}-D."
        )
    chunks = collection.to_delayed()
    if in_order and _reorders(next(iter(getattr(chunks, "flat", chunks))).dask):
        raise ValueError(
            f"The rows of {name} come from a shuffle, a join or a sort, after which Dask may give "
            "them in another order at each use, but labels, answers and row numbers go by "
            "position. Give `fit` the whole frame and the name of its column of labels. Or fix "
            "the order before taking any columns, with `frame = frame.persist()` or by writing "
            "the frame to Parquet and reading it back."
        )
    if isinstance(chunks, list) or chunks.ndim == 1:
        return list(chunks)
    return [row[0] if len(row) == 1 else delayed(_side_by_side)(*row) for row in chunks]


def labelled_blocks(X: Any, y: Any) -> list[Delayed]:
    """Return a pair of rows and labels for each block. `y` is a column's name or the labels."""
    blocks = row_blocks(X, in_order=not isinstance(y, str))
    if isinstance(y, str):
        if (column_names(X) or []).count(y) != 1:
            raise ValueError(f"y={brief(y)} must name exactly one column of a data frame X.")
        return [delayed(_split_off)(block, y) for block in blocks]
    starts = _starts(X, blocks)
    if _is_chunked(y):
        labels = row_blocks(y, "y")
        label_starts = _starts(y, labels)
    else:
        require_unmasked(y, "y")
        if not hasattr(y, "__len__"):
            raise ValueError(f"y must be the labels or the name of their column, not {brief(y)}.")
        y = y if isinstance(y, list | tuple) or hasattr(y, "iloc") else np.asarray(y)
        labels = [delayed(_cut(y, *span), traverse=False) for span in pairwise(starts)]
        label_starts = [*starts[:-1], len(y)]
    if starts[-1] != label_starts[-1]:
        raise ValueError(
            f"X has {starts[-1]} rows but y has {label_starts[-1]}: inconsistent numbers of "
            "samples. Each row needs its own label."
        )
    pairs = []
    for block, (start, stop) in zip(blocks, pairwise(starts), strict=True):
        overlap = range(bisect_right(label_starts, start) - 1, bisect_left(label_starts, stop))
        pieces = [
            delayed(_cut)(labels[i], max(start - label_starts[i], 0), stop - label_starts[i])
            for i in overlap
        ]
        pairs.append(delayed(_pair_up)(block, *pieces))
    return pairs


@contextmanager
def require_stable_labels(y: Any) -> Iterator[None]:
    """Raise a `ValueError` if Dask labels differ before and after the enclosed work.

    Their source is then random, or was lost with a worker and computed again. Either way, the work
    may have met the rows in one order and the labels in another.
    """
    digests = [*map(delayed(digest_of), row_blocks(y, "y"))] if _is_chunked(y) else []
    before = dask.compute(*digests)
    yield
    if dask.compute(*digests) != before:
        raise ValueError(
            "y gave other labels when it was computed again, or gave them in another order, so "
            "they may have parted from their rows. Give `fit` the whole frame and the name of its "
            "column of labels, or use data that reads the same every time, such as Parquet files."
        )


def in_memory(rows: Any, name: str) -> Any:
    """Compute a Dask collection, whose rows must have a fixed order. Return others as they are."""
    if not _is_chunked(rows):
        return rows.compute() if dask.is_dask_collection(rows) else rows
    row_blocks(rows, name)  # for its checks
    return rows.compute()


def count_rows(block: Any) -> int:
    """Return the number of rows of a block, even a sparse one, which has no `len`."""
    return int(block.shape[0]) if hasattr(block, "shape") else len(block)


def digest_of(*arrays: Any) -> bytes:
    """Return a hash of the types, shapes and values of some arrays or series."""
    digest = hashlib.sha256()
    for array in map(np.asarray, arrays):
        digest.update(f"{array.dtype} {array.shape}".encode())
        if array.dtype.kind == "O" or array.dtype.type is np.longdouble:  # addresses, or padding
            digest.update(repr(array.tolist()).encode())
        else:
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.digest()


def _is_chunked(collection: Any) -> bool:
    return dask.is_dask_collection(collection) and hasattr(type(collection), "ndim")


def _reorders(part: Any) -> bool:
    """Return whether a graph, or a part of one, calls any of `_REORDERS`, even in a nested task."""
    if isinstance(part, Mapping):
        return any(map(_reorders, part.values()))
    if isinstance(part, list | tuple):
        return any(map(_reorders, part))
    if hasattr(type(part), "func"):  # a task or a partial
        return _reorders([part.func, getattr(part, "args", ())])
    return isfunction(part) and bool(_REORDERS.match(f"{part.__module__}.{part.__name__}"))


def _starts(collection: Any, blocks: list[Delayed]) -> list[int]:
    """Return each block's first row, then the total. Unknown sizes take a pass over the data."""
    sizes = collection.chunks[0] if hasattr(type(collection), "chunks") else [np.nan]
    if any(map(isnan, sizes)):
        sizes = dask.compute(*map(delayed(count_rows), blocks))
    return list(accumulate(map(int, sizes), initial=0))


def _side_by_side(*chunks: Any) -> Any:
    from dask.array.dispatch import concatenate_lookup  # knows sparse and masked chunks too

    leading = max(chunks, key=lambda chunk: getattr(chunk, "__array_priority__", 0))
    return concatenate_lookup.dispatch(type(leading))(chunks, axis=1)


def _split_off(frame: Any, label: str) -> tuple[Any, Any]:
    return frame.drop(columns=label), frame[label]


def _cut(labels: Any, start: int, stop: int) -> Any:
    return getattr(labels, "iloc", labels)[start:stop]


def _pair_up(rows: Any, *pieces: Any) -> tuple[Any, Any]:
    pieces = tuple(filter(count_rows, pieces))  # an empty one may be of any dtype
    if not pieces:
        return rows, []
    if all(hasattr(it, "iloc") for it in (rows, *pieces)):
        index = pieces[0].index.append([piece.index for piece in pieces[1:]])
        if not index.equals(rows.index) and Counter(index) == Counter(rows.index):
            raise ValueError(
                "y has the index of X in another order, but labels go to rows by position. "
                "Keep the labels in a column of X, and give its name as y."
            )
    join: Any = np.ma.concatenate  # which keeps a mask, to be refused
    return rows, pieces[0] if len(pieces) == 1 else join(pieces)
