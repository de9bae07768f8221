"""The mirror returns exactly what the extracted Coq returns: shapes and order included."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.differential.calls import TOPICS
from tests.differential.extracted import running_coq
from tests.differential.mirrored import mirror


@pytest.mark.parametrize("topic", TOPICS)
@given(random=st.randoms(use_true_random=False))
def test_the_mirror_agrees_with_coq(coq, topic, random):
    for call in topic(random):
        assert mirror(call) == coq(call), call


@pytest.mark.usefixtures("coq")
@pytest.mark.parametrize(
    "call",
    [
        ["sq_euclidean_dist", [0], [2**31]],
        ["manhattan_dist", [0, 0], [2**61, 2**61]],
        ["cosine_key", [2**31], [1]],
    ],
)
def test_the_extracted_coq_stops_rather_than_overflow(call):
    with running_coq() as own_coq, pytest.raises(RuntimeError, match="outgrew"):
        own_coq(call)
