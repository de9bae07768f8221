"""One way to ask any fitted classifier for its answer. A tied vote is no answer."""

import copy
from functools import cached_property
from importlib.util import find_spec
from inspect import getattr_static
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.internal import QUERIES, Schema, Table
from verified_knn.robustness.norms import Norm

if TYPE_CHECKING:
    from verified_knn.robustness.adapters.knn import UnitView

TIED = -1


class NeighborRule(NamedTuple):
    """How a k-NN classifier decides, and how far its arithmetic may be from exact.

    Attributes:
        X, codes: The training rows, and each one's index into `classes_`.
        metric: The norm in which the model measures distances.
        ties_by_row: Whether of two rows at one distance the earlier is sure to come first.
        model_error: A bound on the model's relative error in a distance or its square.
        underflow: That error applies to a distance plus this.
        expands_squares: Whether it takes ‖z - p‖² as ‖z‖² - 2z·p + ‖p‖², so that its error is
            relative to the distance from the origin.
        drift: How much nearer than its choice a row may be that the model passes over.
    """

    X: Floats
    codes: Ints
    K: int
    metric: Norm
    weighted: bool
    ties_by_row: bool
    model_error: float = 0.0
    underflow: float = 2.0**-500
    expands_squares: bool = False
    drift: float = 0.0


class Network(NamedTuple):
    """Dense layers, with an activation between them. A linear model has one layer."""

    weights: list[Floats]
    biases: list[Floats]
    activation: str


class Distortion(NamedTuple):
    """How the steps of a pipeline change a perturbation of m queries.

    Attributes:
        slopes: Each column of the final model's input moves by at most its slope times the move of
            its raw column, but for rounding.
        slack: (m,) A bound on the sum of that rounding over the columns.
        reach: (m,) Both hold for the moves below this size.
    """

    slopes: Floats
    slack: Floats | float = 0.0
    reach: Floats | float = np.inf


