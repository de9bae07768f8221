"""Making and checking prediction certificates: python -m benchmarks.certificates [WORKLOAD...]

It prints the figures for docs/reference/speed.md. The peer of `certify` is `decide` on the same
query. The peer of `check` is a scan of every row in exact arithmetic, by `spec.Oracle`.
"""

import statistics
import sys
import time
from typing import NamedTuple

import numpy as np
from scipy import sparse

from verified_knn import VerifiedKNNClassifier
from verified_knn.spec import first_rows
from verified_knn.spec.certificates import TrainingData, check

K = 5
SAMPLED = 9  # the queries that are certified one at a time, and scanned


class Workload(NamedTuple):
    about: str
    rows: int
    columns: int
    certificates: int
    metric: str = "euclidean"
    dtype: str = "float64"
    density: float = 1


WORKLOADS = {
    "long": Workload("100,000 × 3", 100_000, 3, 1_000),
    "middle": Workload("20,000 × 8", 20_000, 8, 200),
    "wide": Workload("3,200 × 384, float32", 3_200, 384, 20, dtype="float32"),
    "cosine": Workload("the same, by cosine", 3_200, 384, 20, "cosine", "float32"),
    "sparse": Workload(
        "10,000 × 50,000, sparse, by cosine", 10_000, 50_000, 20, "cosine", density=1e-3
    ),
}


def table(workload: Workload, rows: int, random: np.random.Generator):
    if workload.density < 1:
        shape = rows, workload.columns
        return sparse.random_array(shape, density=workload.density, format="csr", rng=random)
    return random.normal(size=(rows, workload.columns)).astype(workload.dtype)


def seconds(job, *arguments) -> float:
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def measure(workload: Workload) -> str:
    random = np.random.default_rng(0)
    X, Q = (table(workload, rows, random) for rows in (workload.rows, workload.certificates))
    y = random.integers(3, size=workload.rows)
    model = VerifiedKNNClassifier(K, metric=workload.metric).fit(X, y)
    singles = [Q[row : row + 1] for row in range(SAMPLED)]
    model.decide(singles[0])
    first = seconds(model.certify, singles[0])
    later, decide = (
        statistics.median(seconds(job, query) for query in singles)
        for job in (model.certify, model.decide)
    )

    certificates = model.certify(Q)
    start = time.process_time()
    data = TrainingData.from_arrays(X, y)
    check(certificates[0], data)
    preparing = time.process_time() - start
    each = statistics.mean(seconds(check, certificate, data) for certificate in certificates)
    oracle, asked = data.oracle(workload.metric), TrainingData.from_arrays(Q, [0] * Q.shape[0])
    scan = statistics.median(
        seconds(lambda query: first_rows(oracle.distances(query), K), query)
        for query in asked.rows[:SAMPLED]
    )
    return (
        f"| {workload.about} | {first:.1f} s | {1e3 * later:.1f} ms | {later / decide:.0f}× "
        f"| {preparing:.1f} s | {1e3 * each:,.1f} ms | {each / scan:.2g}× |"
    )


if __name__ == "__main__":
    print(
        "| data | first `certify` | later ones | ÷ `decide` | first `check` | later ones | ÷ scan |"
    )
    print("|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or WORKLOADS:
        print(measure(WORKLOADS[name]), flush=True)
