"""Matchings in a conflict graph, and the rows that they settle.

A graph is a symmetric boolean CSR array: entry (i, j) says that rows i and j cannot both be kept.
"""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from verified_knn.engine.internal import Bools, Ints

Graph: TypeAlias = sparse.csr_array

UNMATCHED = -1


def largest_of_two_sides(graph: Graph, favored: Ints, others: Ints) -> tuple[Ints, Ints]:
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
