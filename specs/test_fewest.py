"""Fewest.v. Each property tries every set of rows, so it holds the result to both directions."""

from itertools import combinations, product

from hypothesis import example, given
from hypothesis import strategies as st

from specs.strategies import winner
from verified_knn.reference.fewest import fewest_relabelings, fewest_removals
from verified_knn.reference.ranking import sort_by

LABELS = range(3)
rows_of_distance_and_label = st.lists(
    st.tuples(st.integers(0, 3), st.sampled_from([0, 0, 0, 1, 2])), max_size=8
)


def ranking(rows):
    return sort_by(lambda i: rows[i][0], range(len(rows)))


@given(rows_of_distance_and_label, st.integers(1, 5), st.sampled_from([0, 0, 0, 1]))
@example([(0, 0)] * 5 + [(1, 1)] * 2, 3, 0)  # rows in reserve move up
@example([(0, 0)] * 5 + [(1, 1)], 3, 0)  # too few rivals
@example([(0, 0)] * 3 + [(1, 1), (1, 2)], 3, 0)  # only a tie of three will do
def test_fewest_removals_correct(rows, K, c):
    """Removing the named rows makes `c` lose or tie, and no smaller removal does."""

    def defeats(gone):
        kept = sort_by(lambda row: row[0], (row for i, row in enumerate(rows) if i not in gone))
        return len(kept) >= K and winner([label for _, label in kept[:K]]) != c

    gone = fewest_removals(lambda i: rows[i][1], K, ranking(rows), c)
    assert gone is None or defeats(gone)
    for size in range(len(rows) + 1 if gone is None else len(gone)):
        assert not any(map(defeats, combinations(range(len(rows)), size)))


@given(rows_of_distance_and_label, st.integers(1, 7), st.sampled_from([0, 0, 0, 1]))
@example([(0, 0)] * 4 + [(0, 1)] * 2 + [(0, 2)], 7, 0)  # only the runner-up can draw level
def test_fewest_relabelings_correct(rows, K, c):
    """A runner-up's label on the named rows makes `c` lose or tie, and no smaller change does."""
    ranked = ranking(rows)

    def votes(new_labels):
        return [new_labels.get(i, rows[i][1]) for i in ranked[:K]]

    changed = fewest_relabelings(lambda i: rows[i][1], K, ranked, c)
    rivals = {d: votes({}).count(d) for d in LABELS if d != c}
    for d, count in rivals.items():
        if count == max(rivals.values()):
            assert winner(votes(dict.fromkeys(changed, d))) != c
    for size in range(len(changed)):
        for other, new in product(combinations(ranked, size), product(LABELS, repeat=size)):
            assert winner(votes(dict(zip(other, new, strict=True)))) == c
