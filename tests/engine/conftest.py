import numpy as np
import pytest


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
