"""How long an audit against tolerances takes on a large table, with and without stopping early.

    python -m benchmarks.audit [--points N]

The table has 100,000 rows of 20 features. Times are CPU seconds on one thread.
"""

import click
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks.radius import timed
from experiments.report import markdown_table
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import audit, robustness_radius


@click.command()
@click.option("--points", default=100, show_default=True, help="The rows to audit.")
def main(points):
    X, y = make_classification(100_000 + points, 20, n_informative=10, random_state=0)
    model, rows = VerifiedKNNClassifier(5).fit(X[points:], y[points:]), []
    with threadpool_limits(1):
        robustness_radius(model, X[:2], "linf", 0.5)  # loads the compiled code
        for share, stop_early in ((0.02, True), (0.1, True), (0.3, True), (0.1, False)):
            options = {"scale": share * X.std(axis=0), "stop_early": stop_early}
            result, seconds = timed(audit, model, X[:points], y[:points], **options)
            safe, flips = (result.radii.lower > 1).sum(), (result.radii.upper <= 1).sum()
            counts = map(str, (safe, flips, points - safe - flips))
            rows.append([f"{share:g}", str(stop_early), *counts, f"{seconds / points:.3f}"])
    header = ["tolerance, in standard deviations", "stop_early", "safe", "can flip", "undecided"]
    click.echo(markdown_table([*header, "s a row"], rows))


if __name__ == "__main__":
    main()
