"""How well `robustness_radius` keeps to its time limit on large problems.

    python -m benchmarks.time_limit

Times are CPU seconds on one thread, for a call with one query.
"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from benchmarks.radius import timed
from experiments.report import markdown_table
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius

LIMITS = (0.2, 2)
PROBLEMS = [
    ("51-NN", VerifiedKNNClassifier(51), (2000, 784), "linf"),
    ("3-NN", VerifiedKNNClassifier(3), (500, 5000), "l1"),
    ("1,001-NN", VerifiedKNNClassifier(1001), (20_000, 3), "l2"),
    ("5-NN", VerifiedKNNClassifier(5), (500_000, 3), "l2"),
    ("scikit-learn's Manhattan 5-NN", KNeighborsClassifier(p=1), (20_000, 300), "l2"),
    ("100 full trees", RandomForestClassifier(random_state=0), (5000, 20), "l2"),
]


def longest_calls(name, model, shape, norm):
    random = np.random.default_rng(0)
    X, Q = random.normal(size=shape), random.normal(size=(3, 1, shape[1]))
    model.fit(X, X[:, 0] + random.normal(0, 0.3, len(X)) > 0)
    robustness_radius(model, Q[0], norm, 0)  # loads the compiled code
    seconds = [
        max(timed(robustness_radius, model, x, norm, limit)[1] for x in Q) for limit in LIMITS
    ]
    return [name, "{:,} × {:,}".format(*shape), norm, *(f"{each:.2f}" for each in seconds)]


if __name__ == "__main__":
    with threadpool_limits(1):
        rows = [longest_calls(*problem) for problem in PROBLEMS]
    print(
        markdown_table(["model", "rows", "norm", *(f"s, at a limit of {s}" for s in LIMITS)], rows)
    )
