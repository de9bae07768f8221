"""Choosing r: prune at several values, and judge each on held-out rows."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d

from verified_knn.engine import KNNIndex
from verified_knn.engine.columns import column_names, require_same_columns
from verified_knn.engine.values import as_table, require_unmasked
from verified_knn.robustness.defenses.base import fit_copy
from verified_knn.robustness.defenses.checks import check_number, training_set
from verified_knn.robustness.defenses.conflicts import (
    TooManyConflictsError,
    index_of,
    opposed_rows,
)
from verified_knn.robustness.defenses.matching import Rows
from verified_knn.robustness.defenses.pruning import MAX_R, LostClassWarning, prune
from verified_knn.robustness.measures import astuteness, correctly_classified
from verified_knn.robustness.models import reads_decimals
from verified_knn.robustness.norms import METRIC, Floats, Norm, check_norm
from verified_knn.robustness.radius import robustness_radius

# Each default r puts about this share of the training rows in conflict.
SHARES_IN_CONFLICT = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8)


@frozen
class Trial:
    """How the model did on the held-out rows after pruning at `r`.

    A tied vote counts as wrong. The astuteness at the sweep's budget lies between its two bounds.
    """

    r: float
    n_kept: int
    lost_classes: tuple[Any, ...]
    accuracy: float
    astuteness_lower: float
    astuteness_upper: float


@frozen
class Sweep:
    """The trade-off between accuracy and astuteness.

    Attributes:
        budget: The size of perturbation at which every trial's astuteness is measured.
        trials: By rising r. The first is r = 0, which is no pruning.
        recommended: The trial with the highest `astuteness_lower`, of those that keep every class
            and enough accuracy. It is the first trial if pruning does not help.
        skipped: Each r that could not be tried, with the reason.
    """

    norm: Norm
    budget: float
    trials: tuple[Trial, ...]
    recommended: Trial
    skipped: tuple[tuple[float, str], ...]


def sweep_pruning(
    X: ArrayLike,
    y: ArrayLike,
    X_held: ArrayLike,
    y_held: ArrayLike,
    *,
    estimator: Any = None,
    norm: str = "linf",
    radii: Iterable[float] | None = None,
    budget: float | None = None,
    max_accuracy_loss: float = 0.02,
    time_limit: float | None = 0.2,
    decimals: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Sweep:
    """Prune (X, y) at each r, train `estimator`, measure it on the held-out rows, and pick an r.

    The recommended r was chosen on those rows, so its figures there are a little optimistic.

    Args:
        estimator: An unfitted model that `robustness_radius` takes. By default Euclidean 1-NN.
        norm: Measures both the separation and the perturbations.
        radii: The values of r. By default up to seven, which put 5% to 80% of the rows in conflict.
        budget: By default the r that puts half of the rows in conflict.
        max_accuracy_loss: How far below the unpruned accuracy the recommendation may fall.
        time_limit: Seconds for each held-out row's radius.
        decimals: As for `prune`.
        progress: Called with (done, total) after each r.
    """
    norm = check_norm(norm)
    max_accuracy_loss = check_number("max_accuracy_loss", max_accuracy_loss, 1)
    as_written = decimals is not None or reads_decimals(estimator)
    points, labels = training_set(X, y, as_written)
    index = KNNIndex(points, METRIC[norm], decimals=decimals)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"Every row has the label {classes.tolist()[0]!r}, so none can conflict.")
    if radii is None or budget is None:
        onsets = conflict_onsets(index, codes)
        radii = rounded_quantiles(onsets, SHARES_IN_CONFLICT) if radii is None else radii
        budget = rounded_quantiles(onsets, [0.5])[0] if budget is None else budget
    budget = check_number("budget", budget)
    values = sorted({0.0, *(check_number("r", r, MAX_R) for r in radii)})
    held, held_labels = held_out_rows(X, X_held, y_held, index, as_written)

    def measure(r: float, kept: Rows, lost_classes: tuple[Any, ...]) -> Trial:
        model = fit_copy(estimator, points[kept], labels[kept])
        correct = correctly_classified(model, held, held_labels)
        share = astuteness(robustness_radius(model, held, norm, time_limit), correct, budget)
        lower, upper = float(share.lower), float(share.upper)
        return Trial(r, len(kept), lost_classes, float(correct.mean()), lower, upper)

    trials, skipped = [], []
    for done, r in enumerate(values, start=1):
        try:
            with warnings.catch_warnings(action="ignore", category=LostClassWarning):
                pruning = prune(points, labels, r, norm, decimals=decimals)
        except TooManyConflictsError:
            skipped.append((r, "too many pairs of rows conflict"))
        else:
            if r > 0 and len(pruning.kept) < getattr(estimator, "n_neighbors", 1):
                skipped.append((r, "fewer rows are left than the model has neighbours"))
            else:
                trials.append(measure(r, pruning.kept, pruning.lost_classes))
        if progress is not None:
            progress(done, len(values))
    return Sweep(norm, budget, tuple(trials), recommend(trials, max_accuracy_loss), tuple(skipped))


def held_out_rows(
    X: ArrayLike, X_held: ArrayLike, y_held: ArrayLike, index: KNNIndex, as_written: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Check the held-out rows against the training rows before any time is spent."""
    require_same_columns(column_names(X), column_names(X_held), "X_held")
    held = as_table(X_held, "the held-out rows", as_written)
    if len(held) == 0:
        raise ValueError("There are no held-out rows to judge the pruning on.")
    if held.shape[1] != index.shape[1]:
        raise ValueError(f"X_held has {held.shape[1]} columns, but X has {index.shape[1]}.")
    require_unmasked(y_held, "y_held")
    labels = column_or_1d(y_held)
    if len(labels) != len(held):
        raise ValueError(f"X_held has {len(held)} rows, but y_held has {len(labels)} labels.")
    return held, labels


def conflict_onsets(index: KNNIndex, codes: Rows) -> Floats:
    """For each row, the r above which it is in conflict: half the way to another class."""
    nearest: Floats = np.full(len(codes), np.inf)
    for one, other in opposed_rows(codes):
        for rows, targets in ((one, other), (other, one)):
            distances, _ = index_of(index, targets).query(index.data[rows], 1)
            nearest[rows] = np.minimum(nearest[rows], distances[:, 0])
    return nearest / 2


def rounded_quantiles(onsets: Floats, shares: Iterable[float]) -> list[float]:
    """Values to two digits, so that a user can type them again."""
    # A row that coincides with one of another class conflicts at any r, and says nothing of scale.
    positive = onsets[onsets > 0]
    if len(positive) == 0:
        raise ValueError(
            "Every row coincides with a row of another class, so the data suggests no r. "
            "Give one, and a budget."
        )
    return [float(f"{np.quantile(positive, share):.2g}") for share in shares]


def recommend(trials: list[Trial], max_accuracy_loss: float) -> Trial:
    """The most astute acceptable trial; of equals the most accurate, then the smallest r."""
    # The slack lets a loss of exactly the limit pass, however the two shares were rounded.
    floor = trials[0].accuracy - max_accuracy_loss - 1e-12
    acceptable = [trial for trial in trials if trial.accuracy >= floor and not trial.lost_classes]
    return max(acceptable, key=lambda trial: (trial.astuteness_lower, trial.accuracy, -trial.r))
