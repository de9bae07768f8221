"""The published protocol, and each experiment's command on a tiny input."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from sklearn.datasets import dump_svmlight_file, make_moons

from benchmarks.radius_baseline import plain_radius
from experiments import attack_table, prepare, wang_jha_chaudhuri, yang
from experiments.data import load, read, write
from experiments.report import write_section
from verified_knn.robustness.attacks import RegionBased

EXACT_1NN = {
    "australian": 0.151,
    "cancer": 0.137,
    "diabetes": 0.035,
    "fourclass": 0.090,
    "halfmoon": 0.057,
}


def run(command, *arguments):
    return CliRunner().invoke(command.main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("name", EXACT_1NN)
def test_the_exact_1nn_attack_has_the_published_mean_size(shared_data, name):
    split = load(shared_data / "robustness", name)
    model = yang.model("1-NN").fit(*split.train)
    listed = json.loads((shared_data / "robustness" / "expected.json").read_text())[name]["rows"]
    assert yang.attacked_rows(model, split, len(listed)).tolist() == listed
    size = yang.empirical_robustness(model, split, RegionBased(time_limit=None))
    assert round(size, 3) == EXACT_1NN[name]


def test_prepare_makes_the_reference_sets(shared_data, tmp_path, monkeypatch):
    # Undo the shuffle and the scaling of a reference set, to stand in for the public file.
    cancer = load(shared_data / "robustness", "cancer")
    X, y = np.vstack(cancer[::2]), np.concatenate(cancer[1::2])
    order = np.argsort(yang.shuffled_rows(len(X))[0])
    dump_svmlight_file(
        9 * X[order] + 1, 2 * y[order] + 2, f"{tmp_path}/breast-cancer", zero_based=False
    )
    (tmp_path / "abalone.data").write_text(
        "F,1,2,3,4,5,6,7,10\nM,0,0,0,0,0,0,0,12\nF,7,6,5,4,3,2,1,11\n"
    )
    pixels = np.random.default_rng(0).integers(0, 256, (600, 30))
    monkeypatch.setattr(prepare, "mnist_data", lambda: (pixels, np.tile([1, 7, 7, 3], 150)))

    result = run(prepare, tmp_path / "made", "--raw", tmp_path)

    assert "Skipped australian" in result.stderr
    for name in ("cancer", "halfmoon"):
        made, reference = load(tmp_path / "made", name), load(shared_data / "robustness", name)
        for ours, theirs in zip(made, reference, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-12)
    measurements, old = read(tmp_path / "made" / "wang_abalone.csv")
    assert (measurements[:, 0].tolist(), old.tolist()) == ([1, 7], [0, 1])
    assert load(tmp_path / "made", "mnist17").X_train.shape == (250, 25)
    images, sevens = read(tmp_path / "made" / "wang_mnist17.csv")
    assert (images.max(), np.bincount(sevens).tolist()) == (1, [150, 300])


@pytest.fixture
def saved(monkeypatch):
    """The figures that have been written to files."""
    figures, save = [], Figure.savefig

    def save_and_keep(figure, path, **options):
        save(figure, path, **options)
        assert path.read_bytes().startswith(b"\x89PNG")
        figures.append(figure)

    monkeypatch.setattr(Figure, "savefig", save_and_keep)
    return figures


def test_the_attack_table(tmp_path, monkeypatch, saved):
    prepare.write_split(
        tmp_path, "halfmoon", yang.split(*make_moons(260, noise=0.2, random_state=0))
    )
    model = yang.model
    few_trees = model("forest").set_params(n_estimators=3)
    monkeypatch.setattr(yang, "model", lambda name: few_trees if name == "forest" else model(name))

    run(attack_table, tmp_path, "--output", tmp_path / "out", "--data", "halfmoon", "--points", 2)

    rows = [
        line
        for line in (tmp_path / "out/attack-table.md").read_text().splitlines()
        if "halfmoon" in line
    ]
    assert len(rows) == 4
    assert "(0.059, 0.058)" in rows[0]
    one_nn, tree = ([float(cell) for cell in rows[i].split("**")[1::2]] for i in (0, 2))
    assert (one_nn[-1], tree[-1]) == (min(one_nn), min(tree))  # the exact attacks
    split = load(tmp_path, "halfmoon")
    nearest = yang.model("1-NN").fit(*split.train)
    points = split.X_test[yang.attacked_rows(nearest, split, 2)]
    radii = [plain_radius(*split.train, x, "linf") for x in points]
    assert one_nn[-1] == pytest.approx(np.mean(radii), abs=5e-4)
    [figure] = saved
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [
        [0.058, pytest.approx(np.mean(radii))]
    ]


def test_the_wang_jha_chaudhuri_experiment(tmp_path, monkeypatch, saved):
    tiny = wang_jha_chaudhuri.SETTINGS["halfmoon"]._replace(rows=(60, 40, 40), net={"epochs": 1})
    monkeypatch.setitem(wang_jha_chaudhuri.SETTINGS, "mnist17", tiny)
    X, y = make_moons(140, noise=0.2, random_state=0)
    write(tmp_path / "wang_mnist17.csv", X, y)

    run(wang_jha_chaudhuri, tmp_path, "--output", tmp_path, "--data", "mnist17", "--splits", 1)

    # Plain 1-NN under the direct attack, worked out here with NumPy alone.
    train, test, _ = np.split(np.random.default_rng(0).permutation(140), [60, 100])
    distances = np.linalg.norm(X[test, None] - X[train], axis=2)
    to_enemies = np.where(y[test, None] == y[train], np.inf, distances)
    ways, reach = X[train][to_enemies.argmin(axis=1)] - X[test], to_enemies.min(axis=1)
    right, expected = np.ones(40, bool), []
    for budget in tiny.budgets:
        moved = X[test] + np.minimum(budget / reach, 1)[:, None] * ways
        right &= (
            y[train][np.linalg.norm(moved[:, None] - X[train], axis=2).argmin(axis=1)] == y[test]
        )
        expected.append(right.mean())

    page = (tmp_path / "wang-jha-chaudhuri.md").read_text()
    assert "| direct, published | 0.988 0.859 0.119 |" in page
    cells = np.array([cell.split() for cell in page.split("**")[1::2]], dtype=float)
    assert cells.shape == (16, 3)
    assert cells[0].tolist() == [round(expected[i], 3) for i in wang_jha_chaudhuri.SHOWN]
    assert cells[0, 0] > 0.85 > cells[0, 2]
    assert (np.diff(cells) <= 0).all()
    [figure] = saved
    assert figure.axes[0].lines[0].get_ydata().tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "wang_abalone.csv is missing"),
        ("x0,label\n1,0\nwide,1\n", "'wide'"),
        ("x0,label\n1,0.5\n", "whole-number label"),
        ("x0,label\n1,0\n", "has 1 rows, and needs 1100"),
    ],
)
def test_a_bad_data_file_is_named_before_anything_is_written(tmp_path, text, message):
    if text:
        (tmp_path / "wang_abalone.csv").write_text(text)
    result = run(wang_jha_chaudhuri, tmp_path, "--output", tmp_path / "out", "--data", "abalone")
    assert result.exit_code == 1
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_section_is_replaced_and_the_prose_kept(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Above\n<!-- begin a -->old<!-- end a -->\nBelow\n")
    write_section(page, "a", "new")
    assert page.read_text() == "Above\n<!-- begin a -->\n\nnew\n\n<!-- end a -->\nBelow\n"
