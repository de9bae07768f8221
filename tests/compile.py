"""Fill the cache of kernels before the tests' workers start: python -m tests.compile

Otherwise every worker would compile the same kernels for itself.
"""

import compileall
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.sparse import csr_array

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn._runtime.jit import compiling
from verified_knn.engine.metrics import METRICS
from verified_knn.robustness import robustness_radius

X, y = np.random.default_rng(0).random((40, 3)), np.arange(40) % 2


def searches(metric):
    KNNIndex(csr_array(X), metric).warm_up()
    VerifiedKNNClassifier(metric=metric).fit(X, y).warm_up()


def radii():
    with compiling(True):
        for K in (1, 5):
            robustness_radius(VerifiedKNNClassifier(K).fit(X, y), X[:1], time_limit=0.1)


if __name__ == "__main__":
    compileall.compile_dir("verified_knn", quiet=1)  # many tests start a process that imports it
    first, *others = METRICS
    searches(first)  # which has the kernels that the metrics share
    with ProcessPoolExecutor() as pool:
        for job in [pool.submit(radii), *(pool.submit(searches, it) for it in others)]:
            job.result()
