"""Adversarial pruning against brute force, the mirror of the Coq, and the reference sizes."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.data import load
from tests.support.judges import conflicts, largest_subsets, norms, problems
from verified_knn import chebyshev_dist, manhattan_dist, sq_euclidean_dist
from verified_knn.engine.internal import Searcher
from verified_knn.reference.separation import is_matching, is_separated
from verified_knn.robustness.defenses import (
    LostClassWarning,
    TooManyConflictsError,
    adversarial_pruning,
    prune,
)
from verified_knn.robustness.defenses import conflicts as conflicts_module

pytestmark = pytest.mark.filterwarnings(
    "ignore::verified_knn.robustness.defenses.LostClassWarning",
    "ignore:The number of unique classes",
)

MIRROR_DISTANCES = {"l2": sq_euclidean_dist, "linf": chebyshev_dist, "l1": manhattan_dist}


@given(st.integers(2, 5).flatmap(problems))
def test_the_mirror_accepts_the_kept_rows_and_the_matching(problem):
    X, y, r, norm = problem
    pruning = prune(X, y, r, norm)
    rows = list(zip(map(tuple, X.tolist()), y.tolist(), strict=True))
    D, gap = MIRROR_DISTANCES[norm], int(2 * r) ** (2 if norm == "l2" else 1)
    assert is_separated(D, gap, [rows[i] for i in pruning.kept])
    assert is_matching(D, gap, rows, pruning.matching.tolist())
    assert sorted([*pruning.kept, *pruning.removed]) == list(range(len(y)))


@given(problems(), st.integers(0, 1))
def test_two_classes_keep_the_largest_subset_with_the_most_favored_rows(problem, favor):
    X, y, r, norm = problem
    favor = favor if favor in y else y[0]
    conflicting = conflicts(X, y, r, norm)
    largest = largest_subsets(range(len(y)), conflicting)
    best = max(largest, key=lambda subset: sum(y[row] == favor for row in subset))
    pruning = prune(X, y, r, norm, favor=favor)
    assert pruning.kept.tolist() == sorted(best)
    assert len(pruning.matching) == len(y) - len(best)
    assert (pruning.gap, pruning.n_conflicts) == (0, len(conflicting))


@given(problems(), st.randoms(use_true_random=False))
def test_two_classes_keep_the_same_rows_in_any_order(problem, random):
    X, y, r, norm = problem
    order = np.array(random.sample(range(len(y)), len(y)))
    shuffled = adversarial_pruning(X[order], y[order], r, norm)
    assert sorted(order[shuffled]) == adversarial_pruning(X, y, r, norm).tolist()


def test_the_lowest_class_is_favored_by_default():
    assert adversarial_pruning([[0], [1]], ["b", "a"], 1).tolist() == [1]
    assert adversarial_pruning([[0], [1]], ["b", "a"], 1, favor="b").tolist() == [0]


@pytest.mark.parametrize("name", ["australian", "cancer", "diabetes", "fourclass", "halfmoon"])
def test_sizes_match_the_reference(shared_data, name):
    folder = shared_data / "robustness"
    X, y = load(folder, name).train
    for case in json.loads((folder / "expected.json").read_text())[name]["pruning"]:
        assert len(adversarial_pruning(X, y, case["r"], case["norm"])) == case["kept"], case


@pytest.mark.parametrize(("norm", "gap"), [("l2", 5.0), ("linf", 4.0), ("l1", 7.0)])
def test_a_gap_of_exactly_2r_is_allowed(norm, gap):
    X, y = [[0, 0], [3, 4]], [0, 1]
    assert len(adversarial_pruning(X, y, gap / 2, norm)) == 2
    assert len(adversarial_pruning(X, y, np.nextafter(gap / 2, 9), norm)) == 1


@given(norms, st.integers(0, 2**32 - 1))
def test_near_ties_at_the_gap_are_decided_exactly(norm, seed):
    """Signed permutations of one vector, nudged by an ulp, all lie at about 2r from the origin."""
    rng = np.random.default_rng(seed)
    vector = rng.random(4)
    ring = np.array([rng.permutation(vector) * rng.choice([-1, 1], 4) for _ in range(8)])
    ring = np.nextafter(ring, ring + rng.integers(-1, 2, ring.shape))
    X, y = np.vstack([np.zeros(4), ring]), [0] + [1] * 8
    r = np.linalg.norm(vector, {"l2": 2, "linf": np.inf, "l1": 1}[norm]) / 2
    assert prune(X, y, r, norm).n_conflicts == len(conflicts(X, y, r, norm))


def test_decimals_reads_the_rows_and_r_as_written():
    X, y = [[0.4], [0.7]], [0, 1]  # as doubles these are less than 0.3 apart
    assert len(adversarial_pruning(X, y, 0.15)) == 1
    assert len(adversarial_pruning(X, y, 0.15, decimals=1)) == 2
    assert len(adversarial_pruning(X, y, 0.1501, decimals=1)) == 1


def test_integers_and_fractions_are_not_rounded():
    X, y = np.array([[0], [2**61 + 1]]), [0, 1]
    assert len(adversarial_pruning(X, y, 2**60 + 1)) == 1
    assert len(adversarial_pruning(X, y, Fraction(2**61 + 1, 2))) == 2


def test_r_of_zero_keeps_even_equal_rows_with_different_labels():
    assert adversarial_pruning([[1], [1]], [0, 1], 0).tolist() == [0, 1]


def test_the_graph_is_the_same_in_small_batches(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((80, 2)), rng.integers(2, size=80)
    whole = prune(X, y, 0.1)
    monkeypatch.setattr(conflicts_module, "CONFLICTS_IN_A_BATCH", 7)
    batched = prune(X, y, 0.1)
    assert batched.n_conflicts == len(conflicts(X, y, 0.1, "linf"))
    assert batched.kept.tolist() == whole.kept.tolist()


def test_a_lost_class_is_named():
    with pytest.warns(LostClassWarning, match="r = 1 removed every row of class 'rare'"):
        pruning = prune([[0], [1], [2]], ["common", "rare", "common"], 1)
    assert pruning.lost_classes == ("rare",)


@pytest.mark.filterwarnings("error")
def test_no_warning_while_every_class_stays():
    assert prune([[0], [1], [2], [9]], [0, 1, 0, 1], 1).lost_classes == ()


def test_the_limit_counts_the_conflicts_of_all_classes():
    X, y = np.zeros((6, 1)), [0, 0, 1, 1, 2, 2]
    assert prune(X, y, 1, max_conflicts=12).n_conflicts == 12
    with pytest.raises(TooManyConflictsError, match=r"More than 11 pairs .* smaller r"):
        prune(X, y, 1, max_conflicts=11)


def test_a_dense_graph_is_refused_after_a_few_rows_and_none_stored(monkeypatch):
    asked = []
    count_within = Searcher.count_within

    def counting(index, Q, *args, **options):
        asked.append(len(Q))
        return count_within(index, Q, *args, **options)

    monkeypatch.setattr(Searcher, "count_within", counting)
    monkeypatch.delattr(Searcher, "within")
    X = np.random.default_rng(0).random((100_000, 2))
    with pytest.raises(TooManyConflictsError, match="More than 10,000,000 pairs"):
        prune(X, np.arange(len(X)) % 2, 1)
    assert 0 < sum(asked) < 1000


def test_dense_clusters_of_one_class_do_not_count_against_the_limit():
    y = np.arange(20_000) % 2
    X = np.random.default_rng(0).normal(y[:, None], 0.001, (len(y), 2))
    y[0] = 1
    assert prune(X, y, 0.1, max_conflicts=10_000).removed.tolist() == [0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"r": -1}, "r is -1, but must be a finite number at least 0"),
        ({"r": np.nan}, "r is nan"),
        ({"r": np.inf}, "r is inf"),
        ({"r": "0.1"}, "r is '0.1'"),
        ({"norm": "l3"}, "l3"),
        ({"y": [0, 1]}, "X has 3 rows, but y has 2 labels"),
        ({"y": [0, None, 1]}, "row 1"),
        ({"y": [0, 1, np.nan]}, "row 2"),
        ({"y": [0.5, 1.2, 3.3]}, "continuous"),
        ({"X": [[0], [1], [np.nan]]}, "row 2"),
        ({"X": np.zeros((0, 1)), "y": []}, "empty"),
        ({"favor": 7}, "favor is 7, but must be one of the classes: 0, 1"),
        ({"max_conflicts": -1}, "max_conflicts"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        prune(**{"X": [[0], [1], [2]], "y": [0, 1, 0], "r": 1} | change)
