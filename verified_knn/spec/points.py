"""Points in either layout: dense, as a tuple, or sparse, as a dict from column to value."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

from attrs import field, frozen

from verified_knn.spec.embedding import Exact, exact, exact_point, exact_rows

# A sparse point holds no zeros, and its columns rise.
ExactPoint: TypeAlias = tuple[Exact, ...] | dict[int, Exact]


def _rows_as_tuple(rows: Iterable[Mapping[int, Any]]) -> tuple[Mapping[int, Any], ...]:
    return tuple(rows)


@frozen
class SparseVectors:
    """A table of `width` columns, whose `rows` map columns, counted from 0, to numbers.

    A column that a row leaves out holds 0. It goes wherever a SciPy sparse matrix does, and can
    also hold `Decimal`s, `Fraction`s and integers of any length.
    """

    rows: tuple[Mapping[int, Any], ...] = field(converter=_rows_as_tuple)
    width: int = field()

    @width.validator
    def _check_width(self, _: object, width: object) -> None:
        if not isinstance(width, Integral) or int(width) < 0:
            raise ValueError(f"width is {width!r}, but must be a number of columns")


def as_sparse(X: Any) -> SparseVectors | None:
    """Return the stored cells of a sparse table, or `None` for a dense one."""
    if not _is_scipy_sparse(X):
        return X if isinstance(X, SparseVectors) else None
    if len(X.shape) != 2:
        raise ValueError(f"the sparse matrix has shape {X.shape}, but must have rows and columns")
    return SparseVectors(_stored_rows(X), X.shape[1])


def _stored_rows(matrix: Any) -> list[dict[int, Any]]:
    if getattr(matrix, "format", None) == "lil":  # whose conversions round long doubles
        lists = zip(matrix.rows, matrix.data, strict=True)
        return [dict(zip(js, map(matrix.dtype.type, xs), strict=True)) for js, xs in lists]
    coo = matrix.tocoo()
    rows: list[dict[int, Any]] = [{} for _ in range(coo.shape[0])]
    for i, column, cell in zip(coo.row.tolist(), coo.col.tolist(), coo.data, strict=True):
        # Entries at one place add up as in `toarray`: in the matrix's own type, in stored order.
        rows[i][column] = rows[i][column] + cell if column in rows[i] else cell
    return rows


def _is_scipy_sparse(X: Any) -> bool:
    return hasattr(type(X), "tocoo")


def exact_table(X: Any, decimals: int | None, name: str) -> tuple[tuple[ExactPoint, ...], int]:
    """Return a table's rows as exact points, dense or sparse as it is, and its width."""
    sparse = as_sparse(X)
    if sparse is None:
        points = exact_rows(X, decimals, name)
        return points, len(points[0]) if points else 0
    rows, width = enumerate(sparse.rows), int(sparse.width)
    return tuple(_exact_sparse(row, width, decimals, f"{name} row {i}") for i, row in rows), width


def exact_query(query: Any, width: int, decimals: int | None) -> ExactPoint:
    """Return an exact point from a sequence, a mapping of columns to numbers, or a sparse row."""
    if _is_scipy_sparse(query):
        if query.shape not in ((width,), (1, width)):
            raise ValueError(f"the query has shape {query.shape}, but must be one row of {width}")
        [query] = _stored_rows(query.reshape((1, width)))
    if isinstance(query, Mapping):
        return _exact_sparse(query, width, decimals, "the query")
    return exact_point(query, decimals, "the query")


def _exact_sparse(cells: object, width: int, decimals: int | None, name: str) -> dict[int, Exact]:
    if not isinstance(cells, Mapping):
        raise ValueError(f"{name} is a {type(cells).__name__}, but must map columns to numbers")
    for column in cells:
        if not isinstance(column, int | Integral) or not 0 <= int(column) < width:
            raise ValueError(f"{name} has column {column!r}, but the columns are 0 to {width - 1}")
    point = {}
    for column in sorted(cells):
        try:
            if value := exact(cells[column], decimals):
                point[int(column)] = value
        except ValueError as error:
            raise ValueError(f"{name}, column {column}: {error}") from None
    return point


def stored(point: ExactPoint) -> Iterable[Exact]:
    """Return the values that a point holds, in either layout."""
    return point.values() if isinstance(point, dict) else point


def nonzeros(point: Sequence[Exact] | dict[int, Exact]) -> dict[int, Exact]:
    """Return a point in the sparse layout."""
    return point if isinstance(point, dict) else {j: x for j, x in enumerate(point) if x}


def dense(point: ExactPoint, width: int) -> tuple[Exact, ...]:
    """Return a point in the dense layout."""
    if not isinstance(point, dict):
        return point
    values: list[Exact] = [0] * width
    for column, value in point.items():
        values[column] = value
    return tuple(values)


def mapped(function: Callable[[Exact], Exact], point: ExactPoint) -> ExactPoint:
    """Apply a function, which must take 0 to 0, to each value of a point."""
    if isinstance(point, dict):
        return {column: y for column, x in point.items() if (y := function(x))}
    return tuple(map(function, point))


def least_scale(points: Iterable[ExactPoint]) -> int:
    """Return the least factor that makes every value whole."""
    return math.lcm(*{x.denominator for point in points for x in stored(point)})


def times(point: ExactPoint, scale: int) -> ExactPoint:
    """Return a point times `scale`, which every denominator must divide."""
    return mapped(lambda x: x.numerator * (scale // x.denominator), point)
