"""The adapters of our k-NN classifier and of scikit-learn's.

scikit-learn has no public names for its training rows or for the search that it chose. So before
the private ones are read, small models show whether they still hold what they are taken to hold.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import sklearn
from scipy.sparse import issparse
from sklearn.neighbors import KNeighborsClassifier

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.engine.internal import QUERIES, TRAINING, Schema, Table, UnitMap, exact
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.estimators.classifier import by_position
from verified_knn.estimators.voting import join_outputs
from verified_knn.robustness.adapters.base import Adapter, NeighborRule
from verified_knn.robustness.norms import EPS, norm_of, size

Numbers = Sequence[int | Fraction]

KNN_REGIONS = 50
_DIGITS = 13  # of a column's largest value, which leaves a double room for examples farther out
_SEARCHES = ("brute", "kd_tree", "ball_tree")  # those whose rounding `neighbor_rule` allows for


class KNNAdapter(Adapter):
    """What our k-NN classifier and scikit-learn's have in common."""

    has_radius = predicts_top_vote = True

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if getattr(model, "effective_metric_", None) == "euclidean" and model.weights == "uniform":
            self.published_regions, self.has_exact_attack = KNN_REGIONS, model.n_neighbors == 1

    def neighbor_rule(self) -> NeighborRule:
        """Describe the classifier as if its arithmetic were exact."""
        model = self.model
        norm = norm_of(model.effective_metric_)
        has_weights = getattr(model, "effective_metric_params_", {}).get("w") is not None
        if has_weights or norm is None:
            extra = " and metric_params" if has_weights else ""
            raise ValueError(
                f"This {self.name} has metric={model.metric!r}, p={model.p!r}{extra}. A radius "
                "needs the plain Euclidean, Manhattan or Chebyshev metric."
            )
        if callable(model.weights):
            raise ValueError(
                f"This {self.name} has a function for weights, of which nothing can be proved. "
                "Use weights='uniform' or 'distance'."
            )
        K = int(model.n_neighbors)
        weighted = model.weights == "distance" and K > 1
        return NeighborRule(*self.training_set(), K, norm, weighted, ties_by_row=True)

    def training_set(self) -> tuple[Floats, Ints]:
        raise NotImplementedError


class UnitView:
    """A classifier that reads its points as written, seen in the whole units of its index.

    Each number x of a point reaches it as x * factor - shift, with no rounding, or as it is if
    there are no `factors` and `shifts`.

    Attributes:
        denominator: How many units make 1 in the classifier's input.
        steps: (d,) A grid for examples, on which a double stands for the decimal that it prints as.
    """

    def __init__(
        self, model: VerifiedKNNClassifier, factors: Numbers = (), shifts: Numbers = ()
    ) -> None:
        self._model = model
        self._table: Table = model.index_.searcher.table
        width, unit = self._table.shape[1], self._table.denominator or 1
        self.denominator: int = unit
        self.factors = factors or [1] * width
        slopes, offsets = [x * unit for x in self.factors], [x * unit for x in shifts or [0]]
        self.slopes, self._offsets = np.array(slopes, float), np.array(offsets, float)
        self._map, self.steps = UnitMap([unit], [0], [unit]), np.full(width, 1 / unit)
        if factors:
            self._map = UnitMap.affine(slopes, offsets)
            largest = np.abs(self.rows).max(axis=0)
            places = [_DIGITS - 1 - math.floor(math.log10(x or 1)) for x in largest.tolist()]
            self.steps = np.array([float(f"1e{-n}") for n in places])

    @cached_property
    def unit_model(self) -> VerifiedKNNClassifier:
        """A classifier of the same rows in whole units, which takes any point in doubles."""
        model = self._model
        return VerifiedKNNClassifier(
            model.n_neighbors, weights=model.weights, metric=model.effective_metric_
        ).fit(self._table.values, model.label_codes_)

    @property
    def rows(self) -> Floats:
        """The training rows as points, but for rounding."""
        return np.asarray((self._table.values + self._offsets) / self.slopes, float)

    def rounded(self, points: Floats) -> Floats:
        """Convert points into inputs of the `unit_model`, with rounding."""
        return np.asarray(points * self.slopes - self._offsets)

    def table(self, points: Floats) -> Table:
        """Convert points into the table that the classifier gets, without rounding."""
        return self._table.schema.table(self._map(points))

    def exactly(self, point: Floats) -> list[Any]:
        """Return one point as the classifier gets it, in fractions. Infinities stay infinite."""
        units = self._map(np.where(np.isfinite(point), point, 0)[None])[0].tolist()
        pairs = zip(point.tolist(), units, strict=True)
        return [Fraction(exact(n), self.denominator) if math.isfinite(x) else x for x, n in pairs]


