"""What scikit-learn's scalers and its one-hot encoder do to each column, operation by operation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from verified_knn.spec.certificates.columns import PreparedColumn

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


class StepOutput(NamedTuple):
    """The scalers round otherwise on a sparse table. `categories` here are the encoder's own."""

    columns: list[PreparedColumn]
    is_sparse: bool = False


def follow(step: Any, given: StepOutput) -> StepOutput:
    """What a fitted step makes of these columns. A step that is not known is refused by name."""
    kind = type(step)  # a subclass may transform in its own way
    if step is None or step == "passthrough":
        return given
    if kind is FunctionTransformer and step.func is None:
        return given
    if kind is Pipeline:
        for _, part in step.steps:
            given = follow(part, given)
        return given
    if kind not in (*_SCALERS, OneHotEncoder, ColumnTransformer):
        raise TypeError(
            f"This pipeline has a {kind.__name__}. A radius in raw units can follow only "
            f"{', '.join(each.__name__ for each in _SCALERS)} and OneHotEncoder, alone or in a "
            "ColumnTransformer. For a radius in the units of its last step, transform the queries "
            "and pass that step."
        )
    check_is_fitted(step)
    if kind is ColumnTransformer:
        return _side_by_side(step, given)
    if kind is OneHotEncoder:
        return StepOutput(_one_hot(step, given.columns), step.sparse_output)
    columns = given.columns
    for name, constants in _operations(step, given.is_sparse):
        columns = _after(columns, name, constants)
    return given._replace(columns=columns)


def _operations(scaler: Any, is_sparse: bool) -> list[tuple[str, Any]]:
    if getattr(scaler, "clip", False):
        raise ValueError(
            f"This pipeline has a {type(scaler).__name__} with clip=True, which is not affine. "
            "Use clip=False, and give the range as bounds."
        )
    if isinstance(scaler, MinMaxScaler):
        return [("multiply", scaler.scale_), ("subtract", -scaler.min_)]
    centre = scaler.mean_ if getattr(scaler, "with_mean", False) else None
    centre = getattr(scaler, "center_", centre)
    operations = [] if centre is None else [("subtract", centre)]
    if scaler.scale_ is not None:
        operations.append(
            ("multiply", 1 / scaler.scale_) if is_sparse else ("divide", scaler.scale_)
        )
    return operations


def _after(columns: Sequence[PreparedColumn], name: str, constants: Any) -> list[PreparedColumn]:
    values = np.broadcast_to(np.asarray(constants, float), len(columns)).tolist()
    return [
        column._replace(steps=(*column.steps, (name, value)))
        for column, value in zip(columns, values, strict=True)
    ]


def _side_by_side(transformer: Any, given: StepOutput) -> StepOutput:
    columns = []
    unchosen = set(range(transformer.n_features_in_))
    for name, step, chosen in transformer.transformers_:
        # Before scikit-learn 1.7 it warns whoever reads the remainder's own list.
        places = sorted(unchosen) if name == "remainder" else _places(transformer, chosen)
        unchosen -= set(places)
        if step == "drop" or not len(places):
            continue
        made = follow(step, given._replace(columns=[given.columns[j] for j in places])).columns
        weight = (transformer.transformer_weights or {}).get(name)
        if weight is not None and not np.all(np.asarray(weight) > 0):
            raise ValueError(
                f"This pipeline has {weight!r} for {name!r} in transformer_weights, and a radius "
                "needs positive weights. To leave columns out, use 'drop'."
            )
        columns += made if weight is None else _after(made, "multiply", weight)
    return StepOutput(columns, transformer.sparse_output_)


def _places(transformer: Any, chosen: Any) -> list[int]:
    """The columns that were chosen by name, by position, by a slice of either, or by a mask."""
    place_of = {name: j for j, name in enumerate(getattr(transformer, "feature_names_in_", ()))}
    if isinstance(chosen, slice):
        stop = place_of[chosen.stop] + 1 if chosen.stop in place_of else chosen.stop
        chosen = slice(place_of.get(chosen.start, chosen.start), stop, chosen.step)
    else:
        chosen = [place_of.get(each, each) for each in np.ravel(chosen).tolist()]
    places: list[int] = np.arange(transformer.n_features_in_)[chosen].tolist()
    return places


def _one_hot(encoder: Any, given: Sequence[PreparedColumn]) -> list[PreparedColumn]:
    columns = []
    rare = getattr(encoder, "infrequent_categories_", None) or [None] * len(given)
    dropped = [None] * len(given) if encoder.drop_idx_ is None else encoder.drop_idx_
    for column, known, infrequent, drop in zip(
        given, encoder.categories_, rare, dropped, strict=True
    ):
        if column.steps or column.categories is not None:
            raise ValueError(
                "This pipeline has a OneHotEncoder on a column that an earlier step has changed. "
                "A radius needs it on the raw column."
            )
        categories = [category_key(value) for value in known.tolist()]
        pooled = () if infrequent is None else tuple(map(category_key, infrequent.tolist()))
        frequent = tuple(value for value in categories if value not in set(pooled))
        made = [column._replace(categories=(value,)) for value in frequent]
        if pooled and encoder.handle_unknown in ("infrequent_if_exist", "warn"):
            made.append(column._replace(categories=frequent, is_negated=True))
        elif pooled:
            made.append(column._replace(categories=pooled))
        if drop is not None:
            del made[frequent.index(categories[drop]) if categories[drop] in frequent else -1]
        columns += made
    return columns


class _NotANumber:
    def __repr__(self) -> str:
        return "nan"

    def __reduce__(self) -> str:
        return "NAN"


NAN = _NotANumber()


def category_key(value: Any) -> Any:
    """To the encoder NaN is one category, though it is not equal to itself."""
    return NAN if isinstance(value, float) and value != value else value
