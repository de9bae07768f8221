"""Tests that run without this library: snippets that reproduce a finding, and JSON test vectors.

A snippet needs only the target, and NumPy or a shell. One in Python fails while the fault is there,
and passes on any answer that is allowed.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any

from verified_knn import spec
from verified_knn.conformance import allowed
from verified_knn.conformance.cases import cells
from verified_knn.conformance.checks import BATCH
from verified_knn.conformance.executable import Executable, request
from verified_knn.conformance.judging import Failure
from verified_knn.conformance.tiers import Array

_TESTS = {
    "crash": """\
assert all(len(entries) == len(Q) for entries in result.values())
assert all(np.ndim(rows) == 1 for rows in result.get("neighbors", []))
assert all(np.ndim(label) == 0 for label in result.get("labels", []))""",
    "hang": "",
    "neighbors": """\
# For each query, pairs of the rows that a nearest set must hold, and those that it may.
for rows, allowed in zip(result["neighbors"], {bounds}):
    found = set(np.asarray(rows).tolist())
    assert len(rows) == len(found) == K, rows
    assert any(set(must) <= found <= set(may) for must, may in allowed), rows""",
    "vote": """\
# For each query, the outcomes of all valid nearest sets. None is a tied vote.
for label, allowed in zip(result["labels"], {outcomes}):
    assert label in allowed, label""",
    "row-order": """\
reverse = knn(X[::-1].copy(), y[::-1].copy(), Q, K, metric)
for old, new in zip(result.get("neighbors", []), reverse.get("neighbors", [])):
    assert sorted(X[list(old)].tolist()) == sorted(X[::-1][list(new)].tolist()), (old, new)
assert list(result.get("labels", [])) == list(reverse.get("labels", []))""",
    "batch": """\
many = np.resize(Q, ({batch}, Q.shape[1]))
together = knn(X, y, many, K, metric)
for i in range(len(many)):
    for key, alone in knn(X, y, many[[i]], K, metric).items():
        assert np.array_equal(alone[0], together[key][i]), (alone[0], together[key][i])""",
    "prefix": """\
for few, more in zip(knn(X, y, Q, K - 1, metric)["neighbors"], result["neighbors"]):
    assert list(few) == list(more)[:-1], (few, more)""",
    "lowest-row": """\
assert [list(rows) for rows in result["neighbors"]] == {first}, result["neighbors"]""",
}
_TESTS["tied-vote"] = _TESTS["vote"]


def definition(adapter: Callable[..., Any], name: str | None = None) -> str:
    """Return code that binds `knn` to the adapter. The kit's own are copied out in full."""
    if name is None:
        if not inspect.isfunction(adapter) or not adapter.__qualname__.isidentifier():
            return f"knn = ...  # {adapter!r}"
        name = f"{adapter.__module__}:{adapter.__qualname__}"
    module, _, path = name.partition(":")
    if module.startswith("verified_knn."):
        untyped = "def knn(X, y, Q, K, metric):"
        return "\n" + re.sub(r"def .*:", untyped, inspect.getsource(adapter), count=1)
    return f"import {module}\n\nknn = {module}.{path}"


def python_snippet(define_knn: str, check: str, failure: Failure) -> str:
    """Return a program that puts the case to the target, and asserts what `check` asks."""
    case, queries = failure.case, range(len(failure.case.Q))
    y = case.y.tolist()
    test = _TESTS[check].format(
        batch=BATCH,
        bounds=[allowed.nearest_sets(case, query, failure.rounding) for query in queries],
        outcomes=[allowed.outcomes(case, query, failure.rounding) for query in queries],
        first=[spec.first_rows(d, case.K) for d in case.distances],
    )
    return f"""\
import numpy as np
{define_knn}
X = {_literal(case.X)}
y = np.array({y})
Q = {_literal(case.Q)}
K, metric = {case.K}, "{case.metric}"
result = knn(X, y, Q, K, metric)
{test}""".rstrip()


def shell_snippet(program: Executable, check: str, failure: Failure) -> str:
    """Return a shell command that puts to the program all that `check` asked."""
    return f"{program.command} <<'END'\n{''.join(map(request, failure.questions))}END"


def _literal(table: Array) -> str:
    return f'np.array({cells(table)}, dtype="{table.dtype}")'
