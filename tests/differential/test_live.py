"""The mirror returns exactly what the extracted Coq returns: shapes and order included."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.differential.calls import TOPICS
from tests.differential.mirrored import mirror


@pytest.mark.parametrize("topic", TOPICS)
@given(random=st.randoms(use_true_random=False))
def test_the_mirror_agrees_with_coq(coq, topic, random):
    for call in topic(random):
        assert mirror(call) == coq(call), call


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (["sq_euclidean_dist", [0], [2**31]], 2**62),
        (["manhattan_dist", [0, 0], [2**61, 2**61]], 2**62),
        (["chebyshev_dist", [1], [2**2000]], 2**2000 - 1),
        (["exact_sq_euclidean", [[-1, 2**70]], [[1, 2**70]]], [1, 2**138]),
    ],
    ids=["square", "sum", "gap", "denominator"],
)
def test_the_extracted_coq_does_not_overflow(coq, call, result):
    assert coq(call) == mirror(call) == result
