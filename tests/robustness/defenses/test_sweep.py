"""Sweeping r on held-out rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness.defenses import ClassFigures, Trial, sweep, sweep_pruning

# Unpruned, 1-NN changes its answer at 0.5, 1.5 and 6. Without row 1, only at 6.
TRAIN = [[0], [1], [2], [10]], list("abab")
HELD = [[0], [2], [5.5], [9]], list("aaab")


@pytest.mark.filterwarnings("error")
def test_each_r_is_judged_at_one_budget():
    calls = []
    result = sweep_pruning(
        *TRAIN, *HELD, radii=[9, 1, 1], budget=1, progress=lambda *call: calls.append(call)
    )
    assert result.trials == (
        Trial(0, 4, (), 1, 0.25, 0.25),
        Trial(1, 3, (), 1, 0.75, 0.75),
        Trial(9, 2, ("b",), 0.75, 0.75, 0.75),
    )
    assert result.recommended.r == 1
    assert calls == [(1, 3), (2, 3), (3, 3)]


def test_the_recommendation_keeps_every_class_and_enough_accuracy():
    trials = [
        Trial(0, 100, (), 0.9, 0.3, 0.3),
        Trial(1, 90, (), 0.88, 0.5, 0.5),
        Trial(2, 80, (), 0.88, 0.5, 0.9),
        Trial(3, 70, (), 0.8, 0.7, 0.7),
        Trial(4, 60, ("b",), 0.9, 0.9, 0.9),
    ]
    assert [sweep.recommend(trials, loss).r for loss in (0, 0.02, 0.1)] == [0, 1, 3]


def test_the_default_values_follow_the_scale_of_the_data():
    X, y = make_moons(180, noise=0.25, random_state=0)
    small, large = (
        sweep_pruning(X[:150] * scale, y[:150], X[150:] * scale, y[150:]) for scale in (1, 1000)
    )
    assert len(small.trials) > 5
    assert [t.r for t in large.trials] == pytest.approx([1000 * t.r for t in small.trials])
    assert small.recommended.astuteness_lower > small.trials[0].astuteness_lower


def test_an_r_that_leaves_too_few_rows_is_skipped_with_its_reason():
    result = sweep_pruning(*TRAIN, *HELD, estimator=VerifiedKNNClassifier(4), radii=[1], budget=1)
    assert [trial.r for trial in result.trials] == [0]
    assert result.skipped == ((1, "fewer rows are left than the model has neighbours"),)


def test_an_r_with_too_many_conflicts_is_skipped_with_its_reason():
    X = np.arange(6400)[:, None]  # all 3,200² pairs conflict, which is over ten million
    result = sweep_pruning(X, X[:, 0] < 3200, [[3000]], [True], radii=[6400], budget=1)
    assert [trial.r for trial in result.trials] == [0]
    assert result.skipped == ((6400, "too many pairs of rows conflict"),)


def test_a_held_out_label_unknown_in_training_counts_as_wrong():
    result = sweep_pruning(*TRAIN, [[0], [9]], ["a", "new"], radii=[1], budget=0.1)
    assert [trial.accuracy for trial in result.trials] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0], [1]], ["a", "a"], *HELD), "Every row has the label 'a'"),
        (([[0], [0]], ["a", "b"], *HELD), "the data suggests no r"),
        ((*TRAIN, [[0, 0]], ["a"]), "columns in the held-out rows: 1 expected.* but 2 given"),
        ((*TRAIN, [[0]], ["a", "b"]), "X_held has 1 rows, but y_held has 2"),
        ((*TRAIN, np.zeros((0, 1)), []), "no held-out rows"),
        ((*TRAIN, [[np.nan]], ["a"]), "held-out rows.* row 0"),
        (
            (pd.DataFrame({"x": [0, 1]}), [0, 1], pd.DataFrame({"z": [0]}), [0]),
            "held-out rows is 'z', but the training data has 'x'",
        ),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sweep_pruning(*arguments)


# The one b among the a's is all that finds the held-out b at 1.1. Pruning it makes the a's robust.
RARE = [[0], [1], [2], [10]], list("abab"), [[0], [2], [0.2], [1.1], [9]], list("aaabb")


def test_each_class_has_its_figures():
    before, after = sweep_pruning(*RARE, radii=[1], budget=1).trials
    assert before.classes == (ClassFigures("a", 2, 2, 3, 3), ClassFigures("b", 2, 2, 2, 2))
    assert after.classes == (ClassFigures("a", 2, 2, 3, 3), ClassFigures("b", 2, 1, 2, 1))
    assert np.isnan(ClassFigures("c", 1, 1, 0, 0).recall)


@pytest.mark.parametrize(("limit", "r"), [(1, 1), (0.5, 1), (0.49, 0)])
def test_no_class_loses_more_recall_than_is_allowed(limit, r):
    result = sweep_pruning(*RARE, radii=[1], budget=1, max_accuracy_loss=1, max_recall_loss=limit)
    assert result.recommended.r == r


@pytest.mark.parametrize(("favor", "kept"), [(None, [2, 1]), ("b", [1, 2])])
def test_the_favored_class_keeps_its_rows(favor, kept):
    train = [[-9], [0], [1], [10]], list("aabb")
    result = sweep_pruning(*train, *HELD, radii=[1], budget=1, favor=favor)
    assert [figures.n_kept for figures in result.trials[1].classes] == kept
