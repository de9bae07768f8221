"""The time of `explain` beside that of `decide`, with K = 5.

python -m benchmarks.explanation
"""

from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs, make_classification
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.speed_timing import race, table
from verified_knn import VerifiedKNNClassifier, explain


def workloads():
    """Yield a name, the rows, their labels, and how many of the first rows are the queries."""
    X, y = load_breast_cancer(return_X_y=True)
    yield "breast cancer, scaled", scale(X), y, 169
    yield "digits", *load_digits(return_X_y=True), 500
    overlapping = make_classification(101_000, 20, n_informative=10, random_state=0)
    yield "overlapping classes", *overlapping, 1000
    yield "two distant clusters", *make_blobs(20_200, 20, centers=2, random_state=0), 200


def measure(name, X, y, m):
    model = VerifiedKNNClassifier(5).fit(X[m:], y[m:]).warm_up()
    removals = np.mean(list(map(len, explain(model, X[:m]).removals)))
    times = race(
        {"decide": partial(model.decide, X[:m]), "explain": partial(explain, model, X[:m])}
    )
    cost = f"{1000 * times['explain'] / m:.2g} ms", f"{times['explain'] / times['decide']:.0f}"
    return [name, f"{len(X) - m:,} × {X.shape[1]}", f"{removals:,.0f}", *cost]


if __name__ == "__main__":
    with threadpool_limits(1):
        header = "data | rows | mean removals | time per query | times that of `decide`"
        table(header, (measure(*workload) for workload in workloads()))
