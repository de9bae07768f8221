import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.attacks import (
    BlackBoxKernel,
    Direct,
    HardLabel,
    KernelSubstitute,
    RegionBased,
)
from verified_knn.robustness.measures import (
    Bracket,
    accuracy_under_attack,
    astuteness,
    correctly_classified,
    empirical_robustness,
    robustness,
)

# The boundary is at 5, so the radii are 4, 1, 2 and 3. The last point is misclassified.
X, Y = [[1], [4], [7], [8]], list("aaba")


@pytest.fixture
def model():
    return VerifiedKNNClassifier(1).fit([[0], [10]], list("ab"))


def test_robustness_ignores_the_labels_and_astuteness_does_not(model):
    radii, correct = robustness_radius(model, X), correctly_classified(model, X, Y)
    assert robustness(radii, 2.5) == (0.5, 0.5)
    assert astuteness(radii, correct, 2.5) == (0.25, 0.25)
    assert astuteness(radii, correct, [0, 1.5, 9]).lower.tolist() == [0.75, 0.5, 0]


radius = st.sampled_from([0, 1, 2, 3, np.inf])


@given(st.lists(st.tuples(radius, radius, st.booleans()), min_size=1), radius)
def test_the_bracket_counts_each_end_with_a_radius_of_exactly_r_included(rows, r):
    first, second, correct = np.array(rows).T
    radii = Bracket(np.minimum(first, second), np.maximum(first, second))
    expected = tuple(np.mean((correct == 1) & (end >= r)) for end in radii)
    assert astuteness(radii, correct == 1, r) == expected


@pytest.mark.parametrize(
    ("radii", "correct", "r", "message"),
    [
        (Bracket([], []), [], 1, "one or more points"),
        (Bracket([1, 3], [2, 2]), [True, True], 1, r"Radius 1 lies in \[3.0, 2.0\]"),
        (Bracket([np.nan], [2]), [True], 1, "Radius 0"),
        (Bracket([1], [2]), [1], 1, "True or False"),
        (Bracket([1], [2]), [True, False], 1, "each of the 1 radii"),
        (Bracket([1], [2]), [True], -1, "at least 0"),
        (Bracket([1], [2]), [True], np.nan, "at least 0"),
    ],
)
def test_bad_brackets_are_refused(radii, correct, r, message):
    with pytest.raises(ValueError, match=message):
        astuteness(radii, correct, r)


def test_neither_a_tie_nor_an_unseen_label_is_correct():
    model = VerifiedKNNClassifier(2).fit([[0], [1], [5]], list("aab"))
    assert correctly_classified(model, [[0], [4], [0]], list("aaz")).tolist() == [
        True,
        False,
        False,
    ]


def test_empirical_robustness_is_the_mean_over_the_correct_rows(model):
    assert empirical_robustness(model, X, Y, RegionBased()) == pytest.approx(7 / 3)
    with pytest.raises(ValueError, match="no row of X correctly"):
        empirical_robustness(model, [[1]], ["b"], Direct())


def test_a_failure_is_charged_the_distance_to_a_row_that_is_answered_otherwise():
    # The row at (1, 0) has another label, but is outvoted.
    rows = [[0, 0], [0, 0], [1, 0], [4, 4], [4, 4], [5, 0], [5, 0]]
    model = VerifiedKNNClassifier(3).fit(rows, list("aabbbbb"))
    useless = BlackBoxKernel([[0, 0]])
    assert empirical_robustness(model, [[0, 0]], ["a"], useless, norm="linf") == 4
    assert empirical_robustness(model, [[0, 0]], ["a"], useless, norm="l2") == 5


def test_a_constant_model_is_infinitely_robust():
    train = [[0], [1]], list("aa")
    tree = DecisionTreeClassifier().fit(*train)
    assert empirical_robustness(tree, [[0]], ["a"], HardLabel(), train=train) == np.inf
    with pytest.raises(ValueError, match="Pass train="):
        empirical_robustness(tree, [[0]], ["a"], HardLabel())


@pytest.mark.parametrize("attack", [Direct(), RegionBased()])
def test_accuracy_under_attack_by_budget(model, attack):
    accuracies = accuracy_under_attack(model, X, Y, attack, [0, 4.5, 1.5, 2.5])
    assert accuracies.tolist() == [0.75, 0, 0.5, 0.25]


def test_a_step_that_overshoots_does_not_bring_accuracy_back():
    model = VerifiedKNNClassifier(1).fit([[0], [2], [4]], list("aba"))
    assert not KernelSubstitute().run(model, [[0]], budget=4).worked[0]
    assert accuracy_under_attack(model, [[0]], ["a"], KernelSubstitute(), [2, 4]).tolist() == [0, 0]


def test_accuracy_of_no_rows_is_refused(model):
    with pytest.raises(ValueError, match="no rows"):
        accuracy_under_attack(model, np.empty((0, 1)), [], Direct(), [1])
