"""A short run of the three-way comparison, and proof that it can fail."""

import re

import pytest
from click.testing import CliRunner

from tests.differential import million
from tests.support.paths import PATHS
from verified_knn import KNNIndex
from verified_knn._runtime.jit import compiles

pytestmark = pytest.mark.usefixtures("coq")


def test_coq_the_mirror_and_the_engine_agree():
    result = CliRunner().invoke(million.main, ["--cases", "1000"])
    assert result.exit_code == 0, result.output
    assert re.search(r"1,000 cases on \d+ data sets: no disagreement", result.output)
    assert re.search(r"In \d{3} cases a neighbour's score passed 63 bits", result.output)


def test_another_choice_among_tied_points_is_noticed(monkeypatch):
    monkeypatch.setattr(million.reference, "knn_search", million.reference.knn_search_near_first)
    result = CliRunner().invoke(million.main, ["--cases", "1000"])
    assert result.exit_code == 1
    assert "The mirror's neighbours" in result.output


@pytest.mark.parametrize("path", PATHS)
def test_a_fault_on_one_path_alone_is_noticed(monkeypatch, path):
    def faulty(rows, *arguments, **options):
        return KNNIndex(rows[::-1] if compiles() == PATHS[path] else rows, *arguments, **options)

    monkeypatch.setattr(million, "KNNIndex", faulty)
    result = CliRunner().invoke(million.main, ["--cases", "1000"])
    assert result.exit_code == 1
    assert f"The {path} path's neighbours" in result.output
