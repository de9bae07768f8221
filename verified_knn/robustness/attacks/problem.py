"""The checked inputs of one run of an attack."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verified_knn._runtime.arguments import require_whole
from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.engine import KNNIndex
from verified_knn.engine.internal import column_names, require_unmasked
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.norms import EPS, Norm, check_norm, size
from verified_knn.robustness.radius.limits import check_bounds

Pair = tuple[Any, Any]

_OUTLYING = 2.0**20  # a range this many times the typical row's is put down to an outlier


class AttackProblem:
    """A model, the points to attack, and what the attack may know and do.

    Attributes:
        original: The model's answer at each of X, as a code.
        source: The class code that a step attack moves away from.
        low, high: The feature bounds, in the shape of X.
    """

    def __init__(
        self,
        model: Any,
        X: ArrayLike,
        norm: Norm,
        y: ArrayLike | None,
        train: Pair | None,
        bounds: Pair | None,
        seed: int,
    ) -> None:
        self._given = adapt(model)
        self.adapter = self._given.plain
        self.norm = check_norm(norm)
        self.X = classifier_inputs(self._given, X)
        self.low, self.high = check_bounds(bounds, self.X, column_names(X) or self._given.columns)
        self.original = self.adapter.answers(self.X)
        self.source = self.original if y is None else class_codes(self.adapter, y, len(self.X), "y")
        self.train = self._read_train(train)
        self.random = np.random.default_rng(require_whole("seed", seed, 0))
        self.setup_queries = 0

    def points(self, values: ArrayLike, name: str) -> Floats:
        """Return `values` as checked inputs of the model. An error calls them `name`."""
        try:
            points = self._given.points(values)
        except ValueError as error:
            raise ValueError(f"Cannot use `{name}` as queries of the model. {error}") from error
        if not len(points):
            raise ValueError(f"`{name}` has no rows.")
        return points

    def training_set(self, purpose: str = "This attack") -> tuple[Floats, Ints]:
        """Return the training points and codes, or refuse, saying that `purpose` needs them."""
        if self.train is None:
            raise ValueError(
                f"{purpose} needs the training set, which a {self.adapter.name} does not "
                "keep. Pass train=(X_train, y_train)."
            )
        return self.train

    @cached_property
    def spread(self) -> float:
        """The rough extent of the data, which sets the range of a line search."""
        if self.train is None:
            sizes, whole = np.abs(self.X).max(axis=1), float(np.abs(self.X).max(initial=1))
        else:
            halves = np.vstack([self.train[0], self.X]) / 2  # whose gaps cannot overflow
            sizes = np.abs(halves - np.median(halves, axis=0)).max(axis=1)
            whole = 2 * float(np.ptp(halves, axis=0).max()) or 1.0
        # One fill value must not carry the whole search off to its own scale.
        typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
        return typical if 0 < typical * _OUTLYING < whole else whole

    def label_for_substitute(self, points: Floats) -> Ints:
        """Return the model's answers at `points`, and count them as setup queries."""
        self.setup_queries += len(points)
        return self.adapter.answers(self._on_grid(points))

    def admissible(self, rows: Ints, Z: Floats, budget: float = np.inf) -> Floats:
        """Move each Z[i] towards X[rows[i]] until it is within the bounds and the budget.

        For a model with `decimals`, the points returned are also rounded to that many places.
        """
        X, low, high = self.X[rows], self.low[rows], self.high[rows]
        wanted = np.clip(Z, low, high)
        Z, retreat = self._on_grid(wanted), EPS
        # Rounding can carry a point just too far. The retreats end at X, which is admissible.
        while True:
            too_far = np.asarray(((low > Z) | (high < Z)).any(axis=1))
            if budget < np.inf:
                too_far |= size(Z - X, self.norm) > budget
            if not too_far.any():
                return Z
            nearer = self._on_grid(X + (wanted - X) * (1 - retreat)) if retreat < 1 else X
            Z, retreat = np.where(too_far[:, None], nearer, Z), 2 * retreat

    def _on_grid(self, Z: Floats) -> Floats:
        decimals = self.adapter.decimals
        return Z if decimals is None else np.round(Z, decimals)

    def _read_train(self, train: Pair | None) -> tuple[Floats, Ints] | None:
        if train is None:
            return self.adapter.training_set()
        if not isinstance(train, tuple | list) or len(train) != 2:
            raise ValueError("`train` must be a pair: train=(X_train, y_train).")
        points = self.points(train[0], "train")
        return points, class_codes(self.adapter, train[1], len(points), "train")


def classifier_inputs(adapter: Adapter, X: ArrayLike) -> Floats:
    """Return X as checked doubles. The model must be a fitted classifier with one output."""
    points, model = adapter.points(X), adapter.model
    # A model with several outputs has a list of classes for each.
    if not hasattr(model, "classes_") or np.ndim(model.classes_[0]):
        raise TypeError(
            "Expected a fitted classifier with `classes_` and one output, and this "
            f"{adapter.name} is not one."
        )
    if not len(points):
        raise ValueError("X has no rows.")
    return points


def class_codes(adapter: Adapter, y: ArrayLike, count: int, name: str) -> Ints:
    """Check that y holds `count` labels, and return their codes. An error calls it `name`."""
    require_unmasked(y, f"`{name}`")
    labels, classes = np.asarray(y), np.asarray(adapter.model.classes_).tolist()
    if labels.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"`{name}` needs one label for each of {count} rows, but has shape {labels.shape}."
        )
    values = labels.ravel().tolist()
    for row, label in enumerate(values):
        if label is None or label != label or isinstance(label, str) != isinstance(classes[0], str):
            raise ValueError(
                f"`{name}` has {label!r} at row {row}, but the model's classes are labels like "
                f"{classes[0]!r}."
            )
    return adapter.codes_of(labels.ravel())


def nearest_enemies(
    X: Floats, own: Ints, points: Floats, codes: Ints, count: int, metric: str = "euclidean"
) -> Iterator[tuple[Ints, Floats]]:
    """Find the `count` nearest `points` of another class, for rows of X with class codes `own`.

    Yields, for each class in `own`, its row numbers and an array (rows, count, d). The count is
    lower if there are too few such points, and a class with none is left out.
    """
    for code in np.unique(own):
        rows, enemies = np.flatnonzero(own == code), points[codes != code]
        if len(enemies):
            _, nearest = KNNIndex(enemies, metric).query(X[rows], min(count, len(enemies)))
            yield rows, enemies[nearest]


def unit(moves: Floats, norm: Norm) -> Floats:
    """Scale each move, along the last axis, to norm 1. A move of 0 stays 0."""
    sizes = size(moves, norm)[..., None]
    return moves / np.where(sizes == 0, 1, sizes)
