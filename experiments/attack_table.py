"""Yang et al.'s table of attacks on 1-NN, 3-NN, trees and forests, beside the published one."""

from pathlib import Path

import click
from matplotlib.figure import Figure

from experiments import yang
from experiments.data import Split, load
from experiments.report import RESULTS, markdown_table, write_section
from verified_knn.robustness.attacks import (
    Attack,
    Direct,
    HardLabel,
    KernelSubstitute,
    PapernotTree,
    RegionBased,
)

DATA_SETS = (*yang.DATA_SETS, "mnist17")
KERNEL = KernelSubstitute(bandwidth=0.1, steps=20, step_size=0.1)
ATTACKS: dict[str, dict[str, Attack]] = {
    "1-NN": {
        "direct": Direct(1),
        "kernel": KERNEL,
        "hard label": HardLabel(),
        "region, exact": RegionBased(time_limit=None),
    },
    "3-NN": {
        "direct": Direct(3),
        "kernel": KERNEL,
        "hard label": HardLabel(),
        "region, approximate": RegionBased(n_regions=50),
    },
    "tree": {
        "Papernot": PapernotTree(),
        "hard label": HardLabel(),
        "region, exact": RegionBased(time_limit=None),
    },
    "forest": {"hard label": HardLabel(), "region, approximate": RegionBased(n_regions=100)},
}

# From the authors' notebook of May 2019, in the order of DATA_SETS.
PUBLISHED = {
    ("1-NN", "direct"): (0.442, 0.354, 0.074, 0.144, 0.070, 0.330),
    ("1-NN", "hard label"): (0.336, 0.339, 0.112, 0.138, 0.129, 0.260),
    ("1-NN", "region, exact"): (0.151, 0.137, 0.035, 0.090, 0.059, 0.079),
    ("3-NN", "direct"): (0.719, 0.403, 0.130, 0.137, 0.105, 0.302),
    ("3-NN", "hard label"): (0.391, 0.385, 0.143, 0.141, 0.132, 0.264),
    ("3-NN", "region, approximate"): (0.278, 0.204, 0.078, 0.096, 0.096, 0.098),
    ("tree", "Papernot"): (0.140, 0.459, 0.237, 0.288, 0.098, 0.236),
    ("tree", "hard label"): (0.139, 0.309, 0.133, 0.194, 0.148, 0.175),
    ("tree", "region, exact"): (0.070, 0.255, 0.085, 0.137, 0.085, 0.117),
    ("forest", "hard label"): (0.364, 0.425, 0.181, 0.165, 0.182, 0.237),
    ("forest", "region, approximate"): (0.446, 0.383, 0.184, 0.133, 0.149, 0.244),
}
# The first author's post of July 2020, where it differs.
REVISED = {
    ("cancer", "1-NN", "direct"): 0.223,
    ("cancer", "1-NN", "hard label"): 0.364,
    ("cancer", "3-NN", "direct"): 0.329,
    ("cancer", "3-NN", "hard label"): 0.376,
    ("cancer", "forest", "hard label"): 0.451,
    ("halfmoon", "1-NN", "hard label"): 0.070,
    ("halfmoon", "1-NN", "region, exact"): 0.058,
}

Cell = tuple[str, str, str]  # data set, model, attack


def measure(name: str, split: Split, points: int) -> dict[Cell, float]:
    sizes = {}
    for kind, attacks in ATTACKS.items():
        model = yang.model(kind).fit(*split.train)
        for method, attack in attacks.items():
            sizes[name, kind, method] = yang.empirical_robustness(model, split, attack, points)
            click.echo(f"{name}, {kind}, {method}: {sizes[name, kind, method]:.4f}", err=True)
    return sizes


def published(cell: Cell) -> list[float]:
    """The draft's figure and then the revised one, as far as they exist."""
    name, kind, method = cell
    if (kind, method) not in PUBLISHED:
        return []
    draft = PUBLISHED[kind, method][DATA_SETS.index(name)]
    return [draft, REVISED[cell]] if cell in REVISED else [draft]


def table(kind: str, names: tuple[str, ...], sizes: dict[Cell, float]) -> str:
    def text(cell: Cell) -> str:
        theirs = ", ".join(f"{figure:.3f}" for figure in published(cell))
        return f"**{sizes[cell]:.3f}**" + (f" ({theirs})" if theirs else "")

    rows = [[name, *(text((name, kind, method)) for method in ATTACKS[kind])] for name in names]
    return markdown_table(["data", *ATTACKS[kind]], rows)


def plot(sizes: dict[Cell, float]) -> Figure:
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 4, sharex=True, sharey=True), ATTACKS, strict=True):
        axes.axline((0, 0), slope=1, color="lightgray", zorder=0)
        for method in ATTACKS[kind]:
            cells = [cell for cell in sizes if cell[1:] == (kind, method) and published(cell)]
            if cells:
                style = {"hard label": "C0s", "direct": "C1^", "Papernot": "C4v"}.get(method, "C2o")
                theirs = [published(cell)[-1] for cell in cells]
                axes.plot(theirs, [sizes[cell] for cell in cells], style, label=method, alpha=0.8)
        axes.set(title=kind, xlabel="published mean L∞ size")
        axes.legend(loc="upper left", frameon=False)
    figure.axes[0].set_ylabel("our mean L∞ size")
    return figure


@click.command()
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), default=RESULTS)
@click.option("--data", "names", type=click.Choice(DATA_SETS), multiple=True, default=DATA_SETS)
@click.option("--points", type=click.IntRange(min=1), default=100, help="Test rows to attack.")
def main(data_folder: Path, output: Path, names: tuple[str, ...], points: int) -> None:
    """Attack four models on each data set, and write attack-table.md and its plot."""
    splits = {name: load(data_folder, name) for name in names}
    sizes: dict[Cell, float] = {}
    for name, split in splits.items():
        sizes |= measure(name, split, points)
    for kind in ATTACKS:
        write_section(output / "attack-table.md", kind, table(kind, names, sizes))
    plot(sizes).savefig(output / "attack-table.png", dpi=100)


if __name__ == "__main__":
    main()
