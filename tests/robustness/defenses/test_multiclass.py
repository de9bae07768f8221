"""Pruning three or more classes: exact where the problem is small, and honest where it is not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import milp

from tests.support.judges import conflicts, largest_subsets, problems
from verified_knn.robustness.defenses import independent_set, prune

pytestmark = pytest.mark.filterwarnings(
    "ignore::verified_knn.robustness.defenses.LostClassWarning",
    "ignore:The number of unique classes",
)


def graph_of(n_rows, pairs):
    table = np.zeros((n_rows, n_rows), dtype=bool)
    for i, j in pairs:
        table[i, j] = table[j, i] = True
    return sparse.csr_array(table)


@st.composite
def graphs(draw):
    """Any graph, with a class for each row. These hold odd cycles, which small grids rarely do."""
    n = draw(st.integers(3, 13))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    ranks, density = rng.integers(draw(st.integers(3, 9)), size=n), draw(st.floats(0.2, 0.7))
    unlike = [(i, j) for j in range(n) for i in range(j) if ranks[i] != ranks[j]]
    return ranks, {pair for pair in unlike if rng.random() < density}


@given(st.integers(3, 6).flatmap(problems))
def test_small_problems_are_solved_exactly(problem):
    X, y, r, norm = problem
    pruning = prune(X, y, r, norm)
    assert set(pruning.kept) in largest_subsets(range(len(y)), conflicts(X, y, r, norm))
    assert pruning.gap == 0


@given(graphs())
def test_small_graphs_are_solved_exactly(graph):
    ranks, pairs = graph
    kept, matching, bound = independent_set.multiclass_subset(graph_of(len(ranks), pairs), ranks)
    assert set(kept) in largest_subsets(range(len(ranks)), pairs)
    assert bound == len(kept)
    assert {tuple(sorted(pair)) for pair in matching} <= pairs
    assert len(np.unique(matching)) == matching.size


@given(graphs())
def test_without_the_solver_the_answer_and_the_bound_enclose_the_best(graph):
    ranks, pairs = graph
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(independent_set, "MAX_EXACT_ROWS", 0)
        kept, matching, bound = independent_set.multiclass_subset(
            graph_of(len(ranks), pairs), ranks
        )
    best = len(largest_subsets(range(len(ranks)), pairs)[0])
    assert len(kept) <= best <= bound <= len(ranks) - len(matching)
    # It is conflict-free, and no row can be added.
    assert largest_subsets(range(len(ranks)), pairs, required=kept) == [set(kept)]
    assert not any(i in kept and j in kept for i, j in pairs)


@given(graphs())
def test_the_solver_finds_the_best_from_nothing(graph):
    ranks, pairs = graph
    pairs |= {(0, 1)}
    kept, bound = independent_set.solve_exactly(
        graph_of(len(ranks), pairs), np.zeros(len(ranks), bool)
    )
    assert set(np.flatnonzero(kept)) in largest_subsets(range(len(ranks)), pairs)
    assert bound == kept.sum()


def test_a_solver_that_is_stopped_early_still_gives_a_true_bound(monkeypatch):
    rng = np.random.default_rng(0)
    pairs = {(i, j) for j in range(45) for i in range(j) if rng.random() < 0.3}
    graph, nothing = graph_of(45, pairs), np.zeros(45, bool)
    best, proved = independent_set.solve_exactly(graph, nothing)
    monkeypatch.setattr(independent_set, "MAX_SOLVER_NODES", 0)
    kept, bound = independent_set.solve_exactly(graph, nothing)
    assert kept.sum() <= best.sum() == proved < bound


@pytest.mark.parametrize("presolve", [True, False])
def test_a_false_bound_from_one_run_of_the_solver_is_not_believed(monkeypatch, presolve):
    def mistaken(cost, options, **program):
        if options.get("presolve", True) == presolve:
            program["bounds"] = (0, [0, 1, 0])  # it overlooks the best subset
        return milp(cost, options=options, **program)

    monkeypatch.setattr(independent_set, "milp", mistaken)
    kept, bound = independent_set.solve_exactly(graph_of(3, [(0, 1), (1, 2)]), np.zeros(3, bool))
    assert kept.sum() == 2 <= bound


def test_the_solver_takes_the_smallest_components_within_its_allowance(monkeypatch):
    """Two hubs, each joined to a 5-cycle: 2 rows of each can stay, but the cheap bounds say 3."""
    wheel = [(i, (i + 1) % 5) for i in range(5)] + [(5, i) for i in range(5)]
    graph = graph_of(12, wheel + [(i + 6, j + 6) for i, j in wheel])
    for allowance, bound in ((0, 6), (10, 5), (20, 4)):
        monkeypatch.setattr(independent_set, "MAX_EXACT_CONFLICTS", allowance)
        assert independent_set.multiclass_subset(graph, np.arange(12))[2] == bound


def test_local_improvement_swaps_one_row_for_two_of_different_classes():
    path = graph_of(3, [(0, 1), (1, 2)])
    improved = independent_set.local_search(
        path, np.array([1, 0, 2]), np.array([False, True, False])
    )
    assert improved.tolist() == [True, False, True]


def test_the_gap_of_a_large_component_covers_what_the_solver_finds(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 2)), rng.integers(4, size=150)
    exact = prune(X, y, 0.07)
    monkeypatch.setattr(independent_set, "MAX_EXACT_ROWS", 0)
    rough = prune(X, y, 0.07)
    assert exact.gap == 0 < rough.gap
    assert 0.95 * len(exact.kept) <= len(rough.kept) <= len(exact.kept) <= rough.upper_bound


def test_the_favored_class_wins_an_even_choice():
    for favor in "abc":
        assert prune([[0], [0], [0]], list("abc"), 1, favor=favor).kept == "abc".index(favor)
