"""Writing certificates down. Nothing here is trusted: `check` judges whatever it writes."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from operator import index
from typing import Any, TypeAlias

from verified_knn.spec.certificates.checker import FORMAT, VERSION
from verified_knn.spec.certificates.checker import Certificate as Certificate
from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import MAX_DIGITS
from verified_knn.spec.certificates.model import digest_of, wins_ties_with
from verified_knn.spec.certificates.prediction import DISTANCE_FIELDS, ROUNDINGS
from verified_knn.spec.certificates.preparation import Preparation, RawRow, Recipe
from verified_knn.spec.certificates.table import StatedColumn, StatedTable
from verified_knn.spec.distances import rule_of
from verified_knn.spec.embedding import Exact
from verified_knn.spec.oracle import Oracle
from verified_knn.spec.points import SparseVectors, as_sparse, exact_table, nonzeros
from verified_knn.spec.surds import readable

Number: TypeAlias = int | float | Decimal | Fraction


def certify_predictions(
    data: TrainingData,
    queries: Sequence[Sequence[Exact]] | SparseVectors | None,
    *,
    metric: str,
    weights: str,
    neighbors: Sequence[Sequence[int]],
    labels: Sequence[object],
    determined: Sequence[bool],
    distances: Sequence[Sequence[float]] | None = None,
    rounding: str = "up",
) -> list[Certificate]:
    """Write down any classifier's answers, one certificate a query, for `check` to judge.

    Args:
        data: The training data.
        queries: Rows of exact numbers, `SparseVectors`, or a SciPy sparse matrix, whose values are
            taken as stored. `None` is leave-one-out.
        metric: The name of the metric.
        weights: "uniform" or "distance".
        neighbors: Each query's K nearest rows, by (distance, row).
        labels: Each query's answer, with `None` for a tied vote.
        determined: For each query, whether every choice among tied rows gives that answer.
        distances: Those that the classifier reported, if they are to be checked.
        rounding: "up" if each of `distances` is the true one rounded up to a double, or "near" if
            it is within four ulps. Hamming and Jaccard distances that are the nearest doubles, as
            the engine's are, are written as "near".
    """
    if rounding not in ROUNDINGS:
        raise ValueError(f"rounding is {rounding!r}, but must be 'up' or 'near'.")
    if distances is not None and len(distances) != len(neighbors):
        raise ValueError(
            f"{len(neighbors)} queries have neighbors, but {len(distances)} distances."
        )
    rule = rule_of(metric)
    if weights == "distance" and rule.is_signed:
        raise ValueError(
            f"weights is 'distance', but {metric} distances may be negative. Use 'uniform'."
        )
    points, is_sparse = _query_points(data, queries)
    field = DISTANCE_FIELDS[metric]
    certificates = []
    answers = zip(points, neighbors, labels, determined, strict=True)
    for position, (query, rows, label, is_determined) in enumerate(answers):
        true = Oracle(data.table(map(data.row, rows)), metric).distances(query)
        claim: dict[str, Any] = {
            "metric": metric,
            "k": len(rows),
            "weights": weights,
            "query": _write_sparse(query) if is_sparse else [write_number(x) for x in query],
            "left_out": position if queries is None else None,
            "rows": list(rows),
            field.name: [write_number(field.value(true, i)) for i in range(len(rows))],
            "label": None if label is None else str(label),
            "determined": bool(is_determined),
        }
        if weights == "uniform":
            claim["votes"] = dict(Counter(data.labels[row] for row in rows).most_common())
        if distances is not None:
            reported = [float(x) for x in distances[position]]
            is_nearest = rule.is_share and reported == [float(true.exact(i)) for i in true.keys]
            claim["reported_distances"] = [_write_finite(x) for x in reported]
            claim["reported_rounding"] = "near" if is_nearest else rounding
        certificates.append(envelope("prediction", data, claim))
    return certificates


def _query_points(data: TrainingData, queries: Any) -> tuple[Iterable[Any], bool]:
    """Return the queries one by one, and whether they or the data are sparse."""
    if queries is None:
        return map(data.row, range(len(data))), data.is_sparse
    sparse = as_sparse(queries)
    if sparse is None and not data.is_sparse:
        return queries, False
    points, width = exact_table(sparse or queries, None, "query")
    if points and width != data.width:
        raise ValueError(f"The queries have {width} columns, but the data has {data.width}.")
    return points, True


def _write_sparse(point: Any) -> dict[str, list[Any]]:
    values = nonzeros(point)
    return {"columns": list(values), "values": [write_number(x) for x in values.values()]}


def certify_radius(
    data: TrainingData,
    *,
    metric: str,
    k: int,
    query: Sequence[Number],
    label: object,
    example: Sequence[Number] | None,
    norm: str,
    box: tuple[Sequence[Number], Sequence[Number]],
    scale: Sequence[Number],
    classes: Sequence[str] = (),
    bracket: tuple[Number, Number],
    proof: Iterable[Any],
) -> Certificate:
    """Write down the bracket of a uniform vote, for `check` to judge.

    The steps of `proof` have the shapes of the format, with any numbers as weights and any objects
    as labels. Whatever is infinite in `box` and `bracket` becomes null. `classes` are given from
    the lowest, if a tied vote goes to the lowest of them and is no change in itself.
    """
    claim = {
        "metric": metric,
        "k": index(k),
        "norm": norm,
        "query": [write_number(x) for x in query],
        "label": None if label is None else str(label),
        **_write_ends(box, bracket, example),
        "scale": [write_number(x) for x in scale],
        "wins_ties_with": list(wins_ties_with(str(label), classes)),
        "proof": [_write_step(step) for step in proof],
    }
    return envelope("radius", data, claim, classes)


def _write_ends(
    box: tuple[Sequence[Number], Sequence[Number]],
    bracket: tuple[Number, Number],
    example: Sequence[Number] | None,
) -> dict[str, Any]:
    return {
        "low": [_write_finite(x) for x in box[0]],
        "high": [_write_finite(x) for x in box[1]],
        "lower": _write_finite(bracket[0]),
        "upper": _write_finite(bracket[1]),
        "example": None if example is None else [_write_finite(x) for x in example],
    }


def _write_step(step: Any) -> Any:
    match step:
        case "count":
            return step
        case {"split": row}:
            return {"split": index(row)}
        case {"screen": guards}:
            return {"screen": list(map(index, guards))}
        case {"focus": threats}:
            return {"focus": [[None if c is None else str(c), index(f)] for c, f in threats]}
        case {"conflict": lists}:
            places = {name: list(map(index, lists[name])) for name in ("near", "far", "columns")}
            weighted = ("weights", "column_weights")
            weights = {name: list(map(write_number, lists[name])) for name in weighted}
            return {"conflict": places | weights}
    raise ValueError(f"{step!r} is not a step of a proof.")


def pruning_certificate(
    data: TrainingData, norm: str, r: Number, kept: Sequence[int], matching: Sequence[Iterable[int]]
) -> Certificate:
    """Claim that `kept` is r-separated, and how far `matching` shows it to be from the largest."""
    claim = {
        "norm": norm,
        "r": write_number(r),
        "kept": list(kept),
        "matching": [list(pair) for pair in matching],
        "optimality_gap": len(data) - len(matching) - len(kept),
    }
    return envelope("pruning", data, claim)


def record_preparation(
    certificate: Certificate, data: TrainingData, fitted: Preparation, query: RawRow | None
) -> Certificate:
    """Return a copy of a certificate that also says how its points were prepared.

    Args:
        certificate: A claim about the prepared points.
        data: Those points, from `RawData.prepared`.
        fitted: The preparation that came with them.
        query: The raw row that became the claim's query, or `None` for a pruning.
    """
    recipe = fitted.recipe
    record: dict[str, Any] = {
        "scale": recipe.scale,
        "digits": recipe.digits,
        "missing": recipe.missing,
        "categorical": list(recipe.categorical),
        "medians": [write_number(x) for x in fitted.medians],
        "factors": [write_number(x) for x in fitted.factors],
        "shifts": [write_number(x) for x in fitted.shifts],
        "categories": [list(texts) for texts in fitted.categories],
    }
    about = _write_data(data) | {"numbers": recipe.numbers}
    return record_query(with_model(certificate, preparation=record) | {"data": about}, query)


def record_columns(certificate: Certificate, recipe: Recipe, query: RawRow) -> Certificate:
    """Return a copy of a certificate with a pipeline's columns, and with its raw query."""
    record = {
        "numeric": len(query.numbers),
        "categorical": list(recipe.categorical),
        "columns": [_write_column(column) for column in recipe.columns],
    }
    if recipe.gaps:
        record["gaps"] = list(map(list, recipe.gaps))
    about = certificate["data"] | {"numbers": "float64"}
    return record_query(with_model(certificate, preparation=record) | {"data": about}, query)


