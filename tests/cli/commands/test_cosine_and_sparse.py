"""The cosine distance, and LIBSVM files that are too wide to make dense."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from verified_knn.spec import Oracle

WIDTH = 2**18


def test_multiples_of_one_vector_tie_as_written(run, columns):
    files = {"t": "x,y,c\n0.1,0.3,a\n0.3,0.9,b\n1,0,c\n", "q": "x,y\n0.7,2.2\n0,0\n5,0.1\n"}
    out = columns(
        run("classify t.csv q.csv -k 1 --metric cosine --certificates c.json", **files).stdout
    )
    assert (out["label"], out["determined"]) == (["a", "a", "c"], ["false", "false", "true"])
    assert "3 of kind prediction (k = 1, cosine" in run("check t.csv c.json").stderr
    run("evaluate t.csv -k 1 --metric cosine -o out.csv")
    assert columns(Path("out.csv").read_text())["undetermined"] == ["1"]


@pytest.mark.parametrize("line", ["audit moons_train.csv moons_test.csv", "harden moons_train.csv"])
def test_a_radius_refuses_cosine_by_name(refusal, line):
    assert "--metric cosine does not come from a norm" in refusal(f"{line} --metric cosine")


def documents(size):
    """Rows over a few words, and their LIBSVM text, in which the words' indices lie far apart."""
    random = np.random.default_rng(size)
    rows = random.choice(["0", "0", "0.1", "0.3"], (size, 4))
    rows[0] = "0.1"
    labels = random.choice(["1", "2"], size).tolist()
    pairs = ([f"{WIDTH >> 3 - j}:{x}" for j, x in enumerate(row) if x != "0"] for row in rows)
    text = "".join(f"{label} {' '.join(row)}\n" for label, row in zip(labels, pairs, strict=True))
    return [list(map(Decimal, row)) for row in rows], labels, text


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_wide_file_stays_sparse(run, columns, metric):
    (X, y, train), (Q, _, queries) = documents(400), documents(6)
    line = f"classify t.csv q.csv --metric {metric} --certificates c.json"
    out = columns(run(line, t=train, q=queries).stdout)
    expected = [Oracle(X, metric).answer(query, y, 5) for query in Q]
    assert out["label"] == [answer.label for answer in expected]
    assert list(map(json.loads, out["determined"])) == [answer.determined for answer in expected]
    assert Path("c.json").stat().st_size < 10_000
    assert f"{WIDTH:,} features" in run("check t.csv c.json").stderr


@pytest.mark.parametrize("line", ["evaluate t.csv --scale minmax", "harden t.csv"])
def test_a_job_that_needs_it_dense_is_refused(refusal, line):
    assert "cells if it were dense" in refusal(line, t=documents(400)[2])
