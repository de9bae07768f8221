import shutil

import matplotlib.pyplot as plt
import pytest

from tests.differential.extracted import make


@pytest.fixture(autouse=True)
def figures_stay_off_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def course_proofs():
    """The compiled Coq files that the tutorial and its exercises import."""
    if not shutil.which("coqc"):
        pytest.skip("coqc not found")
    made = make("course")
    assert made.returncode == 0, made.stdout + made.stderr