def record_query(certificate: Certificate, query: RawRow | None) -> Certificate:
    """Return a certificate with the raw row that its query was prepared from, if there is one."""
    if query is None:
        return certificate
    numbers = [None if x is None else write_number(x) for x in query.numbers]
    written = certificate | {"query": {"numbers": numbers, "texts": list(query.texts)}}
    if "raw" in certificate:  # which must not count one-hot columns among the raw numbers
        written["raw"] = {
            name: value[: len(numbers)] if isinstance(value, list) else value
            for name, value in certificate["raw"].items()
        }
    return written


def record_raw_bracket(
    certificate: Certificate,
    *,
    scale: Sequence[float],
    box: tuple[Sequence[float], Sequence[float]],
    bracket: tuple[float, float],
    example: Sequence[float] | None,
) -> Certificate:
    """Return a copy of a radius of scaled points, with the bracket that it implies in raw units.

    `box` and `example` have NaN where the query's number is missing.
    """
    return certificate | {"raw": {"scale": list(scale), **_write_ends(box, bracket, example)}}


def _write_column(column: PreparedColumn) -> dict[str, Any]:
    written = {"source": column.source, "values": list(map(list, column.values))}
    if column.is_category:
        return written | {"otherwise": column.otherwise}
    return written | {"steps": list(map(list, column.steps))}


