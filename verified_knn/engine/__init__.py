"""Exact search and vote over arrays. docs/exactness.md derives every error bound used here."""

from verified_knn.engine.index import KNNIndex

__all__ = ["KNNIndex"]
