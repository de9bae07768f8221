"""One way to ask any fitted classifier for its answer. A tied vote is no answer."""

import copy
from functools import cached_property
from importlib.util import find_spec
from inspect import getattr_static
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.internal import QUERIES, Schema, Table
from verified_knn.robustness.adapters.units import UnitView
from verified_knn.robustness.norms import Norm

TIED = -1


class NeighborRule(NamedTuple):
    """How a k-NN classifier decides, and how far its arithmetic may be from exact.

    Attributes:
        X, codes: The training rows, and each one's index into `classes_`.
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
    norm: Norm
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


class Adapter:
    """A classifier of which only the answers are known. A subclass adds what else its kind has.

    Attributes:
        kind: The class of model whose inside this adapter knows.
        has_radius: Whether `robustness_radius` takes this kind.
        predicts_top_vote: Whether `predict` is sure to follow `predict_proba`.
        is_forest: Whether `trees` vote together, even if there is only one.
        counts_ties: If not, a tied vote has the answer that `predict` gives: its lowest class.
    """

    kind: ClassVar[type] = object
    has_radius: ClassVar[bool] = False
    predicts_top_vote: ClassVar[bool] = False
    is_forest: ClassVar[bool] = False
    counts_ties = True

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def plain(self) -> "Adapter":
        """That of the model that answers for a defense, and otherwise this one."""
        return self

    @property
    def final(self) -> "Adapter":
        """That of the model at the end of a pipeline `in_raw_units`, and otherwise this one."""
        return self

    @property
    def held(self) -> list[int]:
        """The columns that never move: a pipeline's categories, and those that it drops."""
        return []

    def held_cells(self, points: Floats) -> Bools:
        """Which cells of these points never move: those of `held`, and those that are filled in."""
        return np.tile(np.isin(np.arange(points.shape[1]), self.held), (len(points), 1))

    def with_cells_of(self, source: Any, Z: Floats) -> Any:
        """`Z`, with the texts and gaps of `source` back in place. A row of NaN stays as it is."""
        return Z

    def unscaled(self, rows: Floats) -> Floats:
        """The rows of the `final` model, in the units of this one's points."""
        return rows

    def in_raw_units(self) -> "Adapter":
        """The adapter that reads a radius's queries. A pipeline's follows each of its steps."""
        return self

    @property
    def decimals(self) -> int | None:
        """The places of a model that accepts only points on a decimal grid."""
        return getattr(self.model, "decimals", None)

    @cached_property
    def in_units(self) -> UnitView | None:
        """How a model that reads its points as written turns them into whole units."""
        return None

    @property
    def columns(self) -> list[Any] | None:
        """The column names of the data frame that the model was fitted on, if it was one."""
        names = getattr(self.model, "feature_names_in_", None)
        return None if names is None else list(names)

    def read(self, source: Any, name: str = QUERIES) -> Table:
        """A table of the model's inputs, held to the columns that it was fitted on."""
        if hasattr(self.model, "__sklearn_tags__"):
            check_is_fitted(self.model)
        width = getattr(self.model, "n_features_in_", None)
        unit = None if (view := self.plain.in_units) is None else view.denominator
        schema = Schema(width, self.plain.decimals, self.columns, reads_decimals(self.model), unit)
        return schema.read(source, name)

    def points(self, source: Any, name: str = QUERIES) -> Floats:
        """`read` as doubles, which can be perturbed."""
        return self.read(source, name).doubles(name)

    def answers(self, Z: Floats) -> Ints:
        """The model's answer at each row of `Z`: an index into `classes_`, or `TIED`."""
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
        """The same model, whose answer is whatever `predict` gives."""
        adapter = copy.copy(self)
        adapter.counts_ties = False
        return adapter

    def wins_ties_with(self, answer: int) -> range:
        """The classes that do not change this answer by drawing level with it."""
        return range(0) if self.counts_ties else range(answer + 1, len(self.model.classes_))

    def labels_of(self, codes: Ints) -> list[Any]:
        """The class that each code stands for, and None for a tied vote."""
        classes = np.asarray(self.model.classes_).tolist()
        return [None if code == TIED else classes[code] for code in codes]

    def codes_of(self, labels: Any) -> Ints:
        """Each label's index in `classes_`. Labels that the model never saw share the next one."""
        classes = np.asarray(self.model.classes_).tolist()
        code_of = {label: code for code, label in enumerate(classes)}
        codes = [code_of.get(label, len(classes)) for label in np.asarray(labels).tolist()]
        return np.array(codes, np.int64)

    def for_radius(self) -> "Adapter":
        """The adapter that a radius is found with. A model that has none is refused by name."""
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
        """It is asked thousands of small questions, which threads, logs and frames would slow."""
        model = copy.copy(self.model)
        vars(model).update(n_jobs=1, verbose=0)
        vars(model).pop("feature_names_in_", None)
        return type(self)(model)

    def _with_column_names(self, Z: Floats) -> Any:
        """A model fitted on a data frame warns of a bare array, and a pipeline may refuse one."""
        if not hasattr(self.model, "feature_names_in_") or find_spec("pandas") is None:
            return Z
        import pandas as pd

        return pd.DataFrame(Z, columns=self.model.feature_names_in_, copy=False)

    # What only some kinds have.

    def training_set(self) -> tuple[Floats, Ints] | None:
        """The training rows and their codes, if the model keeps them."""
        return None

    def neighbor_rule(self) -> NeighborRule | None:
        """Raises a ValueError for a k-NN classifier of which no radius can be bounded."""
        return None

    def exact_vote(self) -> Any:
        """A `VerifiedKNNClassifier` itself, but with its rows' positions for their ids."""
        return None

    def trees(self) -> list[Any]:
        return []

    def network(self) -> Network | None:
        return None

    @property
    def has_exact_attack(self) -> bool:
        """Whether the region-based attack is quick to find the smallest example."""
        return False

    @property
    def published_regions(self) -> int:
        """How many regions the approximate attack of Yang et al. tries, or 0 if it has none."""
        return 0

    @property
    def training_rounds(self) -> int:
        """How many rounds adversarial training takes by default."""
        return 1

    @property
    def learns_by_epochs(self) -> bool:
        return False


def reads_decimals(model: Any) -> bool:
    """Whether this model, fitted or not, or one that it wraps, reads its input as decimals."""
    if getattr(model, "decimals", None) is not None:
        return True
    return getattr(model, "estimator", None) is not None and reads_decimals(model.estimator)
