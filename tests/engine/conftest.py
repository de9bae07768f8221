import numpy as np
import pytest

from tests.support.paths import PATHS
from verified_knn._runtime.jit import compiling


@pytest.fixture(params=PATHS)
def path(request):
    """Run the test on each of the engine's paths in turn."""
    with compiling(PATHS[request.param]):
        yield request.param


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def spy(monkeypatch):
    """`spy(module, name)` gives a list that gains (arguments, result) with each call."""

    def watch(owner, name):
        calls, function = [], getattr(owner, name)

        def recorded(*arguments):
            calls.append((arguments, function(*arguments)))
            return calls[-1][1]

        monkeypatch.setattr(owner, name, recorded)
        return calls

    return watch
