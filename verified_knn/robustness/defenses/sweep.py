"""Choosing r: prune at several values, and judge each on held-out rows."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from verified_knn._runtime.arguments import require_number
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.internal import Metric, Schema, Searcher, Table, require_unmasked
from verified_knn.robustness.adapters.base import reads_decimals
from verified_knn.robustness.defenses.base import fit_copy, training_set
from verified_knn.robustness.defenses.conflicts import TooManyConflictsError, class_splits
from verified_knn.robustness.defenses.pruning import MAX_R, LostClassWarning, prune
from verified_knn.robustness.measures import astuteness, correctly_classified
from verified_knn.robustness.norms import Norm, check_norm, metric_of
from verified_knn.robustness.radius import robustness_radius

# Each default r puts about this share of the training rows in conflict.
SHARES_IN_CONFLICT = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)
HELD_OUT_SHARE = 0.25
MOST_HELD_OUT = 400  # each costs a radius at every r
SLACK = 1e-12  # lets a loss of exactly the limit pass, however the two shares were rounded


@frozen
class ClassFigures:
    """The counts of the class `label` in a trial.

    It has `n_rows` training rows, of which `n_kept` stay, and `n_held` held-out rows, of which
    `n_found` are classified correctly.
    """

    label: Any
    n_rows: int
    n_kept: int
    n_held: int
    n_found: int

    @property
    def recall(self) -> float:
        """The share of the held-out rows that are found, or NaN if none is held out."""
        return self.n_found / self.n_held if self.n_held else math.nan


@frozen
class Trial:
    """How the model did on the held-out rows after pruning at `r`.

    `n_kept` training rows stayed, and none of `lost_classes`. A tied vote counts as wrong in
    `accuracy`. The astuteness at the sweep's budget lies between `astuteness_lower` and
    `astuteness_upper`. `classes` has each class's `ClassFigures`, which the totals can hide.
    """

    r: float
    n_kept: int
    lost_classes: tuple[Any, ...]
    accuracy: float
    astuteness_lower: float
    astuteness_upper: float
    classes: tuple[ClassFigures, ...] = field(default=(), eq=False, repr=False)


@frozen
class Sweep:
    """The trade-off between accuracy and astuteness.

    Attributes:
        norm: How the separation and the perturbations are measured.
        budget: The size of perturbation at which every trial's astuteness is measured.
        trials: By rising r. The first is r = 0, which is no pruning.
        recommended: The trial with the highest `astuteness_lower`, of those that keep every class
            and enough accuracy and recall. It is the first trial if pruning does not help.
        skipped: Each r that could not be tried, with the reason.
    """

    norm: Norm
    budget: float
    trials: tuple[Trial, ...]
    recommended: Trial
    skipped: tuple[tuple[float, str], ...]


def sweep_pruning(
    X: ArrayLike | Table,
    y: ArrayLike,
    X_held: ArrayLike | Table,
    y_held: ArrayLike,
    *,
    estimator: Any = None,
    norm: str = "linf",
    radii: Iterable[float] | None = None,
    budget: float | None = None,
    max_accuracy_loss: float = 0.02,
    max_recall_loss: float = 1,
    favor: Any = None,
    time_limit: float | None = 0.2,
    decimals: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Sweep:
    """Prune (X, y) at each r, train `estimator`, measure it on the held-out rows, and pick an r.

    The recommended r was chosen on those rows, so its figures there are a little optimistic.

    Args:
        X: (n, d) training rows.
        y: (n,) their labels.
        X_held: (m, d) held-out rows.
        y_held: (m,) their labels.
        estimator: An unfitted model that `robustness_radius` takes. By default Euclidean 1-NN.
        norm: Measures both the separation and the perturbations: "linf", "l2" or "l1".
        radii: The values of r. By default up to seven, which put 5% to 80% of the rows in conflict.
        budget: The size of perturbation at which astuteness is measured. By default the r that puts
            half of the rows in conflict.
        max_accuracy_loss: How far below the unpruned accuracy the recommendation may fall.
        max_recall_loss: How far the recall of any one class may fall. By default any amount.
        favor: As for `prune`.
        time_limit: Seconds for each held-out row's radius.
        decimals: As for `prune`.
        progress: Called with (done, total) after each r.
    """
    norm = check_norm(norm)
    max_accuracy_loss = require_number("max_accuracy_loss", max_accuracy_loss, 1)
    max_recall_loss = require_number("max_recall_loss", max_recall_loss, 1)
    table, labels = training_set(X, y, decimals, estimator)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"Every row has the label {classes.tolist()[0]!r}, so none can conflict.")
    if radii is None or budget is None:
        onsets = conflict_onsets(table, metric_of(norm), codes)
        radii = rounded_quantiles(onsets, SHARES_IN_CONFLICT) if radii is None else radii
        budget = rounded_quantiles(onsets, [0.5])[0] if budget is None else budget
    budget = require_number("budget", budget)
    values = sorted({0.0, *(require_number("r", r, MAX_R) for r in radii)})
    as_written = decimals is not None or reads_decimals(estimator)
    schema = table.schema._replace(decimals=None, as_written=as_written, denominator=None)
    held, held_labels = held_out_rows(X_held, y_held, schema)

    def measure(r: float, kept: Ints, lost_classes: tuple[Any, ...]) -> Trial:
        model = fit_copy(estimator, table[kept].for_fit, labels[kept])
        correct = correctly_classified(model, held, held_labels)
        share = astuteness(robustness_radius(model, held, norm, time_limit), correct, budget)
        lower, upper = float(share.lower), float(share.upper)
        parts = labels, labels[kept], held_labels, held_labels[correct]
        counts = [Counter(part.tolist()) for part in parts]
        figures = tuple(ClassFigures(c, *(count[c] for count in counts)) for c in classes.tolist())
        return Trial(r, len(kept), lost_classes, float(correct.mean()), lower, upper, figures)

    trials, skipped = [], []
    for done, r in enumerate(values, start=1):
        try:
            with warnings.catch_warnings(action="ignore", category=LostClassWarning):
                pruning = prune(table, labels, r, norm, decimals=decimals, favor=favor)
        except TooManyConflictsError:
            skipped.append((r, "too many pairs of rows conflict"))
        else:
            if r > 0 and len(pruning.kept) < getattr(estimator, "n_neighbors", 1):
                skipped.append((r, "fewer rows are left than the model has neighbours"))
            else:
                trials.append(measure(r, pruning.kept, pruning.lost_classes))
        if progress is not None:
            progress(done, len(values))
    recommended = recommend(trials, max_accuracy_loss, max_recall_loss)
    return Sweep(norm, budget, tuple(trials), recommended, tuple(skipped))


def held_out_rows(X_held: Any, y_held: ArrayLike, schema: Schema) -> tuple[Array, Array]:
    """Return the held-out rows and labels, checked against the training rows' `schema`."""
    held = schema.read(X_held, "the held-out rows").values
    if len(held) == 0:
        raise ValueError("There are no held-out rows to judge the pruning on.")
    require_unmasked(y_held, "y_held")
    labels = column_or_1d(y_held)
    if len(labels) != len(held):
        raise ValueError(f"X_held has {len(held)} rows, but y_held has {len(labels)} labels.")
    return held, labels


