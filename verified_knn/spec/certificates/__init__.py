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

from verified_knn.spec.certificates.checker import check, parse
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import InvalidCertificate, UnsupportedCertificate
from verified_knn.spec.certificates.writing import certify_predictions

__all__ = [
    "InvalidCertificate",
    "TrainingData",
    "UnsupportedCertificate",
    "certify_predictions",
    "check",
    "parse",
]
