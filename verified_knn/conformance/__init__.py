"""Hold any nearest-neighbour implementation to the Coq theorems.

`run` tries a whole budget of cases and reports; `check` judges one case. The Hypothesis strategy
is `verified_knn.conformance.strategies.cases`. `verified_knn.conformance.adapter` says how an
implementation in Python is called, and `Executable` stands for one in any other language.
"""

from verified_knn.conformance.adapter import AdapterError
from verified_knn.conformance.cases import Case
from verified_knn.conformance.checks import REQUIRED
from verified_knn.conformance.executable import Executable
from verified_knn.conformance.report import Finding, Report
from verified_knn.conformance.runner import check, run

__all__ = ["REQUIRED", "AdapterError", "Case", "Executable", "Finding", "Report", "check", "run"]