def rows_to_hold_out(labels: ArrayLike, seed: int) -> Bools:
    """Return a random mask with the same share of each class, rounded down so none is emptied."""
    _, codes = np.unique(labels, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(codes))
    by_class = np.split(order[np.argsort(codes[order], kind="stable")], np.bincount(codes).cumsum())
    portion = min(HELD_OUT_SHARE, MOST_HELD_OUT / len(codes))
    held = np.zeros(len(codes), dtype=bool)
    for rows in by_class:
        held[rows[: int(len(rows) * portion)]] = True
    return held


def conflict_onsets(table: Table, metric: Metric, codes: Ints) -> Floats:
    """Return the r above which each row conflicts: half its distance to another class."""
    nearest: Floats = np.full(len(codes), np.inf)
    for one, other in class_splits(codes):
        for rows, targets in ((one, other), (other, one)):
            distances = Searcher(table[targets], metric).nearest(table[rows], 1).distances
            nearest[rows] = np.minimum(nearest[rows], distances[:, 0])
    return nearest / 2


def rounded_quantiles(onsets: Floats, shares: Iterable[float]) -> list[float]:
    """Return quantiles of the positive `onsets`, to two digits so that a user can retype them."""
    # A row that coincides with one of another class conflicts at any r, and says nothing of scale.
    positive = onsets[onsets > 0]
    if len(positive) == 0:
        raise ValueError(
            "Every row coincides with a row of another class, so the data suggests no r. "
            "Give one, and a budget."
        )
    return [float(f"{np.quantile(positive, share):.2g}") for share in shares]


def recall_losses(unpruned: Trial, trial: Trial, limit: float) -> dict[Any, float]:
    """Return the fall in recall, by label, of each class that loses more than `limit`."""
    pairs = zip(unpruned.classes, trial.classes, strict=True)
    losses = {old.label: old.recall - new.recall for old, new in pairs if old.n_held}
    return {label: loss for label, loss in losses.items() if loss > limit + SLACK}


def recommend(trials: list[Trial], max_accuracy_loss: float, max_recall_loss: float = 1) -> Trial:
    """Return the most astute trial that keeps every class and is within both limits.

    The losses are measured from `trials[0]`. Of equals the most accurate wins, then the smallest r.
    """
    floor = trials[0].accuracy - max_accuracy_loss - SLACK
    acceptable = [
        trial
        for trial in trials
        if trial.accuracy >= floor
        and not trial.lost_classes
        and not recall_losses(trials[0], trial, max_recall_loss)
    ]
    return max(acceptable, key=lambda trial: (trial.astuteness_lower, trial.accuracy, -trial.r))
