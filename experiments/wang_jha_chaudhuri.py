"""Wang, Jha and Chaudhuri's experiment: four 1-NN classifiers under four L2 attacks."""

from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from experiments.data import Labels, Points, read
from experiments.report import RESULTS, markdown_table, write_section
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness.attacks import (
    Attack,
    BlackBoxKernel,
    BlackBoxNet,
    Direct,
    KernelSubstitute,
)
from verified_knn.robustness.defenses import ATNN, ATNNAll, RobustNN
from verified_knn.robustness.measures import accuracy_under_attack

CLASSIFIERS = ("StandardNN", "RobustNN", "ATNN", "ATNN-all")
ATTACKS = ("direct", "kernel", "black-box kernel", "black-box net")
N_BUDGETS = 9


class Setting(NamedTuple):
    rows: tuple[int, int, int]  # to train on, to test on, and for the black-box attacks to label
    largest_budget: float
    gap: float  # RobustNN's 2r
    atnn_step: float
    atnn_all_step: float
    bandwidth: float
    net: dict[str, Any]

    @property
    def budgets(self) -> NDArray[np.float64]:
        return np.linspace(0, self.largest_budget, N_BUDGETS)


SETTINGS = {
    "halfmoon": Setting(
        rows=(2000, 1000, 2000),
        largest_budget=0.2,
        gap=0.4,
        atnn_step=0.2,
        atnn_all_step=0.04,
        bandwidth=0.1,
        net={"hidden": (20, 10), "epochs": 100, "learning_rate": 0.002},
    ),
    "mnist17": Setting(
        rows=(600, 200, 200),
        largest_budget=4,
        gap=8,
        atnn_step=2.5,
        atnn_all_step=2.5,
        bandwidth=0.1,
        net={"hidden": (128,), "activation": "relu", "epochs": 6, "learning_rate": 0.001},
    ),
    "abalone": Setting(
        rows=(500, 100, 500),
        largest_budget=0.04,
        gap=0.072,
        atnn_step=0.01,
        atnn_all_step=0.01,
        bandwidth=0.01,
        net={"hidden": (10, 10), "epochs": 20, "learning_rate": 0.0005},
    ),
}

# The authors' result arrays for MNIST 1 against 7, by attack, classifier and budget (0, 2 and 4).
PUBLISHED_MNIST = (
    np.array(
        [
            [[988, 859, 119], [940, 851, 432], [982, 808, 354], [983, 786, 284]],
            [[988, 842, 330], [938, 831, 700], [980, 796, 495], [980, 805, 512]],
            [[989, 948, 720], [940, 913, 857], [979, 945, 797], [979, 944, 799]],
            [[991, 972, 947], [939, 908, 852], [991, 979, 944], [984, 968, 927]],
        ]
    )
    / 1000
)
SHOWN = [0, N_BUDGETS // 2, N_BUDGETS - 1]  # the budgets in the tables


def attacks(setting: Setting, pool: Points) -> list[Attack]:
    """In the order of ATTACKS."""
    return [
        Direct(),
        KernelSubstitute(setting.bandwidth),
        BlackBoxKernel(pool, setting.bandwidth),
        BlackBoxNet(pool, **setting.net),
    ]


def trial(setting: Setting, X: Points, y: Labels, seed: int) -> NDArray[np.float64]:
    """The accuracies on one random split, by attack, classifier and budget."""
    order = np.random.default_rng(seed).permutation(len(X))
    train, test, pool, _ = np.split(order, np.cumsum(setting.rows))
    data = X[train], y[train]

    # The defender has no fresh points, so its substitutes learn from the training rows.
    rehearsals = direct, kernel, _, net = attacks(setting, X[train])
    standard = VerifiedKNNClassifier(1).fit(*data)
    robust = RobustNN(r=setting.gap / 2).fit(*data)
    atnn_all = ATNNAll(setting.atnn_all_step, attacks=[direct, kernel, net], random_state=seed)
    atnn_all.fit(*data)

    accuracies = []
    for attack, rehearsal in zip(attacks(setting, X[pool]), rehearsals, strict=True):
        atnn = ATNN(setting.atnn_step, attack=rehearsal, random_state=seed).fit(*data)
        accuracies.append(
            [
                accuracy_under_attack(model, X[test], y[test], attack, setting.budgets, seed=seed)
                for model in (standard, robust, atnn, atnn_all)
            ]
        )
    return np.array(accuracies)


def table(name: str, trials: NDArray[np.float64]) -> str:
    def cells(accuracies: NDArray[np.float64], style: str) -> list[str]:
        return [style.format(" ".join(f"{each:.3f}" for each in row)) for row in accuracies]

    rows = []
    for i, attack in enumerate(ATTACKS):
        rows.append([attack, *cells(trials.mean(axis=0)[i][:, SHOWN], "**{}**")])
        if name == "mnist17":
            rows.append([f"{attack}, published", *cells(PUBLISHED_MNIST[i], "{}")])
    budgets = ", ".join(f"{budget:g}" for budget in SETTINGS[name].budgets[SHOWN])
    caption = f"Accuracy at the L2 budgets {budgets}, as the mean of {len(trials)} splits:"
    return f"{caption}\n\n{markdown_table(['attack', *CLASSIFIERS], rows)}"


def plot(name: str, trials: NDArray[np.float64]) -> Figure:
    budgets = SETTINGS[name].budgets
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for i, axes in enumerate(figure.subplots(1, len(ATTACKS), sharey=True)):
        for j, classifier in enumerate(CLASSIFIERS):
            runs, color = trials[:, i, j], f"C{j}"
            axes.plot(budgets, runs.mean(axis=0), color=color, label=classifier)
            axes.fill_between(budgets, runs.min(axis=0), runs.max(axis=0), fc=color, alpha=0.12)
            if name == "mnist17":
                axes.plot(budgets[SHOWN], PUBLISHED_MNIST[i, j], "o", color=color, fillstyle="none")
        axes.set(title=ATTACKS[i], xlabel="L2 budget", xticks=budgets[::2])
    first = figure.axes[0]
    first.set_ylabel(f"accuracy on {name}")
    if name == "mnist17":
        first.plot([], [], "ko", fillstyle="none", label="published")
    figure.legend(*first.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


@click.command()
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), default=RESULTS)
@click.option("--data", "names", type=click.Choice(SETTINGS), multiple=True, default=[*SETTINGS])
@click.option("--splits", type=click.IntRange(min=1), default=5, help="Random splits to average.")
def main(data_folder: Path, output: Path, names: tuple[str, ...], splits: int) -> None:
    """Measure accuracy under attack, and write wang-jha-chaudhuri.md and its plots."""
    data = {name: read(data_folder / f"wang_{name}.csv") for name in names}
    for name, (X, _) in data.items():
        if len(X) < (needed := sum(SETTINGS[name].rows)):
            raise click.ClickException(f"wang_{name}.csv has {len(X)} rows, and needs {needed}.")
    for name, (X, y) in data.items():
        trials = []
        for seed in range(splits):
            click.echo(f"{name}: split {seed + 1} of {splits}", err=True)
            trials.append(trial(SETTINGS[name], X, y, seed))
        write_section(output / "wang-jha-chaudhuri.md", name, table(name, np.array(trials)))
        plot(name, np.array(trials)).savefig(output / f"wang-jha-chaudhuri-{name}.png", dpi=100)


if __name__ == "__main__":
    main()
