"""What an audit found, row by row, and the summary that the terminal and the page share."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.preparation.encoder import Encoder
from verified_knn.cli.output.answers import id_headings
from verified_knn.cli.output.figures import NORM_NAMES, bracket, share
from verified_knn.cli.output.files import csv_lines
from verified_knn.cli.terminal import counted
from verified_knn.engine.internal import Floats
from verified_knn.robustness import Radii
from verified_knn.robustness.measures import Bracket, astuteness, robustness


@frozen(eq=False)
class AuditedRow:
    """One test row. A label is `None` on a tied vote, and `example` if none was found.

    `position` is its place among the rows that were audited, and `row` its number in the file.
    """

    position: int
    row: int
    point: Floats
    actual: str
    label: str | None
    lower: float
    upper: float
    exact: bool
    example: Floats | None
    example_label: str | None

    @property
    def correct(self) -> bool:
        return self.label == self.actual


def findings_of(
    batches: Mapping[int, Radii], points: Floats, test: Dataset
) -> Iterator[AuditedRow]:
    """The rows of each batch. `batches` is keyed by the first row."""
    for first, radii in batches.items():
        for i, example in enumerate(radii.examples):
            yield AuditedRow(
                position=first + i,
                row=int(test.row_numbers[first + i]),
                point=points[first + i],
                actual=test.labels[first + i],
                label=radii.labels[i],
                lower=float(radii.lower[i]),
                upper=float(radii.upper[i]),
                exact=bool(radii.exact[i]),
                example=None if np.isnan(example).any() else example,
                example_label=radii.example_labels[i],
            )


@frozen(eq=False)
class Audit:
    """The findings on the rows that were finished, in row order."""

    model: Any
    train: Dataset
    test: Dataset
    encoder: Encoder
    norm: str
    method: str
    bounds: tuple[float, float] | None
    findings: Sequence[AuditedRow]
    asked_sizes: Sequence[float]

    @property
    def radii(self) -> Bracket:
        return Bracket(*np.array([(found.lower, found.upper) for found in self.findings]).T)

    @property
    def correct(self) -> NDArray[np.bool_]:
        return np.array([found.correct for found in self.findings])

    @property
    def is_partial(self) -> bool:
        return len(self.findings) < len(self.test)

    def setting(self) -> Mapping[str, str]:
        within = ", within [{:g}, {:g}]".format(*self.bounds) if self.bounds else ""
        reading = "as the nearest doubles" if self.model.decimals is None else "exactly as written"
        prepared = self.encoder.describe_preparation()
        if self.test.dropped:
            prepared.append(
                f"Dropped {counted(self.test.dropped, 'test row')} with missing values."
            )
        if self.encoder.fitted and self.encoder.fitted.factors:
            prepared.append("Sizes and examples are in the scaled units.")
        if self.train.categories:
            prepared.append("An example may lie between categories.")
        return {
            "Training data": self.train.describe(),
            **({"Preparation": " ".join(prepared).removesuffix(".")} if prepared else {}),
            "Model": f"{self.model.n_neighbors}-NN, {self.model.metric} distance",
            "Numbers": f"read {reading}",
            "Changes": f"measured in {NORM_NAMES[self.norm]}{within}",
            "Method": self.method,
        }

    def headlines(self) -> Mapping[str, tuple[str, str]]:
        """Each figure, and the words that go with it."""
        total, correct = len(self.findings), self.correct
        ties = sum(found.label is None for found in self.findings)
        closed = sum(found.exact for found in self.findings)
        headlines = {
            "Accuracy": (
                f"{correct.mean():.1%}",
                f"{correct.sum():,} of {counted(total, 'row')}, {counted(ties, 'tie')}",
            ),
            "Exact radii": (f"{closed:,} of {total:,}", "brackets that closed"),
        }
        if correct.any():
            lower, upper = (bounds[correct] for bounds in self.radii)
            for name, statistic in (("Smallest", np.min), ("Median", np.median), ("Mean", np.mean)):
                figure = bracket(float(statistic(lower)), float(statistic(upper)))
                headlines[f"{name} radius"] = (figure, "of the correct rows")
        return headlines

    def shares(self) -> list[list[str]]:
        """r, robustness and astuteness: at the sizes asked for, or else the radii's quartiles."""
        radii, sizes = self.radii, self.asked_sizes
        typical = radii.upper[(radii.upper > 0) & np.isfinite(radii.upper)]
        if not sizes and len(typical):
            sizes = [float(f"{r:.2g}") for r in np.quantile(typical, [0.25, 0.5, 0.75])]
        return [
            [f"{r:g}", share(*robustness(radii, r)), share(*astuteness(radii, self.correct, r))]
            for r in sorted(set(sizes))
        ]

    def csv(self) -> Iterator[str]:
        features = self.encoder.names
        header = ["row", "label", "actual", "lower", "upper", "exact", "example_label"]
        rows = (
            [
                str(found.row),
                found.label or "",
                found.actual,
                repr(found.lower),
                repr(found.upper),
                str(found.exact).lower(),
                found.example_label or "",
                *(
                    [""] * len(features)
                    if found.example is None
                    else map(repr, found.example.tolist())
                ),
                *(cells[found.position] for cells in self.test.ids),
            ]
            for found in self.findings
        )
        header += [f"example:{name}" for name in features]
        return csv_lines(
            chain([header + id_headings(self.test.sheet, self.test.roles, header)], rows)
        )
