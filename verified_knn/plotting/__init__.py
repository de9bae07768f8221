"""Pictures of the mirror's k-d tree and its search, in the plane. Needs the `plot` extra."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        "verified_knn.plotting needs matplotlib, which comes with the `plot` extra. "
        "In a checkout of verified-knn, run: pip install '.[plot]'",
        name="matplotlib",
    )

from verified_knn.plotting.figures import plot_child_orders, plot_partition, plot_search_steps
from verified_knn.plotting.trace import Step, trace_search

__all__ = ["Step", "plot_child_orders", "plot_partition", "plot_search_steps", "trace_search"]