class Adapter:
    """A classifier of which only the answers are known. A subclass adds what else its kind has.

    Attributes:
        kind: The class of model whose inside this adapter knows.
        has_radius: Whether `robustness_radius` takes this kind.
        predicts_top_vote: Whether `predict` is sure to follow `predict_proba`.
        is_forest: Whether `trees` vote together, even if there is only one.
        counts_ties: Whether a tied vote is `TIED`. If not, it goes to its lowest class.
        has_exact_attack: Whether the region-based attack is quick to find the smallest example.
        published_regions: How many regions the approximate attack of Yang et al. tries, if any.
        training_rounds: How many rounds adversarial training takes by default.
        learns_by_epochs: Whether `partial_fit` trains the model for one more epoch.
    """

    kind: ClassVar[type] = object
    has_radius: ClassVar[bool] = False
    predicts_top_vote: ClassVar[bool] = False
    is_forest: ClassVar[bool] = False
    counts_ties = True
    has_exact_attack = False
    published_regions = 0
    training_rounds = 1
    learns_by_epochs = False

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def plain(self) -> "Adapter":
        """The adapter of the model that answers for a defense, or else this one."""
        return self

    @property
    def final(self) -> "Adapter":
        """The adapter of the last step of a pipeline `in_raw_units`, or else this one."""
        return self

    @property
    def held(self) -> list[int]:
        """The columns that never move: a pipeline's categories, and those that it drops."""
        return []

    def held_cells(self, points: Floats) -> Bools:
        """Return a mask of the cells that never move: those in `held`, and those filled in."""
        return np.tile(np.isin(np.arange(points.shape[1]), self.held), (len(points), 1))

    def with_cells_of(self, source: Any, Z: Floats) -> Any:
        """Return `Z` with the texts and gaps of `source` back in place. A row of NaN stays so."""
        return Z

    def unscaled(self, rows: Floats) -> Floats:
        """Convert rows of the `final` model into the units of this adapter's points."""
        return rows

    def in_raw_units(self) -> "Adapter":
        """Return the adapter that reads a radius's queries. A pipeline's follows each step."""
        return self

    @property
    def decimals(self) -> int | None:
        """The number of places, if the model accepts only points on a decimal grid."""
        return getattr(self.model, "decimals", None)

    @cached_property
    def in_units(self) -> "UnitView | None":
        """The conversion into whole units, if the model reads its points as written."""
        return None

    @property
    def columns(self) -> list[Any] | None:
        """The column names of the data frame that the model was fitted on, if it was one."""
        names = getattr(self.model, "feature_names_in_", None)
        return None if names is None else list(names)

    def read(self, source: Any, name: str = QUERIES) -> Table:
        """Read a table of the model's inputs, which must have the columns it was fitted on."""
        if hasattr(self.model, "__sklearn_tags__"):
            check_is_fitted(self.model)
        width = getattr(self.model, "n_features_in_", None)
        unit = None if (view := self.plain.in_units) is None else view.denominator
        schema = Schema(width, self.plain.decimals, self.columns, reads_decimals(self.model), unit)
        return schema.read(source, name)

    def points(self, source: Any, name: str = QUERIES) -> Floats:
        """Read the model's inputs as doubles, which can be perturbed."""
        return self.read(source, name).doubles(name)

    def final_queries(self, Q: Any) -> Table:
        """Read the queries as the `final` model gets them, after the steps of any pipeline."""
        return self.read(Q)

    def distortion(self, Q: Any) -> Distortion:
        """Bound how far a perturbation of the queries moves the `final` model's input."""
        return Distortion(np.ones(self.plain.model.n_features_in_))

    def answers(self, Z: Floats) -> Ints:
        """Return the model's answer at each row of `Z`: an index into `classes_`, or `TIED`."""
        if len(Z) == 0:
            return np.empty(0, np.int64)
        model, table = self.model, self._with_column_names(Z)
        if not self.counts_ties:
            return self._predictions(table)
        if hasattr(model, "decide"):
            return np.asarray(model.decide(table).codes, np.int64)
        if not hasattr(model, "predict_proba"):
            return self.codes_of(model.predict(table))
        votes = np.asarray(model.predict_proba(table))
        tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
        codes = np.where(tied, TIED, votes.argmax(axis=1))
        # Other models may calibrate their probabilities away from what they predict. They are not
        # asked about a tie, at which one of ours in a pipeline would warn, abstain or raise.
        if not self.predicts_top_vote and not tied.all():
            codes[~tied] = self.codes_of(model.predict(table[~tied]))
        return codes

    def _predictions(self, table: Any) -> Ints:
        return self.codes_of(self.model.predict(table))

    def by_predict(self) -> Self:
        """Return an adapter of the same model that answers as `predict` does, even at a tie."""
        adapter = copy.copy(self)
        adapter.counts_ties = False
        return adapter

    def wins_ties_with(self, answer: int) -> range:
        """Return the classes that do not change this answer by drawing level with it."""
        return range(0) if self.counts_ties else range(answer + 1, len(self.model.classes_))

    def labels_of(self, codes: Ints) -> list[Any]:
        """Return the class that each code stands for, and None for a tied vote."""
        classes = np.asarray(self.model.classes_).tolist()
        return [None if code == TIED else classes[code] for code in codes]

    def codes_of(self, labels: Any) -> Ints:
        """Return each label's index in `classes_`. Unknown labels share the next index."""
        classes = np.asarray(self.model.classes_).tolist()
        code_of = {label: code for code, label in enumerate(classes)}
        codes = [code_of.get(label, len(classes)) for label in np.asarray(labels).tolist()]
        return np.array(codes, np.int64)

    def for_radius(self) -> "Adapter":
        """Return the adapter that a radius is found with, or refuse the model by name."""
        self._require_radius()
        check_is_fitted(self.model)
        if isinstance(self.model.classes_, list):
            raise ValueError(
                f"This {self.name} has several outputs, and a radius is for one. Fit on one."
            )
        return self._quiet()

    def _require_radius(self) -> None:
        # A subclass that answers in its own way is no longer the model that the methods describe.
        if not self.has_radius or any(
            getattr_static(type(self.model), method, None)
            is not getattr_static(self.kind, method, None)
            for method in ("predict", "predict_proba", "decide", "kneighbors")
        ):
            advice = " Pass its best_estimator_." * hasattr(self.model, "best_estimator_")
            advice += " It overrides the way in which its base class answers." * self.has_radius
            raise TypeError(
                "A radius needs a fitted VerifiedKNNClassifier or KNeighborsClassifier or "
                f"DecisionTreeClassifier or RandomForestClassifier, not {self.name}.{advice}"
            )

    def _quiet(self) -> Self:
        """Adapt a copy without threads, logs or column names, which slow many small calls."""
        model = copy.copy(self.model)
        vars(model).update(n_jobs=1, verbose=0)
        vars(model).pop("feature_names_in_", None)
        return type(self)(model)

    def _with_column_names(self, Z: Floats) -> Any:
        """Return `Z` as a data frame if the model was fitted on one, as it may refuse arrays."""
        if not hasattr(self.model, "feature_names_in_") or find_spec("pandas") is None:
            return Z
        import pandas as pd

        return pd.DataFrame(Z, columns=self.model.feature_names_in_, copy=False)

    # What only some kinds have.

    def training_set(self) -> tuple[Floats, Ints] | None:
        """Return the training rows and their codes, if the model keeps them."""
        return None

    def neighbor_rule(self) -> NeighborRule | None:
        """Describe a k-NN classifier. Raises ValueError for one whose radius has no bound."""
        return None

    def exact_vote(self) -> Any:
        """Return the model with its rows' positions as ids, if it is a `VerifiedKNNClassifier`."""
        return None

    def trees(self) -> list[Any]:
        return []

    def network(self) -> Network | None:
        return None


def reads_decimals(model: Any) -> bool:
    """Return whether a model, fitted or not, or one that it wraps, reads its input as decimals."""
    if getattr(model, "decimals", None) is not None:
        return True
    return getattr(model, "estimator", None) is not None and reads_decimals(model.estimator)
