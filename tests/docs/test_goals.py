"""The goals in the tutorial are those that Coq shows today."""

import pytest

from tests.docs.examples import PAGES
from tests.docs.goals import PROOF_BLOCK, with_goals

WITH_PROOFS = [page for page in PAGES if PROOF_BLOCK.search(page.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", WITH_PROOFS, ids=lambda page: page.name)
def test_the_proofs_and_their_goals_are_those_of_today(page, course_proofs):
    text = page.read_text(encoding="utf-8")
    assert '<pre class="conclusion">' in text
    assert text == with_goals(PROOF_BLOCK.sub(r"\1\3", text)), "Run `python -m tests.docs.refresh`."
