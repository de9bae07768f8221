"""Certificates: answers written as versioned JSON, which anyone with the data can check.

>>> data = TrainingData.from_arrays([[0], [3], [9]], ["a", "b", "b"])
>>> [certificate] = certify_predictions(
...     data, [[1]], metric="manhattan", weights="uniform",
...     neighbors=[[0]], labels=["b"], determined=[True],
... )
>>> check(certificate, data)
Traceback (most recent call last):
verified_knn.spec.certificates.fields.InvalidCertificate: claim.label is "b", but the vote goes to "a"
"""  # noqa: E501

from verified_knn.spec.certificates.api import check, is_about, parse, recipe_of
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import InvalidCertificate, UnsupportedCertificate
from verified_knn.spec.certificates.preparation import RawData, RawRow, Recipe
from verified_knn.spec.certificates.writing import certify_predictions, record_preparation

__all__ = [
    "InvalidCertificate",
    "RawData",
    "RawRow",
    "Recipe",
    "TrainingData",
    "UnsupportedCertificate",
    "certify_predictions",
    "check",
    "is_about",
    "parse",
    "recipe_of",
    "record_preparation",
]
