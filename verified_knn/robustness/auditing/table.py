"""The audit's CSV file."""

import math
from collections.abc import Iterator, Sequence

from verified_knn._text.spreadsheet import csv_cell, csv_lines
from verified_knn.robustness.auditing.findings import Feature, Findings

COLUMNS = ("row", "label", "actual", "lower", "upper", "exact", "example_label")


def table_header(features: Sequence[Feature]) -> list[str]:
    """Without the identifiers, which come last."""
    return [*COLUMNS, *(f"example:{each.name}" for each in features)]


def table_lines(findings: Findings) -> Iterator[str]:
    rows, radii, has_example = findings.rows, findings.radii, findings.has_example
    yield from csv_lines([[*table_header(rows.features), *rows.ids]])
    for i in range(len(findings)):
        numbers = radii.examples[i].tolist()
        example = (
            csv_cell(categories[i]) if place is None else _number(float(numbers[place]))
            for _, place, categories in rows.features
        )
        cells = [
            str(rows.numbers[i]),
            csv_cell(findings.labels[i] or ""),
            csv_cell(rows.actual[i]),
            repr(float(radii.lower[i])),
            repr(float(radii.upper[i])),
            str(radii.exact[i]).lower(),
            csv_cell(findings.example_labels[i] or ""),
            *(example if has_example[i] else [""] * len(rows.features)),
            *(csv_cell(texts[i]) for texts in rows.ids.values()),
        ]
        yield ",".join(cells) + "\n"


def _number(value: float) -> str:
    return "" if math.isnan(value) else repr(value)
