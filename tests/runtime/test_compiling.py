"""When the engine compiles: not for a small job, in the midst of a large one, and in `warm_up`."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from doctest import script_from_examples

import pytest

from tests.runtime.serving import needed_after_warming_up
from tests.support.processes import output, run
from tests.support.sources import ROOT

AS_A_USER = {"VERIFIED_KNN_COMPILE": ""}
README = (ROOT / "README.md").read_text(encoding="utf-8")
# `same` holds a call to the general path, which is tested against the oracle elsewhere.
TIED_TABLE = """
import attrs, numpy as np
from verified_knn import VerifiedKNNClassifier
from verified_knn._runtime.jit import compiling

X, Q = np.split(np.random.default_rng(0).integers(0, 6, (230, 2)), [200])
model = VerifiedKNNClassifier(4).fit(X, np.arange(200) % 3)

def same(call):
    found = call()
    with compiling(False):
        np.testing.assert_equal(found, call())

def decide(Q):
    return attrs.asdict(model.decide(Q))
"""
TWO_TURNS = """
from verified_knn.engine.exact import stage
from verified_knn._runtime.jit import Budget, compiles
from verified_knn.engine.search import part

class TwoTurns(Budget):
    "Whatever the clock says, it is spent once Python has had two runs of queries."
    turns = 0

    def spending(self):
        self.turns += compiles() is None
        return super().spending()

    def is_exceeded(self, expected=0.0):
        return compiles() is None and self.turns >= 2
"""
SMALL_JOBS = {
    "a fit and its answers": TIED_TABLE
    + """
same(lambda: decide(Q))
same(lambda: model.predict(Q / 3))
same(lambda: model.set_params(weights="distance").predict_proba(Q))
same(lambda: model.index_.radius_graph(Q, np.arange(30) / 10))
same(lambda: model.index_.count_within(Q, np.arange(30) / 10))
""",
    "the README's example": script_from_examples(re.search(r"```pycon\n(.*?)```", README, re.S)[1]),
    "classify on iris": """
from verified_knn.cli import main
main(["classify", "examples/iris_train.csv", "examples/iris_test.csv"])
""",
}


def compiled_in(cache):
    return sorted(path.name.partition("-")[0] for path in cache.rglob("*.nbi"))


@pytest.mark.parametrize("job", SMALL_JOBS)
def test_a_small_job_compiles_nothing(job, tmp_path):
    output(SMALL_JOBS[job], tmp_path, **AS_A_USER)
    assert compiled_in(tmp_path) == []


def test_a_spent_budget_compiles_in_the_midst_of_a_call_and_later_runs_use_that(tmp_path):
    def printed(code):
        return output(TIED_TABLE + TWO_TURNS + code, tmp_path, **AS_A_USER).split()

    first = """
part._BUDGET = budget = TwoTurns(0)
same(lambda: decide(Q))
print(budget.turns)
"""
    assert printed(first) == ["2"]
    assert compiled_in(tmp_path)

    # Thirds tie in ways that need a kernel which that call did not.
    later = """
from tests.support.paths import uses_python_integers
stage._BUDGET = Budget(np.inf)
print(*(uses_python_integers(lambda: decide(it)) for it in (Q, Q / 3)))
stage._BUDGET = budget = TwoTurns(0)
same(lambda: decide(Q / 3))
print(budget.turns, uses_python_integers(lambda: decide(Q / 3)))
"""
    assert printed(later) == ["False", "True", "2", "False"]


@pytest.mark.parametrize(
    "variables", [{"VERIFIED_KNN_COMPILE": "never"}, {"NUMBA_DISABLE_JIT": "1"}], ids=str
)
def test_compiling_can_be_ruled_out(variables, tmp_path):
    code = "from verified_knn import KNNIndex; print(KNNIndex([[0], [1]]).query([[0.7]])[1])"
    assert output(code, tmp_path, **variables) == "[[1]]"
    assert compiled_in(tmp_path) == []


def test_a_bad_setting_is_refused_by_name(tmp_path):
    done = run("from verified_knn import KNNIndex", tmp_path, VERIFIED_KNN_COMPILE="yes")
    last = done.stderr.splitlines()[-1]
    assert re.match(r"ValueError: .*VERIFIED_KNN_COMPILE.*'yes'", last)
    assert all(choice in last for choice in ("auto", "always", "never"))


@pytest.mark.parametrize(
    ("kind", "metric", "storage"),
    [
        ("index", "euclidean", "narrow"),
        ("index", "hamming", "sparse"),
        ("index", "cosine", "wide"),
        ("classifier", "euclidean", "sparse"),
        ("classifier", "manhattan", "wide"),
        ("classifier", "chebyshev", "narrow"),
        ("classifier", "cosine", "sparse"),
    ],
)
def test_after_warming_up_no_kernel_is_compiled_or_loaded(kind, metric, storage):
    """Each case has a new process, and shares the cache of the test run."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([needed_after_warming_up.__module__])
    with ProcessPoolExecutor(1, context) as pool:
        assert pool.submit(needed_after_warming_up, kind, metric, storage).result() == []


def test_compiling_in_the_midst_of_a_radius_does_not_use_up_its_time_limit(tmp_path):
    code = """
import numpy as np
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius

X = np.random.default_rng(0).normal(size=(200, 4))
model = VerifiedKNNClassifier(5).fit(X, X[:, 0] > 0)
print(robustness_radius(model, X[:2] + 0.1, time_limit=1).exact.all())
"""
    assert output(code, tmp_path, **AS_A_USER) == "True"
    assert list(tmp_path.rglob("*.explore-*.nbi"))
