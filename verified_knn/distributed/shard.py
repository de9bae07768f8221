"""What a worker keeps: the index of one block of rows. It numbers them from 0."""

from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Array, Ints
from verified_knn.distributed.blocks import count_rows, digest_of
from verified_knn.engine import KNNIndex, RadiusGraph
from verified_knn.engine.internal import (
    TRAINING,
    Nearest,
    Rows,
    Schema,
    SparseRows,
    Table,
    Ties,
    to_plain,
)

_CELL_BYTES = 10  # a filter holds up to a double and a 16-bit integer
_INDEX_BYTES = 64  # for each row, beside its cells


@frozen(eq=False)
class ShardFacts:
    """What the client knows of a shard.

    Attributes:
        digest: A hash of its rows and labels.
        classes: The labels that it has, sorted. Its codes are positions among these.
        class_sizes: How many of its rows have each.
    """

    n_rows: int
    schema: Schema
    is_sparse: bool
    row_bytes: float
    digest: bytes
    classes: Array
    class_sizes: Ints


class Shard:
    """The index and label codes of one block. Its answers hold the narrowest integers that fit.

    Dask may write a shard to disk or move it. Its index is then built again at the next use.
    """

    def __init__(self, table: Table, options: dict[str, Any], classes: Array, codes: Ints) -> None:
        arrays = _arrays(table.rows)
        self.facts = ShardFacts(
            n_rows=len(table),
            schema=table.schema,
            is_sparse=isinstance(table.rows, SparseRows),
            row_bytes=row_bytes(table),
            digest=digest_of(*arrays, classes, codes),
            classes=classes,
            class_sizes=np.bincount(codes),
        )
        self._codes = _narrow(codes)
        self._bytes = int(
            _CELL_BYTES * sum(it.size for it in arrays)
            + len(table) * self.facts.row_bytes  # the rows as given, which `fetch` keeps
            + len(table) * _INDEX_BYTES
        )
        self._index: KNNIndex | dict[str, Any] = KNNIndex(table, **options)  # type: ignore[arg-type]
        self._lock = Lock()

    def nearest(self, queries: Table, K: int, with_levels: bool, with_ties: bool) -> Nearest:
        """Return each query's nearest rows, up to K, with their label codes if it has labels."""
        labels, K = self._codes if with_ties else None, min(K, self.facts.n_rows)
        distances, rows, levels, _, ties = self._searcher().nearest(
            queries, K, labels, True, with_levels
        )
        codes = self._codes[rows] if len(self._codes) else None
        levels = None if levels is None else _narrow(levels)
        return Nearest(distances, _narrow(rows), levels, codes, ties and Ties(*map(_narrow, ties)))

    def within(self, queries: Table, radius: Array, inclusive: bool) -> RadiusGraph:
        starts, rows, distances = self._searcher().within(queries, radius, inclusive)
        return RadiusGraph(_narrow(starts), _narrow(rows), distances)

    def count_within(self, queries: Table, radius: Array, inclusive: bool) -> Ints:
        return _narrow(self._searcher().count_within(queries, radius, inclusive))

    def fetch(self, rows: Ints) -> Rows:
        fetched: Rows = self._searcher().table.rows[rows]
        return fetched

    def __sizeof__(self) -> int:
        """Estimate the bytes held, from which Dask decides what to spill and what to move."""
        return self._bytes

    def __getstate__(self) -> tuple[Any, ...]:
        index = self._index
        stored = index if isinstance(index, dict) else index.__getstate__()
        return self.facts, self._codes, self._bytes, stored

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        """Restore all but the index, since building that would stall the worker's event loop."""
        self.facts, self._codes, self._bytes, self._index = state
        self._lock = Lock()

    def _searcher(self) -> Any:
        with self._lock:
            if isinstance(self._index, dict):
                index = KNNIndex.__new__(KNNIndex)
                index.__setstate__(self._index)
                self._index = index
            return self._index.searcher


def build_shard(block: Any, number: int, options: dict[str, Any], labelled: bool) -> Shard | None:
    """Index a block, or return `None` if it is empty. If `labelled`, it is (rows, labels)."""
    rows, labels = block if labelled else (block, None)
    if not count_rows(rows):
        return None
    table = Table.read(rows, f"block {number} of {TRAINING}", options["decimals"])
    classes = codes = np.empty(0, np.int64)
    if labelled:
        try:
            classes, codes = _encode(labels, len(table))
        except ValueError as error:
            raise ValueError(f"In block {number} of {TRAINING}: {error}") from None
    return Shard(table, options, classes, codes)


def facts_of(shard: Shard | None) -> ShardFacts | None:
    return None if shard is None else shard.facts


def ask(shard: Shard | None, digest: bytes, request: Callable[[Shard], Any]) -> Any:
    """Return `request(shard)`, or raise a `RuntimeError` unless the shard still has this digest.

    Dask builds a lost shard again from its source, which may not give the same rows twice.
    """
    if shard is None or shard.facts.digest != digest:
        raise RuntimeError(
            "A shard was lost and built again, but its source gave other rows or labels, or gave "
            "them in another order, so row numbers would have changed their meaning. Build the "
            "index again, from data that reads the same every time, such as Parquet files."
        )
    return request(shard)


def row_bytes(table: Table) -> float:
    return sum(it.nbytes for it in _arrays(table.rows)) / max(len(table), 1)


def _encode(labels: Any, n: int) -> tuple[Array, Ints]:
    from verified_knn.estimators.labels import encode_labels  # here, since it loads scikit-learn

    if count_rows(labels) != n:
        raise ValueError(
            f"It has {n} rows and {count_rows(labels)} labels, so the chunks of X or y are not of "
            "the sizes that they declare. `compute_chunk_sizes()` corrects an array's."
        )
    return encode_labels(labels)


def _arrays(rows: Rows) -> list[Array]:
    if isinstance(rows, np.ndarray):
        return [rows]
    plain = to_plain(rows)
    return [np.asarray(it) for it in plain.get("arrays", plain.values())]


def _narrow(naturals: Array) -> Array:
    return naturals.astype(np.min_scalar_type(naturals.max(initial=0)))
