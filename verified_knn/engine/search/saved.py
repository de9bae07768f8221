"""An index in a file, which docs/reference/index-format.md describes.

"index.json" has the rows, the ids and the parameters, and every later release must read it.
"search.json" has each part's `Layout`, field by field. It is used only by the same code on a
processor that lays points out in the same way, and is otherwise built again from the rows.
"""

import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from verified_knn._runtime.archive import Reader, Writer, replacing
from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Array, pieces
from verified_knn._runtime.jit import code_hash
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.products import HAS_QUICK_QUADS
from verified_knn.engine.filters.groups import Groups
from verified_knn.engine.filters.inverted import InvertedLists, Postings
from verified_knn.engine.filters.kd_tree import KDTree, Nodes
from verified_knn.engine.filters.projection import PrincipalAxes
from verified_knn.engine.filters.quantize import PANEL, Packed, Quantizer
from verified_knn.engine.filters.scan import Clusters, Scan, ScanRegion
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.search.ids import RowIds
from verified_knn.engine.search.metric_layouts import LAYOUTS
from verified_knn.engine.search.part import Part
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.convert import to_plain
from verified_knn.engine.table.rows import (
    TRAINING,
    MixedRows,
    Rows,
    SparseRows,
    arrays_of,
    exact,
    kind_of,
)
from verified_knn.engine.table.scaling import Scaling
from verified_knn.engine.table.stored import Stored
from verified_knn.engine.table.table import Table

