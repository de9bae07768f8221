"""Exact search and vote over arrays. docs/contributing/architecture.md follows a query through."""

from verified_knn.engine.index import KNNIndex
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.table.units import ExactArray

__all__ = ["ExactArray", "KNNIndex", "RadiusGraph"]
