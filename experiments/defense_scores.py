"""The defense scores of Yang, Rashtchian, Wang and Chaudhuri (2020), beside the published ones."""

import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter
from sklearn.exceptions import ConvergenceWarning

from experiments import maximum_sets, yang
from experiments.data import Split, load
from experiments.report import RESULTS, markdown_table, write_section
from verified_knn.robustness.defenses import (
    AdversarialTraining,
    DefenseScore,
    PrunedClassifier,
    RobustNN,
)
from verified_knn.robustness.measures import correctly_classified

# The authors' parameter, 0.3, is the whole gap for pruning and the budget for adversarial training.
R = 0.15
BUDGET = 0.3

# From plot.ipynb in yangarbiter/adversarial-nonparametrics, commit 997fdc8, in the order of
# yang.DATA_SETS.
PUBLISHED = {
    ("1-NN", "training"): (0.64, 0.82, 0.83, 0.93, 1.03),
    ("1-NN", "RobustNN"): (1.65, 1.05, 4.69, 3.09, 1.98),
    ("1-NN", "pruning"): (1.65, 1.41, 4.69, 3.09, 2.73),
    ("3-NN", "training"): (0.68, 1.06, 0.87, 0.89, 0.93),
    ("3-NN", "pruning"): (1.20, 1.39, 2.97, 3.09, 1.92),
    ("tree", "training"): (2.36, 0.85, 0.93, 1.06, 1.54),
    ("tree", "pruning"): (2.37, 1.19, 2.22, 3.04, 2.58),
    ("forest", "training"): (1.07, 0.87, 1.19, 1.03, 1.04),
    ("forest", "pruning"): (1.04, 1.26, 2.22, 3.59, 1.82),
    ("logistic", "training"): (10.91, 3.62, 4.56, 1.83, 1.04),
    ("logistic", "pruning"): (1.24, 0.99, 2.46, 1.34, 1.06),
    ("MLP", "training"): (20.53, 4.02, 7.02, 2.69, 1.52),
    ("MLP", "pruning"): (2.51, 1.08, 2.33, 2.35, 1.49),
}
MODELS = tuple(dict.fromkeys(model for model, _ in PUBLISHED))
COLORS = {"training": "tab:orange", "RobustNN": "tab:green", "pruning": "tab:blue"}

# By model and defense, and then by data set.
Scores = dict[tuple[str, str], dict[str, DefenseScore]]


class Measured(NamedTuple):
    robustness: float
    accuracy: float

    def against(self, plain: "Measured") -> DefenseScore:
        return DefenseScore(self.robustness, plain.robustness, self.accuracy, plain.accuracy)


def measure(fitted: Any, model: str, split: Split, count: int) -> Measured:
    return Measured(
        yang.empirical_robustness(fitted, split, yang.strongest_attack(model), count),
        correctly_classified(fitted, split.X_test, split.y_test).mean(),
    )


def defended(model: str, defense: str) -> Any:
    return {
        "training": AdversarialTraining(yang.model(model), budget=BUDGET, norm=yang.NORM),
        "RobustNN": RobustNN(yang.model(model), r=R, norm=yang.NORM),
        "pruning": PrunedClassifier(yang.model(model), r=R, norm=yang.NORM),
    }[defense]


def score_defenses(splits: dict[str, Split], models: tuple[str, ...], count: int) -> Scores:
    scores: Scores = {key: {} for key in PUBLISHED if key[0] in models}
    for name, split in splits.items():
        for model in models:
            plain = measure(yang.model(model).fit(*split.train), model, split, count)
            for defense in (defense for owner, defense in scores if owner == model):
                start = time.process_time()
                fitted = defended(model, defense).fit(*split.train)
                score = measure(fitted, model, split, count).against(plain)
                scores[model, defense][name] = score
                seconds = time.process_time() - start
                click.echo(f"{name}, {model}, {defense}: {score} ({seconds:.0f} s)", err=True)
    return scores


def published(model: str, defense: str, name: str) -> float:
    return PUBLISHED[model, defense][yang.DATA_SETS.index(name)]


