"""The two experiments, run small."""

import re

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.neural_network import MLPClassifier

from experiments import data, defense_scores, maximum_sets, theory, yang
from tests.support.judges import conflicts, largest_subsets
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius


def run(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_defense_scores_writes_its_tables_and_plot(tmp_path, monkeypatch):
    models = {
        "1-NN": VerifiedKNNClassifier(1),
        "MLP": MLPClassifier((8,), max_iter=40, learning_rate_init=0.05, random_state=0),
    }
    monkeypatch.setattr(yang, "model", lambda name: clone(models[name]))
    monkeypatch.setattr("verified_knn.robustness.adapters.kinds.NETWORK_ROUNDS", 2)
    for part, n in (("train", 40), ("test", 10)):
        data.write(tmp_path / f"halfmoon_{part}.csv", *make_moons(n, noise=0.25, random_state=n))
    options = ["--data-set", "halfmoon", "--model", "1-NN", "--model", "MLP", "--count", 5]
    run(defense_scores.main, tmp_path, "--output", tmp_path, *options)
    page = (tmp_path / "defense-scores.md").read_text(encoding="utf-8")
    assert re.search(r"pruning \| \*\*\d\.\d\d\*\* \[2\.73\], \d+\.\d%", page)
    assert "most typical" in page
    assert "| MLP | training |" in page
    assert (tmp_path / "defense-scores.png").stat().st_size > 5000


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_every_rule_chooses_a_largest_subset(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((16, 2)), rng.integers(2, size=16)
    largest = largest_subsets(range(16), conflicts(X, y, 0.1, "linf"))
    chosen = maximum_sets.choices(X, y, 0.1)
    assert len(largest) > 1
    assert all(set(kept) in largest for kept in chosen.values())
    to_enemy = np.where(y[:, None] != y, np.abs(X[:, None] - X).max(axis=2), np.inf).min(axis=1)
    farthest = max(to_enemy[list(kept)].sum() for kept in largest)
    assert to_enemy[chosen["farthest"]].sum() == pytest.approx(farthest)


def test_theory_writes_its_table_and_plot(tmp_path):
    run(theory.main, "--output", tmp_path, "--size", 300, "--size", 600, "--repeats", 1)
    assert "| 600 | 207 |" in (tmp_path / "theory.md").read_text(encoding="utf-8")
    assert (tmp_path / "theory.png").stat().st_size > 5000


@pytest.mark.parametrize("k", [1, 3])
def test_radii_on_a_line_agree_with_robustness_radius(k):
    model = VerifiedKNNClassifier(k).fit(*theory.sample(30, np.random.default_rng(0)))
    queries = theory.QUERIES[::100]
    radii = robustness_radius(model, queries[:, None], time_limit=None)
    np.testing.assert_allclose(theory.radii_on_a_line(model, queries), radii.upper, atol=1e-6)


def test_radii_on_a_line_agree_with_a_scan_for_large_k():
    model = VerifiedKNNClassifier(41).fit(*theory.sample(150, np.random.default_rng(0)))
    grid = np.linspace(0, 1, 5001)
    answers = model.predict(grid[:, None])
    scanned = [np.abs(grid[answers != answers[i]] - grid[i]).min() for i in range(0, 5001, 500)]
    np.testing.assert_allclose(theory.radii_on_a_line(model, grid[::500]), scanned, atol=3e-4)
