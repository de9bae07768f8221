"""A suite's cases with their allowed answers, as JSON for another project's own tests."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from verified_knn import spec
from verified_knn.conformance import allowed
from verified_knn.conformance.cases import Case, as_json
from verified_knn.conformance.rounding import Rounding, rounding_of
from verified_knn.conformance.suite import Suite

VERSION = 1


def vectors(suite: Suite, allow_rounding: str | None) -> Iterator[str]:
    """Yield the pieces of one JSON object, with each case and its allowed answers on a line."""
    heading = {
        "format": "verified-knn test vectors",
        "version": VERSION,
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
    pairs = allowed.nearest_sets(case, query, rounding)
    return {
        "neighbors": exact.rows,
        "label": exact.label,
        "allowed_neighbors": [{"must": must, "may": may} for must, may in pairs],
        "allowed_labels": allowed.outcomes(case, query, rounding),
    }
