import pytest

from tests.differential.extracted import missing_tools, running_coq


@pytest.fixture(scope="session")
def coq():
    """The extracted Coq, as a function from a call to its result."""
    if missing := missing_tools():
        pytest.skip(f"{' and '.join(missing)} not found; the committed vectors stand in for Coq")
    with running_coq() as answer:
        yield answer
