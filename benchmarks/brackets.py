"""How tight the radii of other metrics and weights are.

    python -m benchmarks.brackets [models|harder|limits|frozen] [--points N]

The data is scikit-learn's, split 3 : 1 and standardised. Times are CPU seconds on one thread.
"""

import time

import click
import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from experiments.report import markdown_table
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius

DATA = {"breast cancer": load_breast_cancer, "wine": load_wine, "digits": load_digits}
MODELS = {
    "Manhattan 1-NN": {"n_neighbors": 1, "metric": "manhattan"},
    "Chebyshev 1-NN": {"n_neighbors": 1, "metric": "chebyshev"},
    "weighted 5-NN": {"n_neighbors": 5, "weights": "distance"},
    "Manhattan 5-NN": {"n_neighbors": 5, "metric": "manhattan"},
    "Chebyshev 5-NN": {"n_neighbors": 5, "metric": "chebyshev"},
    "weighted 15-NN": {"n_neighbors": 15, "weights": "distance"},
}


def fitted(name, points, data="breast cancer"):
    """The model, and the first test rows."""
    X, y = DATA[data](return_X_y=True)
    X, Q, y, _ = train_test_split(X, y, random_state=0, stratify=y)
    scaler = StandardScaler().fit(X)
    model = VerifiedKNNClassifier(**MODELS[name]).fit(scaler.transform(X), y)
    Q = scaler.transform(Q[:points])
    robustness_radius(model, Q[:2], time_limit=0.05)  # loads the compiled code
    return model, Q


def brackets(model, Q, norm, time_limit=2.0):
    start = time.process_time()
    radii = robustness_radius(model, Q, norm, time_limit)
    ratios = radii.upper / radii.lower
    return {
        "norm": norm,
        "closed": f"{radii.exact.sum()} of {len(Q)}",
        "median upper/lower": f"{np.median(ratios):.3f}",
        "largest": f"{ratios.max():.2f}",
        "mean s": f"{(time.process_time() - start) / len(Q):.2f}",
    }


def models(points):
    """Under the default time limit, in L2, L∞ and the model's own norm."""
    norms = {"Manhattan 1-NN": ("l2", "linf", "l1"), "Chebyshev 1-NN": ("l2", "linf")}
    return [
        {"model": name} | brackets(*fitted(name, points or 20), norm)
        for name in list(MODELS)[:3]
        for norm in norms.get(name, ("l2", "linf"))
    ]


def harder(points):
    """Larger K, and more classes."""
    runs = [("breast cancer", name) for name in list(MODELS)[3:]]
    runs += [(data, name) for data in ("wine", "digits") for name in list(MODELS)[:3]]
    return [
        {"data": data, "model": name} | brackets(*fitted(name, points or 10, data), "l2")
        for data, name in runs
    ]


def limits(points):
    """The same queries under ever longer limits."""
    return [
        {"model": name, "time limit": f"{limit:g}"}
        | brackets(*fitted(name, points or 5), "l2", limit)
        for name in ("Manhattan 1-NN", "Manhattan 5-NN")
        for limit in (0.5, 2, 8)
    ]


def frozen(points):
    """Only the ten "worst" features move, by at most 2. Random points of that box are the peer."""
    room, rows = np.where(np.arange(30) >= 20, 2.0, 0.0), []
    for name in list(MODELS)[:3]:
        model, Q = fitted(name, points or 20)
        radii = robustness_radius(model, Q, bounds=(Q - room, Q + room))
        moves = room * np.random.default_rng(0).uniform(-1, 1, (20_000, 30))
        sizes = np.linalg.norm(moves, axis=1)
        sampled = np.array(
            [
                sizes[model.decide(x + moves).codes != code].min(initial=np.inf)
                for x, code in zip(Q, model.decide(Q).codes, strict=True)
            ]
        )
        assert (radii.lower <= sampled).all()
        rows.append(
            {
                "model": name,
                "closed": f"{radii.exact.sum()} of {len(Q)}",
                "cannot flip": str(np.isinf(radii.lower).sum()),
                "examples": str(np.isfinite(radii.upper).sum()),
                "examples by sampling": str(np.isfinite(sampled).sum()),
                "sampling is nearer": str((sampled < radii.upper).sum()),
            }
        )
    return rows


TABLES = {table.__name__: table for table in (models, harder, limits, frozen)}


@click.command()
@click.argument("table", type=click.Choice(list(TABLES)), default="models")
@click.option("--points", type=int, help="The first so many test rows.")
def main(table, points):
    with threadpool_limits(1):
        rows = TABLES[table](points)
    click.echo(markdown_table(list(rows[0]), [list(row.values()) for row in rows]))


if __name__ == "__main__":
    main()
