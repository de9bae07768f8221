"""What scikit-learn's scalers, imputer and encoders do to each column, operation by operation.

The columns here list cells as the steps see them: a missing one is `NAN`, or a `None` that is a
category of its own. Between an imputer and an encoder, a column's values may be texts.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from verified_knn._text.words import joined
from verified_knn.spec.certificates.columns import OPERATIONS, PreparedColumn

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_FOLLOWED = (*_SCALERS, SimpleImputer, OneHotEncoder, OrdinalEncoder)


class StepOutput(NamedTuple):
    """A step's columns, and whether they are sparse, since the scalers then round otherwise."""

    columns: list[PreparedColumn]
    is_sparse: bool = False


def follow(step: Any, given: StepOutput) -> StepOutput:
    """Return what a fitted step makes of these columns. An unknown step is refused by name."""
    kind = type(step)  # a subclass may transform in its own way
    if step is None or step == "passthrough":
        return given
    if kind is FunctionTransformer and step.func is None:
        return given
    if kind is Pipeline:
        for _, part in step.steps:
            given = follow(part, given)
        return given
    if kind not in (*_FOLLOWED, ColumnTransformer):
        raise TypeError(
            f"This pipeline has a {kind.__name__}. Radii and certificates in raw units can follow "
            f"only {joined([each.__name__ for each in _FOLLOWED])}, alone or in a "
            "ColumnTransformer. To work in the units of its last step, transform the queries and "
            "pass that step."
        )
    check_is_fitted(step)
    if kind is ColumnTransformer:
        return _side_by_side(step, given)
    if kind is SimpleImputer:
        return given._replace(columns=_imputed(step, given.columns))
    if kind is OrdinalEncoder:
        return StepOutput(_ordinal(step, given.columns))
    if kind is OneHotEncoder:
        return StepOutput(_one_hot(step, given.columns), step.sparse_output)
    columns = given.columns
    for name, constants in _operations(step, given.is_sparse):
        columns = _after(columns, name, constants)
    return given._replace(columns=columns)


def _operations(scaler: Any, is_sparse: bool) -> list[tuple[str, Any]]:
    """List a scaler's arithmetic as operations, each with a constant for every column."""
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
    """Return the columns after one more operation, each with its own constant."""

    def operate(constant: float, value: Any) -> Any:
        return category_key(OPERATIONS[name](as_number(value), constant))

    made = []
    each = np.broadcast_to(np.asarray(constants, float), len(columns)).tolist()
    for column, constant in zip(columns, each, strict=True):
        steps = () if column.is_category else (*column.steps, (name, constant))
        made.append(_mapped(column, partial(operate, constant))._replace(steps=steps))
    return made


def _mapped(column: PreparedColumn, function: Callable[[Any], Any]) -> PreparedColumn:
    """Apply a function to the values that a column lists, and to that of other categories."""
    values = tuple((cell, function(value)) for cell, value in column.values)
    otherwise = function(column.otherwise) if column.is_category else None
    return column._replace(values=values, otherwise=otherwise)


def _looked_up(step: Any, column: PreparedColumn, codes: Any, otherwise: Any) -> PreparedColumn:
    """Return the column after a step that maps each value by `codes`, or else to `otherwise`."""
    made = _mapped(_listing(step, column, codes), lambda value: codes.get(value, otherwise))
    if made.is_category:
        return made
    return made._replace(steps=(), is_category=True, otherwise=otherwise)


def _listing(step: Any, column: PreparedColumn, values: Any) -> PreparedColumn:
    """Return the same column, listing every raw cell that becomes one of these values."""
    if column.is_category:
        return column
    if column.steps and not {NAN, None}.issuperset(values):
        raise ValueError(
            f"This pipeline has a {type(step).__name__} that looks for certain numbers in a column "
            "which an earlier step has scaled. Put it before that step."
        )
    return column._replace(values=tuple(({x: x for x in values} | dict(column.values)).items()))


