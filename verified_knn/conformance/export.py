"""Tests that run without this library: snippets that reproduce a finding, and JSON test vectors.

A snippet needs only the target, and NumPy or a shell. One in Python fails while the fault is there,
and passes on any answer that is allowed.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from verified_knn import spec
from verified_knn.conformance.cases import Case, Suite, as_json, cells
from verified_knn.conformance.checks import BATCH, Failure
from verified_knn.conformance.executable import Executable, request
from verified_knn.conformance.rounding import Rounding, rankings, rounding_of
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
VECTORS_VERSION = 1


def allowed_sets(
    case: Case, query: int, rounding: Rounding | None
) -> list[tuple[list[int], list[int]]]:
    """Return the valid nearest sets of a query, as pairs of lists of rows (must, may).

    K rows are valid if, for some pair, they include all of `must` and lie within `may`.
    """
    pairs: list[tuple[set[int], set[int]]] = []
    for distances in rankings(case, query, rounding):
        keys = distances.keys
        edge = keys[spec.first_rows(distances, case.K)[-1]]
        must, may = {r for r in keys if keys[r] < edge}, {r for r in keys if keys[r] <= edge}
        if not any(other_must <= must and may <= other_may for other_must, other_may in pairs):
            pairs = [pair for pair in pairs if not (must <= pair[0] and pair[1] <= may)]
            pairs.append((must, may))
    return [(sorted(must), sorted(may)) for must, may in pairs]


def allowed_labels(case: Case, query: int, rounding: Rounding | None) -> list[int | None]:
    """Return the labels that some valid nearest set elects, with `None` for a tied vote."""
    y = case.y.tolist()
    found = [spec.possible_outcomes(d, y, case.K) for d in rankings(case, query, rounding)]
    return sorted(set().union(*found), key=lambda label: (label is None, label))


def python_snippet(define_knn: str, check: str, failure: Failure) -> str:
    """Return a program that puts the case to the target, and asserts what `check` asks."""
    case, queries = failure.case, range(len(failure.case.Q))
    y = case.y.tolist()
    test = _TESTS[check].format(
        batch=BATCH,
        bounds=[allowed_sets(case, query, failure.rounding) for query in queries],
        outcomes=[allowed_labels(case, query, failure.rounding) for query in queries],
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


def vectors(suite: Suite, allow_rounding: str | None) -> Iterator[str]:
    """Yield the pieces of one JSON object, with each case and its allowed answers on a line."""
    heading = {
        "format": "verified-knn test vectors",
        "version": VECTORS_VERSION,
        "dtype": str(np.dtype(suite.dtype)),
        "seed": suite.seed,
        "allow_rounding": allow_rounding,
    }
    yield json.dumps(heading).removesuffix("}") + ', "cases": ['
    before = "\n"
    for tier in suite.tiers:
        for case in suite.cases(tier):
            rounding = rounding_of(case, allow_rounding) if allow_rounding else None
            if allow_rounding and not rounding:
                continue  # beyond the format's range, where any answer might come
            expected = [_expected(case, query, rounding) for query in range(len(case.Q))]
            entry = {"tier": tier, "family": case.family, **as_json(case), "expected": expected}
            yield before + json.dumps(entry, separators=(",", ":"))
            before = ",\n"
    if before == "\n":
        raise ValueError(f"No case is within the range of {allow_rounding}, so none was written.")
    yield "\n]}\n"


def _expected(case: Case, query: int, rounding: Rounding | None) -> dict[str, Any]:
    exact = spec.answer(case.distances[query], case.y.tolist(), case.K)
    pairs = allowed_sets(case, query, rounding)
    return {
        "neighbors": exact.rows,
        "label": exact.label,
        "allowed_neighbors": [{"must": must, "may": may} for must, may in pairs],
        "allowed_labels": allowed_labels(case, query, rounding),
    }
