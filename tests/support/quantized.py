"""Run the quantized bounds for Euclidean distance by themselves, on points already centred."""

from typing import NamedTuple

import numpy as np

from verified_knn._runtime.products import BIAS
from verified_knn.engine.error_bounds import INT16_ERROR
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.filters.pending import WAITING, new_pending
from verified_knn.engine.filters.quantize import PANEL, PRECISIONS, STEP, TILE, Quantizer
from verified_knn.engine.filters.scan import _scan
from verified_knn.engine.metrics import EUCLIDEAN
from verified_knn.engine.table.stored import Stored


class InBytes(NamedTuple):
    steps: np.ndarray  # (points, columns and padding), without the bias
    facts: np.ndarray  # (5, points), as doubles


def pack(points, precision, group):
    quantizer = Quantizer(np.zeros(points.shape[1]), 1.0, INT16_ERROR)
    scratch, packed = PRECISIONS[precision].room_for(*points.shape, group)
    job = Stored.of(points), np.arange(len(points)), 0, len(points)
    PRECISIONS[precision].fill(quantizer, *job, scratch, packed)
    return packed


def in_16_bits(point):
    """Its whole coordinates, what 1 stands for in them, and the slack of a dot product."""
    packed = pack(point[None], "int16", 1)
    steps = packed.items.ravel().view(np.int16)[: len(point)].astype(np.int64)
    return steps, packed.facts[STEP, 0], packed.slack


def in_bytes(points, group):
    """As training rows for `PANEL`, and as queries for `TILE`."""
    items, facts, *_ = pack(points, "int8", group)
    cells = items.transpose(0, 2, 1).reshape(-1, items.shape[1])[: len(points)].copy()
    steps = cells.view(np.int8) if group == TILE else cells.view(np.uint8).astype(int) - BIAS
    return InBytes(steps.astype(np.int64), facts[:, : len(points)].astype(np.float64))


def lowered_scores(rows, queries, precision="int8"):
    """By query and row, less each query's own offset. There are at most 256 rows."""
    panels, tiles, m = pack(rows, precision, PANEL), pack(queries, precision, TILE), len(queries)
    ids = np.arange(m)
    pending = new_pending(ids, ids, tiles.facts, 1.0, range(len(rows)), 256, False)
    request = Request(0, 1.0, np.zeros((1, 3)), np.empty(0, np.int32), 0)
    job = EUCLIDEAN, PRECISIONS[precision], panels, tiles, Stored.of(rows), queries, request
    no_guess, scratch = (0, 0.0), (np.empty(0), np.empty(TILE * PANEL, np.float32))
    _scan(*job, np.full(m, np.inf), pending, *no_guess, 1, *scratch, 0, len(panels.items))
    assert (pending.counts[WAITING, :m] == len(rows)).all()  # only a NaN fails that bound
    return pending.lowered[:, : len(rows)].astype(np.float64)
