"""The distance from a query to the nearest point with another answer."""

from verified_knn.robustness.radius.api import approximate_region_examples, robustness_radius
from verified_knn.robustness.radius.result import Radii

__all__ = ["Radii", "approximate_region_examples", "robustness_radius"]
