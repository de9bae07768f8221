"""The defense scores of Yang, Rashtchian, Wang and Chaudhuri (2020), beside the published ones."""

import warnings
from itertools import product
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import click
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter
from sklearn.exceptions import ConvergenceWarning

from experiments import maximum_sets, yang
from experiments.data import Split, load
from experiments.report import RESULTS, markdown_table, write_section
from verified_knn.robustness.attacks import Direct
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
WEAKLY_ATTACKED = (("forest", "pruning"), ("MLP", "training"), ("MLP", "pruning"))
COLORS = {"training": "tab:orange", "RobustNN": "tab:green", "pruning": "tab:blue"}

# By model and defense, and then by data set.
Scores = dict[tuple[str, str], dict[str, DefenseScore]]


class Measured(NamedTuple):
    robustness: float
    accuracy: float

    def against(self, plain: "Measured") -> DefenseScore:
        return DefenseScore(self.robustness, plain.robustness, self.accuracy, plain.accuracy)


def unfitted(model: str) -> Any:
    # scikit-learn would stop the MLP at its first plateau, long before the published 2,000 epochs.
    plain = yang.model(model)
    return plain.set_params(n_iter_no_change=plain.max_iter) if model == "MLP" else plain


def defended(model: str, defense: str) -> Any:
    return {
        "training": AdversarialTraining(unfitted(model), budget=BUDGET, norm=yang.NORM),
        "RobustNN": RobustNN(unfitted(model), r=R, norm=yang.NORM),
        "pruning": PrunedClassifier(unfitted(model), r=R, norm=yang.NORM),
    }[defense]


def measure(fitted: Any, model: str, split: Split, count: int) -> Measured:
    if model == "MLP":
        robustness = network_robustness(fitted, split, count)
    else:
        robustness = yang.empirical_robustness(fitted, split, yang.strongest_attack(model), count)
    return Measured(robustness, correctly_classified(fitted, split.X_test, split.y_test).mean())


def network_robustness(fitted: Any, split: Split, count: int) -> float:
    """At each row, the better of gradient ascent and a walk to a row that is answered otherwise.

    Adversarial training can leave a net whose gradients mislead, and the walk needs none.
    """
    X = split.X_test[yang.attacked_rows(fitted, split, count)]
    answered = split.X_train, fitted.predict(split.X_train)
    attacks = yang.strongest_attack("MLP"), Direct()
    results = [attack.run(fitted, X, norm=yang.NORM, train=answered) for attack in attacks]
    return np.min([np.where(r.worked, r.sizes, np.inf) for r in results], axis=0).mean()


def measure_as_published(fitted: Any, model: str, split: Split, count: int) -> Measured:
    """Gradient ascent alone on an MLP; on a pruned forest, starts from the kept rows alone."""
    kept = getattr(fitted, "kept_", slice(None))
    train = split.X_train[kept], split.y_train[kept]
    return Measured(
        yang.empirical_robustness(fitted, split, yang.strongest_attack(model), count, train),
        correctly_classified(fitted, split.X_test, split.y_test).mean(),
    )


def score_defenses(
    splits: dict[str, Split], models: tuple[str, ...], count: int
) -> tuple[Scores, Scores]:
    """All the scores, and those of `WEAKLY_ATTACKED` again under the published attack."""
    scores: Scores = {key: {} for key in PUBLISHED if key[0] in models}
    weak: Scores = {key: {} for key in WEAKLY_ATTACKED if key in scores}
    for (name, split), model in product(splits.items(), models):
        plain = unfitted(model).fit(*split.train)
        baseline = measure(plain, model, split, count)
        for defense in defenses_of(model):
            fitted = defended(model, defense).fit(*split.train)
            scores[model, defense][name] = measure(fitted, model, split, count).against(baseline)
            click.echo(f"{name}, {model}, {defense}: {scores[model, defense][name]}", err=True)
            if (model, defense) in weak:
                after, before = (
                    measure_as_published(m, model, split, count) for m in (fitted, plain)
                )
                weak[model, defense][name] = after.against(before)
    return scores, weak


def defenses_of(model: str) -> list[str]:
    return [defense for owner, defense in PUBLISHED if owner == model]


def published(model: str, defense: str, name: str) -> float:
    return PUBLISHED[model, defense][yang.DATA_SETS.index(name)]


def score_table(scores: Scores, splits: dict[str, Split]) -> str:
    shares = [np.mean(split.y_test == mode(split.y_train)) for split in splits.values()]
    rows, shown = [["constant", "", *(f"{share:.1%}" for share in shares)]], set()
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
    return markdown_table(["model", "defense", *splits], rows)


def weak_table(weak: Scores, names: list[str]) -> str:
    rows = [
        [*key, *(f"**{cells[name].score:.2f}** [{published(*key, name):.2f}]" for name in names)]
        for key, cells in weak.items()
    ]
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
        group = defenses_of(model)
        x = np.arange(len(names)) + 0.27 * (group.index(defense) - (len(group) - 1) / 2)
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
        scores, weak = score_defenses(splits, models, count)
    write_section(page, "scores", score_table(scores, splits))
    if weak:
        write_section(page, "published-attacks", weak_table(weak, list(splits)))
    plot(scores, models, list(splits)).savefig(output / "defense-scores.png", dpi=110)
    if "1-NN" in models:
        write_section(page, "choices", choice_table(splits, count))
    click.echo(f"The results are in {page}.", err=True)


if __name__ == "__main__":
    main()