def _imputed(imputer: Any, given: Sequence[PreparedColumn]) -> list[PreparedColumn]:
    missing = [category_key(imputer.missing_values)]
    missing += [None] * _is_pandas_na(imputer.missing_values)

    def filled(column: PreparedColumn, filling: Any) -> PreparedColumn:
        return _mapped(_listing(imputer, column, missing), lambda x: filling if x in missing else x)

    fillings = map(category_key, imputer.statistics_.tolist())
    columns = [
        filled(column, filling)
        for column, filling in zip(given, fillings, strict=True)
        if filling is not NAN or imputer.keep_empty_features  # or it had no value, and is dropped
    ]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    flags = dict.fromkeys(missing, 1.0)
    return columns + [_looked_up(imputer, given[j], flags, 0.0) for j in flagged]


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
    """Return the positions of columns chosen by name, by position, by a slice or by a mask."""
    place_of = {name: j for j, name in enumerate(getattr(transformer, "feature_names_in_", ()))}
    if isinstance(chosen, slice):
        stop = place_of[chosen.stop] + 1 if chosen.stop in place_of else chosen.stop
        chosen = slice(place_of.get(chosen.start, chosen.start), stop, chosen.step)
    else:
        chosen = [place_of.get(each, each) for each in np.ravel(chosen).tolist()]
    places: list[int] = np.arange(transformer.n_features_in_)[chosen].tolist()
    return places


def _categories(encoder: Any, j: int) -> tuple[list[Any], list[Any]]:
    """Return the frequent categories of an encoder's column in order, and the infrequent ones."""
    rare = getattr(encoder, "infrequent_categories_", None)
    pooled = [] if rare is None or rare[j] is None else list(map(category_key, rare[j].tolist()))
    known, is_pooled = map(category_key, encoder.categories_[j].tolist()), set(pooled).__contains__
    return [category for category in known if not is_pooled(category)], pooled


def _one_hot(encoder: Any, given: Sequence[PreparedColumn]) -> list[PreparedColumn]:
    columns = []
    for j, column in enumerate(given):
        frequent, pooled = _categories(encoder, j)
        tables = [({category: 1.0}, 0.0) for category in frequent]
        if pooled and encoder.handle_unknown in ("infrequent_if_exist", "warn"):
            tables.append((dict.fromkeys(frequent, 0.0) | dict.fromkeys(pooled, 1.0), 1.0))
        elif pooled:
            tables.append((dict.fromkeys(pooled, 1.0), 0.0))
        if encoder.drop_idx_ is not None and (drop := encoder.drop_idx_[j]) is not None:
            dropped = category_key(encoder.categories_[j].tolist()[drop])
            del tables[frequent.index(dropped) if dropped in frequent else -1]
            # Some column must still list it, since a category such as "NA" is no missing value.
            for codes, otherwise in tables[:1]:
                for category in [dropped] if dropped in frequent else pooled:
                    codes.setdefault(category, otherwise)
        columns += [_looked_up(encoder, column, *table) for table in tables]
    return columns


def _ordinal(encoder: Any, given: Sequence[PreparedColumn]) -> list[PreparedColumn]:
    columns = []
    unknown = NAN if encoder.handle_unknown == "error" else category_key(encoder.unknown_value)
    for j, column in enumerate(given):
        frequent, pooled = _categories(encoder, j)
        codes: dict[Any, Any] = {x: code for code, x in enumerate(frequent) if x is not NAN}
        codes |= dict.fromkeys(pooled, len(codes))
        if NAN in frequent:  # which is always the last, and is never pooled
            codes[NAN] = category_key(encoder.encoded_missing_value)
        columns.append(_looked_up(encoder, column, codes, unknown))
    return columns


class _NotANumber:
    def __repr__(self) -> str:
        return "nan"

    def __reduce__(self) -> str:
        return "NAN"


NAN = _NotANumber()


def category_key(value: Any) -> Any:
    """Return a cell as a key of a dict. NaN is one category, though it is not equal to itself."""
    is_nan = isinstance(value, float | np.floating) and value != value
    return NAN if is_nan or _is_pandas_na(value) else value


def as_number(value: Any) -> float:
    """Return one of a column's values as a double, which is NaN if it is missing."""
    return math.nan if value is NAN or value is None else float(value)


def _is_pandas_na(value: Any) -> bool:
    return type(value).__name__ == "NAType"
