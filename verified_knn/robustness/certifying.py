"""Certificates of a deployed classifier's answers, whoever made it and whatever comes before it."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from verified_knn._text.words import counted
from verified_knn.robustness.adapters import exact_model, for_certificates
from verified_knn.robustness.adapters.pipeline import record_pipeline
from verified_knn.spec.certificates.model import digest_of
from verified_knn.spec.certificates.writing import Certificate, JsonList, with_model


class Certificates(list[Certificate]):
    """A list with a certificate for each query, which is ready for `json.dump`.

    Attributes:
        disagreements: By a query's position, the exact model's answer and the deployed model's,
            wherever they differ.
    """

    def __init__(
        self, each: Iterable[Certificate], disagreements: dict[int, tuple[Any, Any]]
    ) -> None:
        super().__init__(each)
        self.disagreements = disagreements

    @property
    def digest(self) -> str:
        """The name of the model, which `verified-knn check` takes as `--model`."""
        return digest_of(self[0])

    def write(self, path: str | PathLike[str]) -> None:
        """Write the certificates to the file `path`, for `verified-knn check`.

        The file describes the model only once.
        """
        if not self:
            raise ValueError("There were no queries, so there are no certificates to write.")
        Path(path).write_text("".join(JsonList().lines(self)), encoding="utf-8", newline="")


def certify(model: Any, Q: Any) -> Certificates:
    """Certify a k-NN classifier's answers, so that they can be checked against its raw rows.

    scikit-learn's classifier rounds its distances, and chooses in its own way among rows that tie.
    So the certificates are of the exact model on the same rows, with a tied vote going to the
    lowest class. The result lists the queries that the deployed model answers otherwise, and a
    warning counts them.

    Args:
        model: A fitted `VerifiedKNNClassifier` or `KNeighborsClassifier`, alone or at the end of a
            `Pipeline` that scales, fills in or encodes each column. Any other step is refused.
        Q: The queries, as the model takes them.

    Examples:
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> model = KNeighborsClassifier(1).fit([[0], [3]], ["a", "b"])
        >>> found = certify(model, [[1]])
        >>> found[0]["claim"]["label"], found.disagreements
        ('a', {})
    """
    exact = exact_model(model)
    pipeline, last = for_certificates(exact)
    if pipeline is None:
        issued = last.certify(Q)
    else:
        points = pipeline.points(Q)
        issued = last.certify(pipeline.confirm(Q, points)) if len(points) else []
        issued = record_pipeline(pipeline, issued, pipeline.with_cells_of(Q, points))
    if exact is model:
        return Certificates(issued, {})
    classes = [str(label) for label in last.classes_]
    issued = [with_model(each, on_tie="lowest", classes=classes) for each in issued]
    if others := disagreements(exact, model, Q) if issued else {}:
        warnings.warn(
            f"The deployed KNeighborsClassifier answers {counted(len(others), 'query', 'queries')} "
            f"of {len(issued):,} otherwise than the exact model that is certified. The result's "
            "`disagreements` has both answers.",
            stacklevel=2,
        )
    return Certificates(issued, others)


def disagreements(exact: Any, deployed: Any, Q: Any) -> dict[int, tuple[Any, Any]]:
    """Return, by position, both answers to each query that the two models answer differently."""
    pipeline, last = for_certificates(exact)
    # The exact model's input is in doubles, as it is certified, whatever the type of `Q`.
    given = Q if pipeline is None else pipeline.confirm(Q, pipeline.points(Q))
    both = last.predict(given), deployed.predict(Q)
    answers = zip(*(np.asarray(each).tolist() for each in both), strict=True)
    return {row: (ours, theirs) for row, (ours, theirs) in enumerate(answers) if ours != theirs}
