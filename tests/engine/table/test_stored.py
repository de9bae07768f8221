"""Halves and signed bytes, which kernels read as they are."""

import numpy as np
import pytest
from numba import njit

from verified_knn import KNNIndex
from verified_knn._runtime import simd
from verified_knn._runtime.jit import compiling
from verified_knn._runtime.simd import HALF, WIDTH, item_as_double, load_as_doubles, store
from verified_knn.engine.filters.quantize import _half_bits
from verified_knn.engine.metrics import METRICS

HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16)
VALUES = {"halves": HALVES[np.isfinite(HALVES)], "bytes": np.arange(-128, 128, dtype=np.int8)}


@pytest.mark.parametrize("features", [simd.CPU_FEATURES, []], ids=["this processor", "any"])
def test_every_half_is_widened_exactly(features, monkeypatch):
    @njit
    def widen(memory, item_type, out):
        for at in range(out.shape[1]):
            out[1, at] = item_as_double(memory, item_type, at)
        for at in range(0, out.shape[1], WIDTH):
            store(out, at, load_as_doubles(memory, item_type, at, WIDTH))

    monkeypatch.setattr(simd, "CPU_FEATURES", features)
    halves = VALUES["halves"]
    widen(halves.view(np.uint8), HALF, out := np.empty((2, len(halves))))
    assert out.tobytes() == 2 * halves.astype(np.float64).tobytes()


def test_every_half_is_packed_as_it_is():
    halves = VALUES["halves"]
    assert (np.uint16([*map(_half_bits, halves.tolist())]).view(np.float16) == halves).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize("width", [5, 43])
def test_a_scan_answers_as_it_does_on_doubles(width, name, metric, random):
    X = random.choice(VALUES[name], (1500, width))
    X[:300] = random.permuted(X[[0] * 300], axis=1)  # which tie for a constant query
    Q = np.vstack([X[-9:], np.zeros((1, width)), np.full((1, width), 0.1)])
    with compiling(True):
        narrow, wide = (KNNIndex(it, metric, algorithm="brute") for it in (X, X.astype(float)))
        for K in 7, 1500:
            np.testing.assert_array_equal(narrow.query(Q, K), wide.query(Q, K))
    assert narrow.data.tobytes() == X.tobytes()