def envelope(
    kind: str, data: TrainingData, claim: dict[str, Any], classes: Sequence[str] = ()
) -> Certificate:
    """Return a certificate that makes `claim` about `data`, ready for `json.dump`.

    `classes` are given from the lowest, if a tied vote goes to the lowest of them.
    """
    about, model = _write_data(data), model_of(kind, claim, classes)
    start = {"format": FORMAT, "version": VERSION, "kind": kind}
    return start | {"data": about, "model": model, "claim": claim}


def model_of(kind: object, claim: Mapping[str, Any], classes: Sequence[str]) -> dict[str, Any]:
    """Return the field `model`, with no more than a claim says of it."""
    return {
        "k": claim.get("k"),
        "metric": claim.get("metric"),
        "weights": "uniform" if kind == "radius" else claim.get("weights"),
        "on_tie": "lowest" if classes else "abstain" if kind == "radius" else None,
        "classes": list(classes),
        "table": None,
    }


def with_model(certificate: Certificate, **fields: object) -> Certificate:
    """Return a copy of a certificate with these fields in its model."""
    return certificate | {"model": certificate["model"] | fields}


def write_table(table: StatedTable) -> dict[str, Any]:
    """Return the field `model.table`, without the fields that are at their defaults."""

    def written(record: StatedTable | StatedColumn) -> dict[str, Any]:
        defaults, fields = record._field_defaults, record._asdict().items()
        return {name: x for name, x in fields if name not in defaults or x != defaults[name]}

    columns = (it._replace(spellings=[*map(list, it.spellings)] or ()) for it in table.columns)  # type: ignore[arg-type]
    return written(table) | {"columns": list(map(written, columns))}


def named_table(numeric: Iterable[object], categorical: Iterable[object] = ()) -> dict[str, Any]:
    """Return the field `model.table` for a model that knows only the names of its features."""
    roles = {"number": numeric, "category": categorical}
    columns = (StatedColumn(str(name), role) for role, names in roles.items() for name in names)
    return write_table(StatedTable(tuple(columns)))


class JsonList:
    """The text of a JSON list with a certificate on each line, which describes a model once."""

    def __init__(self) -> None:
        self._described: object = None
        self._digest = ""

    def lines(self, certificates: Iterable[Certificate], is_last: bool = True) -> Iterator[str]:
        """Yield the next certificates, of which there must be one before the list ends."""
        for certificate in certificates:
            before = "[\n" if self._described is None else ",\n"
            if self._described == (described := (certificate["data"], certificate["model"])):
                certificate = certificate | {"model": self._digest}
            else:
                self._described, self._digest = described, digest_of(certificate)
            yield before + json.dumps(certificate, allow_nan=False)
        if is_last:
            yield "\n]\n"


def _write_data(data: TrainingData) -> dict[str, Any]:
    sizes = {"rows": len(data), "columns": data.width}
    return {"sha256": data.sparse_sha256, **sizes, "numbers": data.numbers}


def write_number(value: Number) -> float | str:
    """Return a float as it is, which in JSON means that double, and any other number as text.

    >>> [write_number(x) for x in (0.1, 7, Fraction(-51, 10), Fraction(1, 3))]
    [0.1, '7', '-5.1', '1/3']
    """
    if isinstance(value, float):
        return float(value)
    numerator, denominator = value.as_integer_ratio()
    places = denominator.bit_length()  # enough for every factor 2 or 5
    scaled, remainder = divmod(abs(numerator) * 10**places, denominator)
    # Through Decimal, because str() refuses an integer of more than 4,300 digits.
    fraction = f"{Decimal(numerator)}/{Decimal(denominator)}"
    whole, part = divmod(scaled, 10**places)
    sign = "-" if numerator < 0 else ""
    decimal = f"{sign}{Decimal(whole)}.{Decimal(part):0{places}f}".rstrip("0").rstrip(".")
    text = fraction if remainder or len(decimal) > MAX_DIGITS else decimal
    if len(text) > MAX_DIGITS:
        raise ValueError(
            f"A certificate cannot hold {readable(Fraction(value))}, which takes {len(text):,} "
            f"characters to write exactly; the limit is {MAX_DIGITS:,}. Scale or round the data."
        )
    return text


def _write_finite(value: Number) -> float | str | None:
    return write_number(value) if math.isfinite(value) else None
