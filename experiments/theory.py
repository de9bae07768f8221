"""The theorems of Wang, Jha and Chaudhuri (2018), simulated where the truth is known.

x is uniform on [0, 1], and η(x) = P(y = 1 | x) climbs from 0.1 to 0.9 across the middle. The Bayes
classifier changes its answer at ½, so its radius at x is |x - ½|. On a line the radius of k-NN can
be found exactly for any k, which no method does for k in the thousands in more dimensions.
"""

from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from matplotlib.figure import Figure

from experiments.data import Labels, Points
from experiments.report import RESULTS, markdown_table, write_section
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness.defenses import LargeKClassifier, RobustNN

SLOPE = 4  # of η, between its two plateaus
MARGIN = 0.3  # Δ
R = 0.02
SIZES = (500, 2_000, 8_000, 32_000)
QUERIES = (np.arange(1000) + 0.5) / 1000
BAYES_RADII = np.abs(QUERIES - 0.5)
LARGE_K = "k_n-NN"


class Run(NamedTuple):
    """The radii at `QUERIES` of each model for one n, as (repeats, queries) arrays."""

    n: int
    k_n: int
    radii: dict[str, Points]

    @property
    def interior(self) -> Any:
        """The (r, p, Δ)-interior for p = k_n / n.

        From such a query, a move of r and then a ball of mass p stay where |η - ½| ≥ Δ.
        """
        return R + self.k_n / self.n / 2 + MARGIN / SLOPE <= BAYES_RADII

    def share_of_bayes(self, name: str) -> Points:
        """For each repeat, how much of the Bayes classifier's radius is reached on the interior.

        A radius counts only up to the Bayes one. Otherwise a boundary in the wrong place would
        gain on one side just what it loses on the other.
        """
        reached = np.minimum(self.radii[name], BAYES_RADII)[:, self.interior]
        return reached.mean(axis=1) / BAYES_RADII[self.interior].mean()


def sample(n: int, rng: np.random.Generator) -> tuple[Points, Labels]:
    x = rng.random(n)
    eta = np.clip(0.5 + SLOPE * (x - 0.5), 0.1, 0.9)
    return x[:, None], (rng.random(n) < eta).astype(np.int64)


def fitted_models(X: Points, y: Labels) -> dict[str, VerifiedKNNClassifier]:
    models = {f"{k}-NN": VerifiedKNNClassifier(k).fit(X, y) for k in (1, 3, 9)}
    models[LARGE_K] = LargeKClassifier(MARGIN, max_share=1).fit(X, y).defended_model_
    models["RobustNN"] = RobustNN(r=R, margin=MARGIN).fit(X, y).defended_model_
    return models


def radii_on_a_line(model: VerifiedKNNClassifier, queries: Points) -> Points:
    """The robustness radii of a two-class model with odd k and one feature of distinct values.

    The k nearest rows are a window of the sorted rows. It slides by one midway between the row
    that leaves and the row that enters, so the answer can change only there.
    """
    k = model.n_neighbors
    order = np.argsort(model.index_.data[:, 0])
    x, codes = model.index_.data[order, 0], model.label_codes_[order]
    ones_before = np.concatenate([[0], np.cumsum(codes)])
    window_answers = 2 * (ones_before[k:] - ones_before[:-k]) > k
    flips = ((x[:-k] + x[k:]) / 2)[np.diff(window_answers)]
    fenced = np.concatenate([[-np.inf], flips, [np.inf]])
    after = np.searchsorted(fenced, queries)
    return np.minimum(queries - fenced[after - 1], fenced[after] - queries)


def simulate(n: int, repeats: int, seed: int) -> Run:
    fits = [fitted_models(*sample(n, np.random.default_rng([seed, n, i]))) for i in range(repeats)]
    radii = {
        name: np.array([radii_on_a_line(models[name], QUERIES) for models in fits])
        for name in fits[0]
    }
    return Run(n, fits[0][LARGE_K].n_neighbors, radii)


def table(runs: list[Run]) -> str:
    names = list(runs[0].radii)
    rows = [
        [f"{run.n:,}", f"{run.k_n:,}", f"{run.interior.mean():.0%}"]
        + [
            f"{np.median(run.share_of_bayes(name)):#.3g} "
            f"({(run.radii[name][:, run.interior] >= R).mean():.0%})"
            for name in names
        ]
        for run in runs
    ]
    return markdown_table(["n", "k_n", "interior", *names], rows)


def plot(runs: list[Run]) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    growth, profile = figure.subplots(1, 2)
    sizes, last = [run.n for run in runs], runs[-1]
    for name in last.radii:
        shares = np.array([run.share_of_bayes(name) for run in runs])
        style = "--" if name == "RobustNN" else "-"  # it lies on top of k_n-NN
        (line,) = growth.plot(sizes, np.median(shares, axis=1), f"o{style}", label=name)
        growth.fill_between(sizes, shares.min(1), shares.max(1), color=line.get_color(), alpha=0.15)
        profile.plot(QUERIES, np.median(last.radii[name], axis=0), style, linewidth=1.5)
    growth.set(xscale="log", yscale="log", xlabel="training rows, n")
    growth.set(ylabel="share of the Bayes radius reached", title="On the interior")
    growth.set_xticks(sizes, [f"{n:,}" for n in sizes])
    growth.set_xticks([], minor=True)

    profile.plot(QUERIES, BAYES_RADII, ":", color="black", label="Bayes")
    profile.fill_between(
        QUERIES, 0.5, where=last.interior, color="0.93", label="interior", zorder=0
    )
    profile.set(xlabel="x", ylabel="radius", title=f"Along the line, n = {last.n:,}")
    figure.legend(loc="outside lower center", ncols=7, frameon=False)
    return figure


@click.command()
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), default=RESULTS)
@click.option("--size", "sizes", type=click.IntRange(300, 40_000), multiple=True, default=SIZES)
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(output: Path, sizes: tuple[int, ...], repeats: int, seed: int) -> None:
    """Simulate the robustness radius as n grows, and write theory.md and theory.png."""
    runs = []
    for n in sorted(set(sizes)):
        click.echo(f"n = {n:,}", err=True)
        runs.append(simulate(n, repeats, seed))
    write_section(output / "theory.md", "radii", table(runs))
    plot(runs).savefig(output / "theory.png", dpi=110)
    click.echo(table(runs))


if __name__ == "__main__":
    main()
