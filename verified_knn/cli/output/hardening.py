"""What `harden` prints: the trials of r, and what the pruning costs each class."""

from collections import Counter
from collections.abc import Sequence

from scipy.stats import binomtest

from verified_knn._text.figures import NORM_NAMES, share
from verified_knn._text.words import counted, listed
from verified_knn.cli.terminal import note, print_table, show, warn
from verified_knn.robustness.defenses import Pruning, Sweep, Trial
from verified_knn.robustness.defenses.sweep import recall_losses

CONFIDENCE = 0.95
MOST_CLASSES_SHOWN = 20


def show_trials(sweep: Sweep, max_loss: float, is_recommending: bool) -> None:
    """Print the accuracy and astuteness at each r, and any recommendation."""
    rows = [
        [
            f"{trial.r:g}",
            f"{trial.n_kept:,}",
            f"{trial.accuracy:.1%}",
            share(trial.astuteness_lower, trial.astuteness_upper),
            _remark(sweep, trial, max_loss, is_recommending),
        ]
        for trial in sweep.trials
    ]
    astuteness = f"astuteness at {sweep.budget:g} ({NORM_NAMES[sweep.norm]})"
    show("")
    print_table(["r", "rows", "accuracy", astuteness, ""], rows)
    show("")
    for r, reason in sweep.skipped:
        note(f"r = {r:g} was not judged: {reason}.")
    if not is_recommending:
        return
    limits = (
        f"keep every class and cost at most {100 * max_loss:g} points of accuracy, "
        "or of any class's recall"
    )
    if sweep.recommended.r:
        show(f"Recommended: r = {sweep.recommended.r:g}, the most astute of those that {limits}.")
    else:
        show(f"Recommended: no pruning. Of the r that {limits}, none does better.")


def _remark(sweep: Sweep, trial: Trial, max_loss: float, is_recommending: bool) -> str:
    if trial.lost_classes:
        return f"loses {listed(trial.lost_classes)}"
    if not is_recommending:
        return "after" if trial.r else "before"
    if losses := recall_losses(sweep.trials[0], trial, max_loss):
        worst = max(losses, key=losses.__getitem__)
        return f"costs {listed([worst])} {100 * losses[worst]:.1f} points"
    return "recommended" if trial is sweep.recommended else ""


def show_classes(
    sweep: Sweep, pruning: Pruning, labels: Sequence[str], n_held: int, max_loss: float
) -> None:
    """Print each class's removals and recall, and confidence intervals for the pruned model.

    The removals are counted in the whole file, whose labels are `labels`. The recalls are those of
    the sweep's trial at the same r, on its `n_held` held-out rows.
    """
    before = sweep.trials[0]
    after = next((trial for trial in sweep.trials if trial.r == float(pruning.r)), None)
    if after is None or not pruning.r:
        return
    # Any of the trials could have been picked, so the intervals must hold for all at once.
    confidence = 1 - (1 - CONFIDENCE) / (len(sweep.trials) - 1)

    def interval(fewest: int, most: int, total: int) -> str:
        low = binomtest(fewest, total).proportion_ci(confidence).low
        high = binomtest(most, total).proportion_ci(confidence).high
        return share(low, high)

    sizes, removed = Counter(labels), Counter(labels[row] for row in pruning.removed)
    losses = recall_losses(before, after, max_loss)
    pairs = [*zip(before.classes, after.classes, strict=True)]
    pairs.sort(key=lambda pair: (-losses.get(pair[0].label, 0), -removed[pair[0].label]))
    rows = []
    for old, new in pairs[:MOST_CLASSES_SHOWN]:
        recalls = ["none held out", "", ""]
        if old.n_held:
            recalls = [f"{each.n_found:,} of {each.n_held:,}" for each in (old, new)]
            recalls.append(interval(new.n_found, new.n_found, new.n_held))
        rows.append([old.label, f"{sizes[old.label]:,}", f"{removed[old.label]:,}", *recalls])
    header = ["class", "rows", "removed", "found before", "found after", "recall after"]
    show("")
    print_table(header, rows)
    show("")
    if hidden := pairs[MOST_CLASSES_SHOWN:]:
        show(f"The table leaves out the {counted(len(hidden), 'class', 'classes')} harmed least.")

    right, fewest, most = (
        round(part * n_held)
        for part in (after.accuracy, after.astuteness_lower, after.astuteness_upper)
    )
    choice = ", which allow for the choice of r" if len(sweep.trials) > 2 else ""
    show(
        f"On new rows, the model judged above has an accuracy of {interval(right, right, n_held)} "
        f"and an astuteness of {interval(fewest, most, n_held)}."
    )
    show(f"These and the recalls are {CONFIDENCE:.0%} confidence intervals{choice}.")
    if losses:
        warn(
            f"the recall of {listed(list(losses))} falls by more than {100 * max_loss:g} points. "
            "Try a smaller r, or --favor."
        )


def show_pruning(pruning: Pruning, n_rows: int) -> None:
    """Print how many of the `n_rows` stay and how many could, and warn of lost classes."""
    best = f"The best possible is at most {pruning.upper_bound:,}"
    show(
        f"Kept {len(pruning.kept):,} of all {counted(n_rows, 'training row')} at "
        f"r = {float(pruning.r):g}. {best if pruning.gap else 'No separated subset is larger'}."
    )
    if pruning.lost_classes:
        warn(
            f"no row of {listed(pruning.lost_classes)} is left, so the model can never give that "
            "answer. Try a smaller r."
        )
