"""Exact search over rows that are spread over a Dask cluster. Needs the `dask` extra."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from verified_knn._lazy import lazy_names

if find_spec("dask") is None:
    raise ModuleNotFoundError(
        "verified_knn.distributed needs Dask, which comes with the `dask` extra. "
        "In a checkout of verified-knn, run: pip install '.[dask]'",
        name="dask",
    )

if TYPE_CHECKING:
    from verified_knn.distributed.classifier import ShardedKNNClassifier as ShardedKNNClassifier
    from verified_knn.distributed.index import ShardedKNNIndex as ShardedKNNIndex

# Names resolve on first use, so that a worker which only searches does not load scikit-learn.
_HOMES = {"ShardedKNNClassifier": "classifier", "ShardedKNNIndex": "index"}

__all__ = ["ShardedKNNClassifier", "ShardedKNNIndex"]
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
