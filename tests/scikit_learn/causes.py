"""Why one of scikit-learn's tests fails on our classes. Each cause is checked, and not assumed."""

import traceback
import warnings
from unittest import mock

import pytest

from verified_knn.estimators.base import NeighborsEstimator

ANSWERED = "it expects an error for input that we answer"
ROW_ORDER = "it expects another choice among equidistant rows than the first"
EARLIER = "it expects from `predict` an error that we raise in `fit`"
# For these the cause was found by reading. It holds only at the statement with these words.
BY_STATEMENT = {
    "test_predict_sparse_ball_kd_tree": ("pytest.raises(ValueError)", ANSWERED),
    "test_precomputed_sparse_invalid": ("pytest.raises(ValueError, match=msg)", ANSWERED),
    "test_k_and_radius_neighbors_duplicates": ("(ind, [[1], [0], [1]])", ROW_ORDER),
    "test_neighbors_validate_parameters": ("nbrs.fit(X3, y)", EARLIER),
}


def cause_of(item, excinfo):
    """None if it has no known cause."""
    error = excinfo.value
    if reads_private_attribute(error):
        return "it reads a private attribute of scikit-learn's classes"
    words, cause = BY_STATEMENT.get(item.originalname, ("", None))
    statement = str(excinfo.traceback.filter(lambda it: it.path == item.path)[-1].statement)
    if cause and words in statement and (cause != ANSWERED or error.__context__ is None):
        return cause
    if passes_in_any_words(item):
        return "it expects a sentence of scikit-learn's, and passes if any wording will do"
    return None


def reads_private_attribute(error):
    """The test itself reads it. Were it our own code, that would be a fault."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return (
        isinstance(error, AttributeError)
        and isinstance(error.obj, NeighborsEstimator)
        and error.name.startswith("_")
        and frame.f_code.co_name.startswith("test_")
    )


def passes_in_any_words(item):
    """Run it again, with the same errors and warnings expected, but not their text."""
    raises, warns = pytest.raises, pytest.warns
    with (
        mock.patch("pytest.raises", lambda kind, match=None: raises(kind)),
        mock.patch("pytest.warns", lambda kind, match=None: warns(kind)),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            item.runtest()
        except (Exception, pytest.fail.Exception):
            return False
    return True
