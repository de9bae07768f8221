"""Dot products of small integers are numpy's, with the VNNI instructions and without them."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from specs.worst_cases import full_bytes
from tests.support.quantized import lowered_scores
from tests.support.sources import ROOT
from tests.support.steps import njit
from verified_knn._runtime import products
from verified_knn._runtime.products import BIAS, add_pairs, add_quads, add_run, run_start
from verified_knn._runtime.simd import loader, splat_like, store

LANES = 32
load = loader(LANES)


@njit
def sum_products(biased, signed, first, second, out):
    """Items of 32 bits, (items, LANES): as one run of quads, and as pairs."""
    pairs = load(out, 0)
    run = splat_like(pairs, np.int32(run_start(first, second)))
    for at in range(0, biased.size, LANES):
        run = add_quads(run, load(biased, at), load(signed, at))
        pairs = add_pairs(pairs, load(biased, at), load(signed, at))
    store(out, 0, add_run(load(out, 0), run))
    store(out, LANES, pairs)


def hard_runs():
    """Runs of 64 bytes whose halves have lengths up to 181, and whose pairs add up to 128."""
    flat = np.r_[np.full(62, 32), 31, 31] - (np.arange(64) == 0)
    spikes = np.r_[127, 1, 127, 1, 64, 64, 64, 64, np.zeros(56, int)]
    runs = np.array([flat, spikes, np.roll(spikes, 2), flat * np.tile([1, 1, -1, -1], 16)])
    runs = np.vstack([runs, np.random.default_rng(0).integers(-31, 32, (LANES // 2 - 4, 64))])
    return np.vstack([runs, -runs])


def check_products():
    def as_items(cells):
        return cells.view(np.int32).T.copy()

    rows = hard_runs()
    biased = (rows + BIAS).astype(np.uint8)
    for query in rows:
        signed, out = np.tile(query.astype(np.int8), (LANES, 1)), np.full((2, LANES), 7, np.int32)
        first, second = query.reshape(-1, 2, 2).sum(axis=(0, 2))
        sum_products(as_items(biased), as_items(signed), first, second, out)
        assert out[0].tolist() == (7 + rows @ query).tolist()
        pairs = biased.view(np.int16).astype(np.int64) @ signed[0].view(np.int16)
        assert out[1].tolist() == (7 + pairs).astype(np.int32).tolist()


def scores_of_full_bytes():
    tables = [full_bytes(np.random.default_rng(dim), dim) for dim in (3, 64, 65, 203)]
    return [lowered_scores(table, table[:count]) for table in tables for count in (1, len(table))]


def test_products_are_numpys():
    check_products()


@pytest.mark.skipif(not products.HAS_QUICK_QUADS, reason="this processor cannot run AVX2")
def test_a_processor_without_vnni_gives_the_same_products_and_scores():
    """This processor's scores are held to Coq's in tests/differential/test_error_bounds.py."""
    code = """
import pickle, sys
from tests.runtime.test_products import check_products, products, scores_of_full_bytes
assert products.HAS_QUICK_QUADS and not products._VNNI_LANES
check_products()
pickle.dump(scores_of_full_bytes(), sys.stdout.buffer)
"""
    haswell = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=haswell, cwd=ROOT)
    assert done.returncode == 0, done.stderr.decode()
    np.testing.assert_equal(pickle.loads(done.stdout), scores_of_full_bytes())
