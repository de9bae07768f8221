"""Exact search and vote over arrays. docs/contributing/architecture.md follows a query through."""

from verified_knn.engine.index import KNNIndex
from verified_knn.engine.search.radius import RadiusGraph

__all__ = ["KNNIndex", "RadiusGraph"]
