import pytest

from verified_knn.cli.commands import own_adapters


@pytest.fixture(scope="session", params=["reference", "engine"])
def knn(request):
    """The mirror and the engine in turn, as adapters for the conformance kit."""
    return getattr(own_adapters, request.param)
