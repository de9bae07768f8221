"""The radii of a labelled set of rows, as a summary, a CSV file and a report."""

from verified_knn.robustness.auditing.api import audit
from verified_knn.robustness.auditing.result import Audit

__all__ = ["Audit", "audit"]
