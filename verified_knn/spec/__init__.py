"""The theorems as exact checkers, which share no code with what they judge.

These are written by hand and tested. Only the checkers of certificates are generated from the Coq.
A checker returns `None`, or raises a `Violation` that names the clause broken and the rows.

Throughout, `K` counts neighbours, and `distances` is one query's `Distances`, as `Oracle.distances`
gives them. An `outcome` is the winning label, or `None` for a tied vote.
"""

from verified_knn.spec.distances import METRICS, Distances, distance
from verified_knn.spec.embedding import Embedding, embed, exact, exact_rows
from verified_knn.spec.nearest import check_first_rows, check_nearest_set, first_rows
from verified_knn.spec.oracle import Answer, Oracle, answer
from verified_knn.spec.points import SparseVectors
from verified_knn.spec.theorems import check_classes_of, check_classify, check_search, rows_of
from verified_knn.spec.violation import Violation
from verified_knn.spec.votes import check_outcome, check_vote, determined, possible_outcomes, vote

__all__ = [
    "METRICS",
    "Answer",
    "Distances",
    "Embedding",
    "Oracle",
    "SparseVectors",
    "Violation",
    "answer",
    "check_classes_of",
    "check_classify",
    "check_first_rows",
    "check_nearest_set",
    "check_outcome",
    "check_search",
    "check_vote",
    "determined",
    "distance",
    "embed",
    "exact",
    "exact_rows",
    "first_rows",
    "possible_outcomes",
    "rows_of",
    "vote",
]
