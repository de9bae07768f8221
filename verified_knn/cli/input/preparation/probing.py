"""The points and the model for the commands that search for perturbed examples."""

from decimal import Decimal
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.numbers import MAX_PLACES
from verified_knn.cli.input.preparation.encoder import Encoder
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


def model_to_audit(
    train: Dataset, test: Dataset, k: int, metric: str, weights: str
) -> tuple[Any, Encoder, Table, Table]:
    """A fitted model that takes the files' own units, its encoder, its rows, and `test` for it.

    A point has the numeric features, with any gaps filled, and then the one-hot columns. Under
    `--scale` the model is a pipeline and works in doubles, since no example would fit as written.
    Its rows are then the scaled ones, as `Certifier` takes them, and its certificates have `raw`.
    """
    is_scaled = train.layout.scale is not None
    encoder = Encoder(train, [test.digits], to_perturb=True, in_doubles=is_scaled)
    encoder.note_rounding(train, test)
    tables = encoder.table(train), encoder.table(test)
    model = model_to_probe(k, metric, *tables).set_params(weights=weights)
    rows, points = (with_places(table, model.decimals) for table in tables)
    model.fit(rows, label_array(train))
    if not (encoder.fitted and encoder.fitted.factors):
        return model, encoder, rows, points
    # This scaler takes X * scale_ + min_, which is the preparation's arithmetic to the last bit.
    scaler, width = MinMaxScaler().fit(np.zeros((1, rows.shape[1]))), len(encoder.fitted.factors)
    scaler.scale_[:width] = encoder.fitted.factors
    scaler.min_[:width] = [-shift for shift in encoder.fitted.shifts]
    return make_pipeline(scaler, model), encoder, rows, encoder.unscaled_table(test)


def with_places(table: Table, places: int | None) -> Table:
    """The same decimals, in the finer units of `model_to_probe`."""
    if places is None or table.decimals is None:
        return table
    return Table(table.values * float(10 ** (places - table.decimals)), places)


def label_array(data: Dataset) -> Any:
    """As objects, because NumPy's own strings pad every label to the longest, and drop NULs."""
    return np.array(data.labels, dtype=object)
