"""The seeded workloads of the speed benchmark, and the ratio that each is held to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Draw = Callable[[int], np.ndarray]


class Workload(NamedTuple):
    title: str
    source: Callable[[], Draw]
    rows: int
    queries: int
    target: float
    n_neighbors: int = 10
    metric: str = "euclidean"

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        draw = self.source()
        return draw(self.rows), draw(self.queries)


def uniform() -> Draw:
    random = np.random.default_rng(1)
    return lambda n: random.random((n, 3))


def clusters() -> Draw:
    random = np.random.default_rng(2)
    centres = random.normal(0, 5, (20, 8))
    return lambda n: centres[random.integers(0, 20, n)] + random.normal(size=(n, 8))


def grid(side: int, step: float) -> Draw:
    random = np.random.default_rng(3)
    return lambda n: random.integers(0, side, (n, 3)) * step


def gaussian() -> Draw:
    random = np.random.default_rng(4)
    return lambda n: random.normal(size=(n, 64))


def images() -> Draw:
    random = np.random.default_rng(5)
    shapes = random.normal(size=(16, 784))

    def draw(n: int) -> np.ndarray:
        pixels = 20 * random.normal(size=(n, 16)) @ shapes + random.normal(0, 20, (n, 784))
        return np.clip(np.rint(pixels), 0, 255)

    return draw


WORKLOADS = {
    "uniform": Workload("3-D uniform", uniform, 1_000_000, 200_000, 2.5),
    "nearest": Workload("3-D uniform, K = 1", uniform, 1_000_000, 200_000, 2.5, n_neighbors=1),
    "clusters": Workload("8-D clusters", clusters, 200_000, 20_000, 4),
    "manhattan": Workload("3-D Manhattan", uniform, 1_000_000, 200_000, 2, metric="manhattan"),
    "chebyshev": Workload("3-D Chebyshev", uniform, 1_000_000, 200_000, 2, metric="chebyshev"),
    "grid": Workload("integer grid", lambda: grid(64, 1.0), 500_000, 100_000, 1.5),
    "duplicates": Workload("heavy duplicates", lambda: grid(16, 1.0), 500_000, 100_000, 5),
    "decimals": Workload("decimal grid", lambda: grid(64, 0.1), 500_000, 100_000, 1),
    "gaussian": Workload("64-D Gaussian", gaussian, 50_000, 5_000, 1.2),
    "images": Workload("784-D images", images, 20_000, 2_000, 1),
}
