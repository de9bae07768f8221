"""A large independent set of a conflict graph, and a bound on the largest.

A graph is a symmetric boolean CSR array: entry (i, j) says that rows i and j cannot both be kept.
With two classes it is bipartite, and a maximum matching gives a largest set (König's theorem).

With more classes the problem is NP-hard. A matching still settles most rows exactly. What is left
falls into components: each gets a greedy answer, local search and an upper bound, and a small one
whose answer falls short of its bound is solved as an integer program.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow

from verified_knn._runtime.arrays import Bools, Ints

Graph: TypeAlias = sparse.csr_array

UNMATCHED = -1

# The solver and the local search stop on counts, never on a clock, so that a busy machine gives
# the same answer as an idle one.
MAX_EXACT_ROWS = 200  # in one component
MAX_EXACT_CONFLICTS = 50_000  # in all the components that go to the solver
MAX_SOLVER_NODES = 200
MAX_ROUNDS = 10


def independent_set(graph: Graph, ranks: Ints) -> tuple[Ints, Ints, int]:
    """Return conflict-free rows, a matching (m, 2), and a size that no such set exceeds.

    `ranks` holds each row's class. A lower one is favored where the choice is even.
    """
    if len(np.unique(ranks)) > 2:
        return multiclass_subset(graph, ranks)
    favored = ranks == ranks.min()
    kept, matching = bipartite_subset(graph, np.flatnonzero(favored), np.flatnonzero(~favored))
    return kept, matching, len(ranks) - len(matching)


def bipartite_subset(graph: Graph, favored: Ints, others: Ints) -> tuple[Ints, Ints]:
    """Find a largest conflict-free subset of two sides that are each conflict-free.

    Returns its rows, and the (m, 2) pairs of a maximum matching. Of all the largest subsets it
    is the one with the most favored rows, so it does not depend on which matching was found.
    """
    mate, spare_others, blocked_favored = konig(graph[others][:, favored])
    kept = np.sort(np.concatenate([others[spare_others], favored[~blocked_favored]]))
    matched = mate != UNMATCHED
    return kept, np.column_stack([others[matched], favored[mate[matched]]])


def konig(links: Graph) -> tuple[Ints, Bools, Bools]:
    """Match the left side (rows of `links`) to the right (columns), as in König's theorem.

    Returns each left vertex's mate, then the left and the right vertices that alternating paths
    reach from the unmatched left ones. Every largest independent set holds the first and avoids
    the second.
    """
    n_left, n_right = links.shape
    source, sink = n_left + n_right, n_left + n_right + 1
    heads = [links.indices + n_left, np.full(n_right, sink), np.arange(n_left)]
    degrees = [[0], np.diff(links.indptr), np.ones(n_right), [n_left, 0]]
    network = sparse.csr_array(
        (
            np.ones(links.nnz + n_left + n_right, dtype=np.int32),
            np.concatenate(heads, dtype=np.int32),
            np.cumsum(np.concatenate(degrees), dtype=np.int32),
        ),
        shape=(sink + 1, sink + 1),
    )
    # A unit flow is a matching. scipy 1.17's maximum_bipartite_matching is not used because it
    # stalls where two classes overlap: over 40 s on a million conflicts that take 2 s this way.
    flow = maximum_flow(network, source, sink, method="dinic").flow
    left, right = (flow > 0)[:n_left].nonzero()
    mate = np.full(n_left, UNMATCHED, dtype=np.intp)
    mate[left] = right - n_left

    # The paths that could carry more flow are the alternating ones.
    reached = np.zeros(sink + 1, dtype=bool)
    reached[breadth_first_order(network > flow, source, return_predecessors=False)] = True
    return mate, reached[:n_left], reached[n_left:source]


def disjoint_pairs(mate: Ints) -> Ints:
    """Turn a matching of a graph with its own copy into a matching of the graph.

    Following `mate` traces disjoint paths and cycles; every other link of each is taken.
    """
    has_predecessor = np.zeros(len(mate), dtype=bool)
    has_predecessor[mate[mate != UNMATCHED]] = True
    following = mate.tolist()
    used = [False] * len(mate)
    pairs = []
    # Paths come first, each from its head, so that none is cut in the middle.
    for row in np.argsort(has_predecessor, kind="stable").tolist():
        while row != UNMATCHED and not used[row]:
            used[row] = True
            partner = following[row]
            if partner == UNMATCHED or used[partner]:
                break
            used[partner] = True
            pairs.append((row, partner))
            row = following[partner]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def multiclass_subset(graph: Graph, ranks: Ints) -> tuple[Ints, Ints, int]:
    """Return the kept rows, a matching and an upper bound, for any number of classes."""
    # Nemhauser and Trotter (1975): match the graph with a copy of itself. Some largest subset
    # holds every row reached on the left and none reached on the right.
    mate, settled_in, settled_out = konig(graph)
    unsettled = np.flatnonzero(~settled_in & ~settled_out)
    chosen, bound = solve_unsettled(graph[unsettled][:, unsettled], ranks[unsettled])
    kept = settled_in.copy()
    kept[unsettled[chosen]] = True
    return np.flatnonzero(kept), disjoint_pairs(mate), int(settled_in.sum()) + bound


def solve_unsettled(graph: Graph, ranks: Ints) -> tuple[Bools, int]:
    """Return a mask of rows to keep and an upper bound, for what a matching left unsettled."""
    if len(ranks) == 0:
        return np.zeros(0, dtype=bool), 0
    kept = local_search(graph, ranks, greedy(graph, np.arange(len(ranks))))

    count, component = connected_components(graph, directed=False)
    sizes = np.bincount(component)
    # At most half of an unsettled component can stay, and at most one row of each clique.
    cliques = np.bincount(component[clique_cover(graph)], minlength=count)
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
    """Return a mask of conflict-free candidates, taking those with the fewest conflicts first."""
    taken = np.zeros(graph.shape[0], dtype=bool)
    blocked = np.zeros_like(taken)
    for row in fewest_conflicts_first(graph, candidates).tolist():
        if not blocked[row]:
            taken[row] = True
            blocked[neighbors(graph, row)] = True
    return taken


def local_search(graph: Graph, ranks: Ints, kept: Bools) -> Bools:
    """Return a conflict-free mask at least as large as `kept`, by swapping removed rows in.

    The kept rows are conflict-free, and so are the removed rows of any one class. The largest
    conflict-free subset of two such sets is a bipartite problem, which a matching solves exactly.
    """
    for _ in range(MAX_ROUNDS):
        before = kept.sum()
        # With many small classes, a good swap takes its rows from several.
        kept = largest_in_union(graph, kept, greedy(graph, np.flatnonzero(~kept)))
        for rank in np.unique(ranks)[::-1]:  # the favored class goes last, to win even swaps
            kept = largest_in_union(graph, kept, ranks == rank)
        if kept.sum() == before:
            break
    unblocked = np.flatnonzero(~(graph @ kept))
    return greedy(graph, unblocked)


def largest_in_union(graph: Graph, kept: Bools, candidates: Bools) -> Bools:
    """Return the largest conflict-free subset of the union of two conflict-free masks.

    The candidates win an even swap, which lets the search cross a plateau.
    """
    incoming = np.flatnonzero(candidates & ~kept)
    contested = np.zeros_like(kept)
    contested[graph[incoming].indices] = True
    contested &= kept
    winners, _ = bipartite_subset(graph, incoming, np.flatnonzero(contested))
    union = kept & ~contested
    union[winners] = True
    return union


def clique_cover(graph: Graph) -> Ints:
    """Cover the rows greedily with disjoint cliques, and return one row of each clique."""
    free = np.ones(graph.shape[0], dtype=bool)
    degrees = np.diff(graph.indptr)
    representatives = []
    for first in fewest_conflicts_first(graph, np.arange(len(free))).tolist():
        if not free[first]:
            continue
        representatives.append(first)
        free[first] = False
        candidates = neighbors(graph, first)
        candidates = candidates[free[candidates]]
        while len(candidates):
            joining = candidates[degrees[candidates].argmin()]
            free[joining] = False
            candidates = np.intersect1d(candidates, neighbors(graph, joining), assume_unique=True)
    return np.array(representatives, dtype=np.intp)


def solve_exactly(graph: Graph, kept: Bools) -> tuple[Bools, int]:
    """Solve the integer program. Return its mask, or `kept` if no smaller, and an upper bound.

    HiGHS has given false bounds, so the bound is the weaker of two, with presolve and without.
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
    """Return the linear constraint that no two conflicting rows are both kept."""
    pairs = np.column_stack(sparse.triu(graph).nonzero())
    ends = sparse.csr_array(
        (np.ones(pairs.size), pairs.ravel(), np.arange(0, pairs.size + 1, 2)),
        shape=(len(pairs), graph.shape[0]),
    )
    return LinearConstraint(ends, ub=1)
