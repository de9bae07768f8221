import pytest

from verified_knn.cli import conform


@pytest.fixture(scope="session", params=["reference", "engine"])
def knn(request):
    """The mirror and the engine in turn, as adapters for the conformance kit."""
    return getattr(conform, request.param)