def score_table(scores: Scores, names: list[str]) -> str:
    rows, shown = [], set()
    for (model, defense), cells in scores.items():
        if model not in shown:
            shown.add(model)
            plain = [
                f"size {cell.undefended_robustness:.3f}, {cell.undefended_accuracy:.1%}"
                for cell in cells.values()
            ]
            rows.append([f"**{model}**", "none", *plain])
        results = [
            f"**{cell.score:.2f}** [{published(model, defense, name):.2f}], "
            f"{cell.defended_accuracy:.1%}"
            for name, cell in cells.items()
        ]
        rows.append(["", defense, *results])
    return markdown_table(["model", "defense", *names], rows)


def choice_table(splits: dict[str, Split], count: int) -> str:
    """Pruned 1-NN under each rule for choosing among the largest subsets."""
    columns = []
    for split in splits.values():
        X, y = split.train
        plain = measure(yang.model("1-NN").fit(X, y), "1-NN", split, count)
        choices = maximum_sets.choices(X, y, R)
        contested = np.setxor1d(choices["class 0"], choices["class 1"])
        column = {"rows kept; contested": f"{len(choices['class 0'])}; {len(contested)}"}
        for rule, kept in choices.items():
            pruned = measure(yang.model("1-NN").fit(X[kept], y[kept]), "1-NN", split, count)
            column[rule] = f"**{pruned.against(plain).score:.2f}**, {pruned.accuracy:.1%}"
        columns.append(column)
    rows = [[rule, *(column[rule] for column in columns)] for rule in columns[0]]
    return markdown_table(["rule", *splits], rows)


def plot(scores: Scores, models: tuple[str, ...], names: list[str]) -> Figure:
    """Scores above, and below them what each cost in accuracy."""
    figure = Figure(figsize=(1 + 2 * len(models), 5.5), layout="constrained")
    axes = figure.subplots(2, len(models), sharex=True, sharey="row", squeeze=False)
    for (model, defense), cells in scores.items():
        top, bottom = axes[:, models.index(model)]
        x = np.arange(len(names)) + 0.27 * (list(COLORS).index(defense) - 1)
        ours = np.array([cell.score for cell in cells.values()])
        theirs = [published(model, defense, name) for name in names]
        finite = np.isfinite(ours)
        top.bar(x[finite], ours[finite] - 1, 0.27, bottom=1, color=COLORS[defense], label=defense)
        for position in x[~finite]:
            top.text(position, 1, "∞", color=COLORS[defense], ha="center", va="bottom")
        top.plot(x, theirs, "_", color="black", markersize=8, label="published")
        changes = [cell.defended_accuracy - cell.undefended_accuracy for cell in cells.values()]
        bottom.bar(x, 100 * np.array(changes), 0.27, color=COLORS[defense])
    for model, top, bottom in zip(models, *axes, strict=True):
        top.set(title=model, yscale="log", yticks=[0.5, 1, 2, 5, 10, 20])
        top.yaxis.set_major_formatter(ScalarFormatter())
        top.minorticks_off()
        top.axhline(1, color="gray", linewidth=0.7)
        bottom.axhline(0, color="gray", linewidth=0.7)
        bottom.set_xticks(range(len(names)), names, rotation=60, ha="right")
    axes[0, 0].set_ylabel("defense score")
    axes[1, 0].set_ylabel("change in accuracy, points")
    handles, labels = axes[0, 0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=4, frameon=False)
    return figure


@click.command()
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), default=RESULTS)
@click.option("--data-set", "names", type=click.Choice(yang.DATA_SETS), multiple=True)
@click.option("--model", "models", type=click.Choice(MODELS), multiple=True)
@click.option("--count", type=click.IntRange(1), default=100, help="Test rows to attack.")
def main(
    data_folder: Path, output: Path, names: tuple[str, ...], models: tuple[str, ...], count: int
) -> None:
    """Score each defense, and write defense-scores.md and defense-scores.png."""
    splits = {name: load(data_folder, name) for name in names or yang.DATA_SETS}
    models = tuple(model for model in MODELS if model in (models or MODELS))
    page = output / "defense-scores.md"
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        scores = score_defenses(splits, models, count)
    write_section(page, "scores", score_table(scores, list(splits)))
    plot(scores, models, list(splits)).savefig(output / "defense-scores.png", dpi=110)
    if "1-NN" in models:
        write_section(page, "choices", choice_table(splits, count))
    click.echo(f"The results are in {page}.", err=True)


if __name__ == "__main__":
    main()
