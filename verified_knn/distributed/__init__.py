"""Exact search over rows that are spread over a Dask cluster. Needs the `dask` extra."""

from importlib.util import find_spec

import lazy_loader

if find_spec("dask") is None:
    raise ModuleNotFoundError(
        "verified_knn.distributed needs Dask, which comes with the `dask` extra. "
        "In a checkout of verified-knn, run: pip install '.[dask]'",
        name="dask",
    )

# The names in `__init__.pyi` are imported on first use, so that a worker which only searches does
# not load scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
