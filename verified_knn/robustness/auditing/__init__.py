"""The radii of a labelled set of rows, as a summary, a CSV file and a report."""

from verified_knn.robustness.auditing.api import Audit, audit

__all__ = ["Audit", "audit"]
