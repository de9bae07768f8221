"""A large conflict-free subset for three or more classes, and a bound on the largest.

The problem is NP-hard, so it is cut down first. A matching settles most rows exactly. What is
left falls into components: each gets a greedy answer, local improvement and an upper bound, and
a small one whose answer falls short of its bound is solved as an integer program.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

from verified_knn.engine.internal import Bools, Ints
from verified_knn.robustness.defenses.matching import (
    Graph,
    disjoint_pairs,
    konig,
    largest_of_two_sides,
)

# The solver and the local search stop on counts, never on a clock, so that a busy machine gives
# the same answer as an idle one.
MAX_EXACT_ROWS = 200  # in one component
MAX_EXACT_CONFLICTS = 50_000  # in all the components that go to the solver
MAX_SOLVER_NODES = 200
MAX_ROUNDS = 10


def large_subset(graph: Graph, ranks: Ints) -> tuple[Ints, Ints, int]:
    """Return the kept rows, a matching, and a size that no conflict-free subset exceeds.

    `ranks` holds each row's class; a lower one is favored.
    """
    # Nemhauser and Trotter (1975): match the graph with a copy of itself. Some largest subset
    # holds every row reached on the left and none reached on the right.
    mate, settled_in, settled_out = konig(graph)
    open_rows = np.flatnonzero(~settled_in & ~settled_out)
    chosen, bound = solve_open_rows(graph[open_rows][:, open_rows], ranks[open_rows])
    kept = settled_in.copy()
    kept[open_rows[chosen]] = True
    return np.flatnonzero(kept), disjoint_pairs(mate), int(settled_in.sum()) + bound


def solve_open_rows(graph: Graph, ranks: Ints) -> tuple[Bools, int]:
    """Choose among the rows that the matching left open, and bound the best choice."""
    if len(ranks) == 0:
        return np.zeros(0, dtype=bool), 0
    kept = improve(graph, ranks, greedy(graph, np.arange(len(ranks))))

    count, component = connected_components(graph, directed=False)
    sizes = np.bincount(component)
    # At most half of an open component can stay, and at most one row of each clique.
    cliques = np.bincount(component[clique_leaders(graph)], minlength=count)
    bounds = np.minimum(sizes // 2, cliques)

    unproved = np.bincount(component[kept], minlength=count) < bounds
    members = np.split(np.argsort(component, kind="stable"), np.cumsum(sizes)[:-1])
    conflicts = np.bincount(component, weights=np.diff(graph.indptr)) / 2
    small = np.flatnonzero(unproved & (sizes <= MAX_EXACT_ROWS))
    small = small[np.argsort(conflicts[small], kind="stable")]
    for part in small[np.cumsum(conflicts[small]) <= MAX_EXACT_CONFLICTS]:
        rows = members[part]
        kept[rows], solver_bound = solve_exactly(graph[rows][:, rows], kept[rows])
        bounds[part] = min(bounds[part], solver_bound)
    return kept, int(bounds.sum())


def neighbors(graph: Graph, row: int) -> Ints:
    linked: Ints = graph.indices[graph.indptr[row] : graph.indptr[row + 1]]
    return linked


def fewest_conflicts_first(graph: Graph, rows: Ints) -> Ints:
    return rows[np.argsort(np.diff(graph.indptr)[rows], kind="stable")]


def greedy(graph: Graph, candidates: Ints) -> Bools:
    """Take each candidate in turn unless it conflicts with one already taken."""
    taken = np.zeros(graph.shape[0], dtype=bool)
    blocked = np.zeros_like(taken)
    for row in fewest_conflicts_first(graph, candidates).tolist():
        if not blocked[row]:
            taken[row] = True
            blocked[neighbors(graph, row)] = True
    return taken


def improve(graph: Graph, ranks: Ints, kept: Bools) -> Bools:
    """Swap removed rows in, for as long as that keeps more.

    The kept rows are conflict-free, and so are the removed rows of any one class. The best
    mixture of two such sets is a two-class problem, which a matching solves exactly.
    """
    for _ in range(MAX_ROUNDS):
        before = kept.sum()
        # With many small classes, a good swap takes its rows from several.
        kept = best_mixture(graph, kept, greedy(graph, np.flatnonzero(~kept)))
        for rank in np.unique(ranks)[::-1]:  # the favored class has the last word
            kept = best_mixture(graph, kept, ranks == rank)
        if kept.sum() == before:
            break
    unblocked = np.flatnonzero(~(graph @ kept))
    return greedy(graph, unblocked)


def best_mixture(graph: Graph, kept: Bools, challengers: Bools) -> Bools:
    """The largest conflict-free subset of two conflict-free sets.

    Challengers win an even swap, which lets the search cross a plateau.
    """
    incoming = np.flatnonzero(challengers & ~kept)
    threatened = np.zeros_like(kept)
    threatened[graph[incoming].indices] = True
    threatened &= kept
    winners, _ = largest_of_two_sides(graph, incoming, np.flatnonzero(threatened))
    mixture = kept & ~threatened
    mixture[winners] = True
    return mixture


def clique_leaders(graph: Graph) -> Ints:
    """Split the rows greedily into groups that all conflict, and return one row of each."""
    free = np.ones(graph.shape[0], dtype=bool)
    degrees = np.diff(graph.indptr)
    leaders = []
    for leader in fewest_conflicts_first(graph, np.arange(len(free))).tolist():
        if not free[leader]:
            continue
        leaders.append(leader)
        free[leader] = False
        candidates = neighbors(graph, leader)
        candidates = candidates[free[candidates]]
        while len(candidates):
            joining = candidates[degrees[candidates].argmin()]
            free[joining] = False
            candidates = np.intersect1d(candidates, neighbors(graph, joining), assume_unique=True)
    return np.array(leaders, dtype=np.intp)


def solve_exactly(graph: Graph, kept: Bools) -> tuple[Bools, int]:
    """Return the best of `kept` and the integer program's answers, and the solver's bound.

    HiGHS has given false bounds. So this is the weaker of two, found with presolve and without.
    """
    n_rows, bounds = len(kept), []
    for presolve in (True, False):
        result = milp(
            -np.ones(n_rows),
            integrality=np.ones(n_rows),
            bounds=(0, 1),
            constraints=one_of_each_pair(graph),
            options={"node_limit": MAX_SOLVER_NODES, "mip_rel_gap": 0, "presolve": presolve},
        )
        solved = None if result.x is None else result.x > 0.5
        if solved is None or (solved & (graph @ solved)).any():
            return kept, n_rows
        kept = solved if solved.sum() > kept.sum() else kept
        # The margin is far above the solver's tolerance, so rounding cannot lower the bound.
        bounds.append(1e-3 - result.mip_dual_bound)
    is_credible = all(kept.sum() <= bound <= n_rows for bound in bounds)
    return kept, int(max(bounds)) if is_credible else n_rows


def one_of_each_pair(graph: Graph) -> Any:
    """The constraint that no two conflicting rows are both kept."""
    pairs = np.column_stack(sparse.triu(graph).nonzero())
    ends = sparse.csr_array(
        (np.ones(pairs.size), pairs.ravel(), np.arange(0, pairs.size + 1, 2)),
        shape=(len(pairs), graph.shape[0]),
    )
    return LinearConstraint(ends, ub=1)
