"""Run scikit-learn's installed tests of its neighbours on our classes: `make scikit-learn`.

It fails if a test fails for any cause that `causes.py` does not know, or if too few pass.
"""

import os
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest
import sklearn
import sklearn.neighbors

import verified_knn
from tests.scikit_learn.causes import cause_of
from verified_knn.estimators.base import NeighborsEstimator
from verified_knn.estimators.queries import NearestQueries

FILES = ["test_neighbors.py", "test_neighbors_pipeline.py"]
FEWEST_PASSES = 560
OURS = {
    "KNeighborsClassifier": verified_knn.VerifiedKNNClassifier,
    "KNeighborsRegressor": verified_knn.VerifiedKNNRegressor,
    "KNeighborsTransformer": verified_knn.VerifiedKNNTransformer,
    "NearestNeighbors": verified_knn.VerifiedNearestNeighbors,
    "RadiusNeighborsClassifier": verified_knn.VerifiedRadiusNeighborsClassifier,
    "RadiusNeighborsRegressor": verified_knn.VerifiedRadiusNeighborsRegressor,
    "RadiusNeighborsTransformer": verified_knn.VerifiedRadiusNeighborsTransformer,
}
PASSED, PASSED_ALONE = "passed", "passed, without fitting a class of ours"
SKIPPED, UNEXPLAINED = "skipped by scikit-learn", "FAILED for no known cause"


class SearchForGraphs(verified_knn.VerifiedNearestNeighbors):
    """For scikit-learn's two graph functions, which read the rows back from the search."""

    def fit(self, X):
        self._fit_X = X
        return super().fit(X)


def put_ours_in_place():
    # The tests compare our graphs with what these find by scikit-learn's own search.
    import_module("sklearn.cluster")
    import_module("sklearn.manifold")
    vars(sklearn.neighbors).update(OURS)
    for name in "kneighbors_graph", "radius_neighbors_graph":
        setattr(sklearn.neighbors, name, on_our_search(getattr(sklearn.neighbors, name)))


def on_our_search(function):
    return mock.patch(f"{function.__module__}.NearestNeighbors", SearchForGraphs)(function)


class Outcomes:
    """A pytest plugin that gives each test one outcome."""

    def __init__(self):
        self.by_test, self.details = {}, []

    def pytest_collection_modifyitems(self, items):
        for module in {item.module for item in items}:
            module.KNeighborsMixin = NearestQueries  # by which a test chooses K or a radius

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        fit = NeighborsEstimator._fit_index
        with mock.patch.object(NeighborsEstimator, "_fit_index", autospec=True) as self.fits:
            self.fits.side_effect = fit
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.failed:
            cause = cause_of(item, call.excinfo)
            self.by_test[item.nodeid] = f"failed: {cause}" if cause else UNEXPLAINED
            if not cause:
                self.details.append(f"{item.nodeid}\n{item.repr_failure(call.excinfo)}\n")
        elif report.skipped:
            self.by_test[item.nodeid] = SKIPPED
        elif call.when == "call":
            self.by_test[item.nodeid] = PASSED if self.fits.called else PASSED_ALONE
        return report


def main():
    put_ours_in_place()
    sys.dont_write_bytecode = True  # into scikit-learn's folders
    package, outcomes = Path(sklearn.__file__).parent, Outcomes()
    options = ["-c", os.devnull, f"--rootdir={package}", f"--confcutdir={package}"]
    options += ["-p", "no:cacheprovider", "-qq", "--tb=no", "-rN", "--disable-warnings"]
    files = [str(package / "neighbors" / "tests" / name) for name in FILES]
    status = pytest.main([*options, *files], [outcomes])

    counts = Counter(outcomes.by_test.values())
    print(
        *outcomes.details, f"scikit-learn {sklearn.__version__}: {counts.total()} tests", sep="\n"
    )
    for outcome, count in counts.most_common():
        print(f"{count:5} {outcome}")
    passes = counts[PASSED] + counts[PASSED_ALONE]
    print(f"{passes} pass, and {FEWEST_PASSES} must.")
    finished = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return 0 if finished and not counts[UNEXPLAINED] and passes >= FEWEST_PASSES else 1


if __name__ == "__main__":
    sys.exit(main())