FORMAT = 1
_TITLE = "verified-knn index"
# The classes that a `Layout` is made of are the only ones that a file can name.
_SCAN_CLASSES = Scan, ScanRegion, Clusters, Quantizer, Packed, PrincipalAxes
_FILTER_CLASSES = KDTree, Nodes, InvertedLists, Postings, *_SCAN_CLASSES
_CLASSES = *LAYOUTS.values(), *_FILTER_CLASSES, Groups, Stored, Scaling, SparseRows, MixedRows
# What zipfile, json and NumPy raise at bytes or fields that are not as `save_index` wrote them.
_FAULTS = (
    *(BadZipFile, EOFError, OSError, RuntimeError, struct.error),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def save_index(searcher: Searcher, path: Path) -> None:
    """Write the living rows and their search to `path`, or else leave that file as it was."""
    schema = searcher.schema
    columns = schema.columns and [_name(it, axis) for axis, it in enumerate(schema.columns)]
    with replacing(path) as file, ZipFile(file, "w") as archive:
        empty, members, ids = searcher.without_removed()
        parts, searches = [], []
        for part, positions, original, kind in members:
            layout = part.complete_layout()
            rows, dtype = (part.rows, None) if layout is None else layout.rows_as_kept()
            tables = {"rows": to_plain(rows), "original": to_plain(original)}
            parts.append(tables | {"dtype": dtype, "positions": positions})
            searches.append((layout and layout.without_caches(), kind))
        index = {
            "metric": searcher.metric.name,
            **searcher.options._asdict(),
            "n_jobs": None if searcher.n_jobs is None else int(searcher.n_jobs),
            "decimals": schema.decimals,
            "denominator": schema.denominator,
            "columns": columns,
            "ids": ids.all if ids.next_id > ids.living else None,
            "next_id": ids.next_id,
            "empty": {"rows": to_plain(empty.rows), "original": to_plain(empty.original)},
            "parts": parts,
            "search": _search_key() if all(layout for layout, _ in searches) else None,
        }
        writer = Writer(archive, file)
        writer.write("format.json", {"title": _TITLE, "format": FORMAT})
        writer.write("index.json", index)
        if index["search"]:
            writer.write("search.json", searches, _CLASSES)


def open_index(path: Path, check: bool) -> Searcher:
    """Map a saved index. With `check`, or before a rebuild, all of the file is verified."""
    with path.open("rb") as file:
        with _refusing(path):
            reader = Reader(ZipFile(file), file)
            head = reader.read("format.json")
            is_ours = head["title"] == _TITLE and type(head["format"]) is int
            _require(is_ours, "it has another title")
        if head["format"] > FORMAT:
            raise ValueError(
                f"{path} was saved in format {head['format']}, and this release reads formats up "
                f"to {FORMAT}. Upgrade verified-knn to open it."
            )
        with _refusing(path):
            index = reader.read("index.json")
            metric, options = index["metric"], (index["algorithm"], index["leaf_size"])
            is_built = index["search"] == _search_key()
            searches = reader.read("search.json", _CLASSES) if is_built else None
            rows, original = _tables_of(index["empty"])
            settings = index["decimals"], index["columns"], original, TRAINING, index["denominator"]
            empty, tables = Table(rows, *settings), [*map(_tables_of, index["parts"])]
            n, listed = sum(len(rows) for rows, _ in tables), _integers(index["ids"])
            ids = RowIds(n, n) if listed is None else RowIds(n, index["next_id"], listed)
            if check or not is_built:
                reader.verify()
                _require_consistent(index, n, empty.shape[1])
    if (known := METRICS.get(metric)) is None:
        raise ValueError(
            f"{path} has the metric {brief(metric)}, which this release lacks. Upgrade "
            "verified-knn to open it."
        )
    members = []
    for i, (saved, (rows, original)) in enumerate(zip(index["parts"], tables, strict=True)):
        if searches is None:
            rows = _as_given(rows, saved["dtype"])
        layout, kind = (None, kind_of(rows)) if searches is None else searches[i]
        part = Part(rows, known, *options, layout)
        if layout is not None and saved["dtype"] is None:
            part.rows = rows
        members.append((part, _integers(saved["positions"]), original, kind))
    return Searcher(empty, known, *options, index["n_jobs"]).holding(members, ids)


def _search_key() -> str:
    """Return a key of all that a built search depends on, besides the rows and the parameters."""
    processor = PANEL, HAS_QUICK_QUADS, sys.byteorder, np.finfo(np.longdouble).nmant
    return "-".join(map(str, (code_hash("engine"), *processor)))


def _name(name: Any, axis: int) -> Any:
    """Return a column's name in Python's own types, or raise if a file cannot hold it."""
    if isinstance(name, tuple):
        return tuple(_name(it, axis) for it in name)
    if name is None or isinstance(name, str | int | float):
        return name
    if isinstance(name, np.generic) and name.dtype.kind in "biuf":
        return name.item()
    raise ValueError(
        f"Column {axis} is named {brief(name)}, and a file holds only names that are text, numbers "
        "or tuples of those. Rename the columns, as with `frame.rename(columns=str)`."
    )


def _tables_of(described: dict[str, Any]) -> tuple[Rows, Rows | None]:
    """Return the "rows" and the "original" of a part in "index.json", without reading a cell."""

    def rows(plain: Any) -> Any:
        if not isinstance(plain, dict):
            return plain
        if "arrays" in plain:
            return MixedRows(plain["arrays"])
        starts, columns = _integers(plain["indptr"]), _integers(plain["indices"], np.int32)
        return SparseRows(starts, columns, plain["data"], plain["width"])

    return rows(described["rows"]), rows(described["original"])


def _integers(array: Array | None, dtype: type = np.int64) -> Any:
    """Return an array of `dtype` in this processor's order of bytes, or pass on None."""
    return None if array is None else array.astype(dtype, casting="equiv", copy=False)


def _as_given(rows: Rows, dtype: np.dtype[Any] | None) -> Rows:
    """Return the rows in the dtype that they were given in, ready for a build."""
    for values in arrays_of(rows):
        require_exact_mode(values, TRAINING)
    if dtype is None or not isinstance(rows, np.ndarray):
        return rows
    require_memory(rows.size * dtype.itemsize, "a copy of the training data")
    return rows.astype(dtype)


def _require_consistent(index: dict[str, Any], n: int, width: int) -> None:
    """Check what a build and the ids rely on, which a checksum cannot vouch for."""
    ids, next_id, places = index["ids"], index["next_id"], [np.arange(0)]
    are_ids = next_id == n if ids is None else ids.shape == (n,) and _rises(ids, next_id)
    _require(are_ids, "its ids are not those of its rows")
    for part in index["parts"]:
        rows, original = _tables_of(part)
        places.append(np.arange(len(rows)) if part["positions"] is None else part["positions"])
        _require(len(places[-1]) == len(rows) > 0 and _rises(places[-1], n), "a part is misplaced")
        for table in (rows,) if original is None else (rows, original):
            _require(table.shape == (len(rows), width), "its tables differ in shape")
            _require(_is_well_formed(table), "the arrays of a table do not agree")
            _require(all(map(_is_finite, arrays_of(table))), "a cell is not a finite number")
    _require(_rises(np.sort(np.concatenate(places)), n), "its parts overlap")


def _is_well_formed(rows: Rows) -> bool:
    if isinstance(rows, np.ndarray):
        return True
    if isinstance(rows, MixedRows):
        return all(column.shape == (len(rows),) for column in rows.columns)
    starts, columns = rows.starts, rows.columns
    return bool(
        starts[0] == 0
        and (starts[1:] >= starts[:-1]).all()
        and columns.shape == rows.values.shape == (starts[-1],)
        and ((columns >= 0) & (columns < rows.width)).all()
        and _rises(rows.owners() * rows.width + columns, len(rows) * rows.width)
    )


def _is_finite(values: Array) -> bool:
    if values.dtype == object:  # `exact` raises at a float that is not finite
        return all(isinstance(it, Real) and exact(it) == it for it in values.flat)
    return all(np.isfinite(values[run]).all() for run in pieces(values))


def _rises(numbers: Array, stop: int) -> bool:
    """Return whether the numbers rise strictly, from 0 or more to less than `stop`."""
    return bool((np.diff(numbers, prepend=-1, append=stop) > 0).all())


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise ValueError(
            f"Cannot open {path}: it is cut short, damaged, or not a file that `KNNIndex.save` "
            f"wrote ({type(error).__name__}: {error})."
        ) from error
