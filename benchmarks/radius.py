"""How fast and how tight `robustness_radius` is, for docs/reference/robustness-benchmarks.md.

    python -m benchmarks.radius DATA_FOLDER {nearest,search,larger,forest,margin} [--points N]
    python -m benchmarks.radius {standardised,certified} [--points N]

The folder holds NAME_train.csv and NAME_test.csv, as `python -m experiments.prepare` writes them.
Times are CPU seconds on one thread.
"""

import time
from pathlib import Path

import click
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.radius_baseline import plain_radius
from experiments import yang
from experiments.data import load
from experiments.report import markdown_table
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import margin_bound, robustness_radius


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def fastest(repeats, function, *arguments):
    return min((timed(function, *arguments) for _ in range(repeats)), key=lambda run: run[1])


def nearest(split, Q):
    """Exact 1-NN beside the plain baseline, which must find the same radii."""
    model = VerifiedKNNClassifier(1).fit(*split.train)
    row = {}
    for norm in ("l2", "linf"):
        radii, ours = fastest(3, robustness_radius, model, Q, norm)
        plain, theirs = timed(lambda norm: [plain_radius(*split.train, x, norm) for x in Q], norm)
        np.testing.assert_allclose(radii.lower, plain, rtol=1e-5)
        row[f"{norm} ms"] = f"{ours / len(Q) * 1e3:.2f}"
        row[f"{norm} baseline ms"] = f"{theirs / len(Q) * 1e3:.0f}"
        row[f"{norm} ratio"] = f"{theirs / ours:.0f}×"
    return [row]


def brackets(model, Q, norm, **options):
    robustness_radius(model, Q[:1], norm, time_limit=0.01)  # loads the compiled code
    runs = [timed(robustness_radius, model, x[None], norm, **options) for x in Q]
    seconds = [took for _, took in runs]
    return {
        "norm": norm,
        "closed": f"{np.mean([radii.exact for radii, _ in runs]):.0%}",
        "mean lower": f"{np.mean([radii.lower for radii, _ in runs]):.4f}",
        "mean upper": f"{np.mean([radii.upper for radii, _ in runs]):.4f}",
        "mean s": f"{np.mean(seconds):.3f}",
        "longest s": f"{max(seconds):.2f}",
    }


def search(split, Q):
    """The 3-NN search under the default time limit."""
    model = VerifiedKNNClassifier(3).fit(*split.train)
    return [brackets(model, Q, norm) for norm in ("l2", "linf")]


def larger(split, Q):
    """The search for larger K, in L2."""
    return [
        {"K": str(K)} | brackets(VerifiedKNNClassifier(K).fit(*split.train), Q, "l2")
        for K in (9, 25)
    ]


def forest(split, Q):
    """The published forest, 100 trees of depth 5, under the default time limit."""
    model = clone(yang.model("forest")).fit(*split.train)
    return [brackets(model, Q, norm, X_train=split.X_train) for norm in ("linf", "l2")]


def margin(split, Q):
    """The margin bound's cost in searches, on many queries, and its share of the 3-NN radius."""
    model = VerifiedKNNClassifier(3).fit(*split.train)
    share = margin_bound(model, Q).mean() / robustness_radius(model, Q).upper.mean()
    many = split.X_test.repeat(100, axis=0)
    many += np.random.default_rng(0).normal(0, 0.01, many.shape)
    cost = fastest(3, margin_bound, model, many)[1] / fastest(3, model.decide, many)[1]
    return [{"cost in calls of decide": f"{cost:.1f}", "share of the radius": f"{share:.0%}"}]


def standardised_split(load_data):
    """The training rows, their labels and the held-out rows, scaled as the training rows are."""
    X, Q, y, _ = train_test_split(*load_data(return_X_y=True), random_state=0)
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(Q)


def standardised(points):
    """The search for larger K on two of scikit-learn's data sets. L∞ gets half of the points."""
    rows = []
    for name, load_data in (("breast cancer", load_breast_cancer), ("digits", load_digits)):
        X, y, Q = standardised_split(load_data)
        for norm, count, sizes in (("l2", points, (5, 9, 15, 25)), ("linf", points // 2, (9, 15))):
            for K in sizes:
                model = VerifiedKNNClassifier(K).fit(X, y)
                rows.append({"data": name, "K": str(K)} | brackets(model, Q[:count], norm))
    return rows


def certified(points):
    """The search in L2 on breast cancer, without certificates and with them."""
    X, y, Q = standardised_split(load_breast_cancer)
    return [
        {"K": str(K), "certify": str(certify)}
        | brackets(VerifiedKNNClassifier(K).fit(X, y), Q[:points], "l2", certify=certify)
        for K in (5, 15)
        for certify in (False, True)
    ]


BUILT_IN = {table.__name__: table for table in (standardised, certified)}
TABLES = {table.__name__: table for table in (nearest, search, larger, forest, margin)}


@click.command()
@click.argument("folder", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("table", type=click.Choice([*TABLES, *BUILT_IN]))
@click.option("--points", default=100, show_default=True, help="The first so many test rows.")
def main(folder, table, points):
    if len(folder) != (table in TABLES):
        raise click.UsageError(
            "standardised and certified take no folder, and the others take one."
        )
    with threadpool_limits(1):
        rows = [] if folder else BUILT_IN[table](points)
        for name in yang.DATA_SETS if folder else ():
            split = load(folder[0], name)
            rows += [{"data": name} | row for row in TABLES[table](split, split.X_test[:points])]
    click.echo(markdown_table(list(rows[0]), [list(row.values()) for row in rows]))


if __name__ == "__main__":
    main()