class VerifiedAdapter(KNNAdapter):
    kind = VerifiedKNNClassifier

    @property
    def decimals(self) -> int | None:
        return self._schema.decimals

    @cached_property
    def in_units(self) -> UnitView | None:
        return None if self._schema.denominator is None else UnitView(self.exact_vote())

    @property
    def columns(self) -> list[Any] | None:
        return super().columns or self._schema.columns

    def training_set(self) -> tuple[Floats, Ints]:
        return self.model.index_.searcher.table.doubles(TRAINING), self.model.label_codes_

    def exact_vote(self) -> Any:
        return by_position(self.model)

    def by_predict(self) -> Self:
        if self.model.on_tie not in ("warn", "lowest"):
            raise ValueError(
                f"count_ties=False does not take on_tie={self.model.on_tie!r}. It follows a "
                "model that gives a tied vote to its lowest class: on_tie='warn' or 'lowest'."
            )
        return super().by_predict()

    def _predictions(self, table: Any) -> Ints:
        """Return the codes that `predict` would give, without its warning at a tie."""
        codes: Ints = self.model.predict_proba(table).argmax(axis=1)
        return codes

    @property
    def _schema(self) -> Schema:
        schema: Schema = self.model.index_.searcher.schema
        return schema

    def _quiet(self) -> Self:
        return self


class ExactlyScaledAdapter(VerifiedAdapter):
    """Our classifier behind a scaling without rounding. It takes points in the unscaled units."""

    in_units: UnitView

    def __init__(self, model: VerifiedKNNClassifier, factors: Numbers, shifts: Numbers) -> None:
        super().__init__(model)
        self.in_units = UnitView(model, factors, shifts)

    def read(self, source: Any, name: str = QUERIES) -> Table:
        return Schema(self.model.n_features_in_, None, None).read(source, name)

    def answers(self, Z: Floats) -> Ints:
        table: Any = self.in_units.table(np.asarray(Z, float))
        return super().answers(table)


class SklearnKNNAdapter(KNNAdapter):
    """scikit-learn's `KNeighborsClassifier`, and the ways in which it rounds."""

    kind = KNeighborsClassifier

    def training_set(self) -> tuple[Floats, Ints]:
        rows, codes, _ = self._fit()
        return Table.read(rows, TRAINING).doubles(TRAINING), codes

    def neighbor_rule(self) -> NeighborRule:
        rule, (rows, _, search) = super().neighbor_rule(), self._fit()
        (count, width), largest = rule.X.shape, np.abs(rule.X).max(axis=0)
        if largest.max() >= 2.0**500:
            raise ValueError(
                f"This {self.name} has a training value of {largest.max():.3g}, at which its "
                "distances may overflow. Scale the data, or use VerifiedKNNClassifier."
            )
        # Given singles, its brute force stays in single precision, but under one metric's name.
        singles = rows.dtype == np.float32 and search == "brute"
        singles &= self.model.effective_metric_ != "euclidean"
        precision, underflow = (2.0**-23, 2.0**-50) if singles else (EPS, rule.underflow)
        error = 2 * (width + 4) * precision
        # It skips a ball by the distance to its centre less its radius, and both are rounded.
        # A centre is a mean of rows, but for the rounding of their sum.
        extent = float(size(np.ptp(rule.X, axis=0) + count * EPS * largest, rule.metric))
        return rule._replace(
            ties_by_row=False,
            model_error=error,
            underflow=underflow,
            expands_squares=search == "brute" and rule.metric == "l2",
            drift=error * extent if search == "ball_tree" else 0.0,
        )

    def exact_counterpart(self) -> VerifiedKNNClassifier:
        """Fit our classifier on the same rows. It too gives a tied vote to the lowest class."""
        model, (rows, codes, _) = self.model, self._fit()
        classes = model.classes_ if model.outputs_2d_ else [model.classes_]
        columns = zip(classes, codes.reshape(len(codes), -1).T, strict=True)
        exact = VerifiedKNNClassifier(
            model.n_neighbors,
            weights=model.weights,
            algorithm=model.algorithm,
            p=None,
            metric=model.effective_metric_,
            metric_params=model.effective_metric_params_,
            n_jobs=model.n_jobs,
            on_tie="lowest",
        )
        labels = join_outputs([labels[theirs] for labels, theirs in columns])
        return exact.fit(rows if issparse(rows) else self._with_column_names(rows), labels)

    def _fit(self) -> tuple[Any, Ints, str]:
        """Return the training rows as the model stores them, their codes, and its search's name."""
        rows, codes, search = _private_fit(self.model)
        if search not in _SEARCHES or not _are_private_names_as_known():
            raise ValueError(
                f"This {self.name} of scikit-learn {sklearn.__version__} does not keep its rows, "
                "labels or search in a way that verified-knn knows. Fit a VerifiedKNNClassifier "
                "on the same data, or install an earlier scikit-learn."
            )
        return rows, codes, search


def _private_fit(model: Any) -> list[Any]:
    return [getattr(model, name, None) for name in ("_fit_X", "_y", "_fit_method")]


@cache
def _are_private_names_as_known() -> bool:
    """Check that each search keeps a small table's rows as given, their codes, and its own name."""
    X = np.array([[5.1, 0], [-1, 2], [-1, 2], [3, 7]])
    for search in _SEARCHES:
        model = KNeighborsClassifier(1, algorithm=search, leaf_size=1).fit(X, [9, 4, 9, 6])
        rows, codes, name = _private_fit(model)
        if not (np.array_equal(rows, X) and np.array_equal(codes, [2, 0, 2, 1]) and name == search):
            return False
    return True
