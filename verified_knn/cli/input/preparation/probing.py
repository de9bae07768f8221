"""The points and the model for the commands that search for perturbed examples."""

from decimal import Decimal
from typing import Any

import numpy as np

from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.numbers import MAX_PLACES
from verified_knn.engine.internal import Table
from verified_knn.estimators import VerifiedKNNClassifier

PROBE_DIGITS = 14  # leaves room for an example well outside the data


def model_to_probe(k: int, metric: str, *tables: Table) -> VerifiedKNNClassifier:
    """An unfitted classifier that reads these tables as written, if they are decimals.

    An example that flips it must be one of its decimals, so it gets as many places as fit well.
    """
    places = tables[0].decimals
    if places is not None:
        units = max(int(np.abs(table.values).max()) for table in tables)
        largest = Decimal(units).scaleb(-places) or Decimal(1)
        places = max(places, min(MAX_PLACES, PROBE_DIGITS - 1 - largest.adjusted()))
    return VerifiedKNNClassifier(k, metric=metric, decimals=places)


def with_places(table: Table, places: int | None) -> Table:
    """The same decimals, in the finer units of `model_to_probe`."""
    if places is None or table.decimals is None:
        return table
    return Table(table.values * float(10 ** (places - table.decimals)), places)


def label_array(data: Dataset) -> Any:
    """As objects, because NumPy's own strings pad every label to the longest, and drop NULs."""
    return np.array(data.labels, dtype=object)
