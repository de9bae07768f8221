"""Merge.v. The merged answers are judged by the definitions, applied to the whole table."""

from collections import Counter
from itertools import accumulate

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from specs.strategies import problems
from verified_knn.reference.determined import is_determined
from verified_knn.reference.merge import (
    entries_of,
    first_entries,
    merge_summaries,
    summarize,
    summary_is_determined,
)
from verified_knn.reference.ranking import nearest_rows

randoms = st.randoms(use_true_random=True)


def dealt(p, random):
    """The entries of the whole, and the same in any order in up to four parts, some empty."""
    whole = entries_of(p.D, p.query, list(enumerate(p.rows)))
    parts = [[] for _ in range(random.randint(1, 4))]
    for entry in random.sample(whole, len(whole)):
        random.choice(parts).append(entry)
    return whole, parts


def ranked(p):
    return sorted((p.exact(p.query, point), i, label) for i, (point, label) in enumerate(p.rows))


@given(problems(), st.integers(0, 1), randoms)
def test_merge_first_entries(p, extra, random):
    """The first K of each part's first K are the first K of the whole."""
    K, (whole, parts) = p.K + extra, dealt(p, random)
    offered = [entry for part in parts for entry in first_entries(K, part)]
    assert first_entries(K, offered) == first_entries(K, whole) == tuple(ranked(p)[:K])


@given(problems(), randoms)
def test_first_entries_nearest_rows(p, random):
    """With ids that rise and have gaps, the first entries are those of `nearest_rows`."""
    rows = dict(zip(accumulate(random.randint(1, 3) for _ in p.rows), p.rows, strict=True))
    first = first_entries(p.K, entries_of(p.D, p.query, list(rows.items())))
    near = [(i, rows[i]) for _, i, _ in first]
    assert first == entries_of(p.D, p.query, near)
    assert tuple(row for _, row in near) == nearest_rows(p.D, p.K, p.rows, p.query)


@given(problems(), st.integers(0, 1), randoms)
def test_merge_summaries_correct(p, extra, random):
    """Merged at once or in stages, the summaries count every label at the K-th distance."""
    K, (whole, parts) = p.K + extra, dealt(p, random)
    first = tuple(ranked(p)[:K])
    at_boundary = Counter(label for distance, _, label in ranked(p) if distance == first[-1][0])
    summaries = [summarize(K, part) for part in parts]
    stages = [merge_summaries(K, summaries[:2]), merge_summaries(K, summaries[2:])]
    for near, tied in (
        summarize(K, whole),
        merge_summaries(K, summaries),
        merge_summaries(K, stages),
    ):
        assert (near, Counter(tied)) == (first, at_boundary)


@given(problems(max_rows=8), st.integers(0, 1), randoms)
def test_merge_is_determined(p, extra, random):
    """The summaries tell whether every valid nearest set of the whole gives an outcome."""
    K, (_, parts) = p.K + extra, dealt(p, random)
    merged = merge_summaries(K, [summarize(K, part) for part in parts])
    outcomes = evolve(p, K=K).outcomes()
    for outcome in (None, 0, 1, 2, 3, 4):
        expected = outcomes == {outcome}
        assert summary_is_determined(K, merged, outcome) == expected
        assert is_determined(p.D, K, p.rows, p.query, outcome) == expected
