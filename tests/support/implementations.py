"""Right implementations that differ as much as the specification allows, and wrong ones.

They work in Python's own numbers, which are exact on the small tier.
"""

import os
import signal
import time
from collections import Counter
from fractions import Fraction
from random import Random

import numpy as np


def dot(p, q):
    return sum(Fraction(a) * Fraction(b) for a, b in zip(p, q, strict=True))


def signed_squared_cosine(p, q):
    product = dot(p, q)
    return product and product * abs(product) / (dot(p, p) * dot(q, q))


def exact(x):
    return int(x) if x % 1 == 0 else Fraction(x)  # whole numbers are much quicker


def measure(p, q, metric):
    if metric == "cosine":
        return 1 - signed_squared_cosine(p, q)
    if metric == "inner_product":
        return -dot(p, q)
    if metric == "jaccard":
        differs = [not (a and b) for a, b in zip(p, q, strict=True) if a or b]
        return Fraction(sum(differs), len(differs) or 1)
    gaps = [abs(exact(a) - exact(b)) for a, b in zip(p, q, strict=True)]
    return {"euclidean": sum(g * g for g in gaps), "manhattan": sum(gaps), "chebyshev": max(gaps)}[
        metric
    ]


def by_distance(X, q, metric):
    return sorted(range(len(X)), key=lambda row: measure(X[row], q, metric))


def brute_force(X, q, K, metric):
    return by_distance(X, q, metric)[:K]


def plurality(votes):
    (winner, most), *others = Counter(votes).most_common()
    return None if others and others[0][1] == most else winner


def classifier(search=brute_force, vote=plurality):
    def knn(X, y, Q, K, metric):
        rows = [search(X.tolist(), q, K, metric) for q in Q.tolist()]
        return {"neighbors": rows, "labels": [vote(y[near].tolist()) for near in rows]}

    return knn


def only(key, knn):
    return lambda *question: {key: knn(*question)[key]}


right = classifier()


def any_tied_rows(X, q, K, metric):
    """Break ties at random, and return the rows in a random order."""
    random = Random(repr((X, q, K)))
    order = random.sample(range(len(X)), len(X))
    return random.sample(sorted(order, key=lambda row: measure(X[row], q, metric))[:K], K)


def two_searches(X, y, Q, K, metric):
    """The labels come from another choice among tied rows than the neighbours do."""
    return right(X, y, Q, K, metric) | only("labels", classifier(any_tied_rows))(X, y, Q, K, metric)


def kd_tree(crosses, leaf_size=1):
    """A tree search that enters the far side of a split if `crosses(gap, worst, metric)`."""

    def search(X, q, K, metric):
        best = []

        def visit(rows, axis):
            if len(rows) <= leaf_size:
                best[:] = sorted(best + [(measure(X[r], q, metric), r) for r in rows])[:K]
                return
            rows = sorted(rows, key=lambda row: X[row][axis])
            half = len(rows) // 2
            gap = Fraction(q[axis]) - Fraction(X[rows[half]][axis])
            near, far = (rows[:half], rows[half:]) if gap < 0 else (rows[half:], rows[:half])
            visit(near, (axis + 1) % len(q))
            if len(best) < K or crosses(gap, best[-1][0], metric):
                visit(far, (axis + 1) % len(q))

        visit(range(len(X)), 0)
        return [row for _, row in best]

    return search


def plane_is_nearer(gap, worst, metric):
    return (gap * gap if metric == "euclidean" else abs(gap)) < worst


def prunes_the_wrong_side(gap, worst, metric):
    return not plane_is_nearer(gap, worst, metric)


def squares_the_gap_for_every_metric(gap, worst, metric):
    return gap * gap < worst


def never_backtracks(gap, worst, metric):
    return False


def one_too_many(X, q, K, metric):
    return by_distance(X, q, metric)[: K + 1]


def skips_an_exact_match(X, q, K, metric):
    ranked = by_distance(X, q, metric)
    return ranked[1 : K + 1] if X[ranked[0]] == q and len(X) > K else ranked[:K]


def drops_duplicates(X, q, K, metric):
    return sorted(by_distance(X, q, metric), key=lambda row: X.index(X[row]) != row)[:K]


def looks_rows_up_by_distance(X, q, K, metric):
    distances = [measure(point, q, metric) for point in X]
    return [distances.index(d) for d in sorted(distances)[:K]]


def ignores_the_metric(X, q, K, metric):
    return brute_force(X, q, K, "euclidean")


def rounds_to_float32(X, q, K, metric):
    def single(values):
        return np.nan_to_num(np.array(values, np.float32)).tolist()

    return brute_force(single(X), single(q), K, metric)


def expands_the_square(X, q, K, metric):
    if metric != "euclidean":
        return brute_force(X, q, K, metric)
    X, q = np.array(X), np.array(q)
    return np.argsort((X * X).sum(axis=1) - 2 * X @ q + q @ q)[:K].tolist()


def majority(votes):
    winner, most = Counter(votes).most_common(1)[0]
    return winner if 2 * most > len(votes) else None


def first_of_the_tied(votes):
    return Counter(votes).most_common(1)[0][0]


def nearest_decides(votes):
    return votes[0]


def label_0_is_no_winner(votes):
    return plurality(votes) or None


def one_vote_short(votes):
    return plurality(votes[:-1] or votes)


# Each wrong implementation, with all the required checks that it should fail.
WRONG = {
    "prunes the wrong side": (classifier(kd_tree(prunes_the_wrong_side)), {"neighbors"}),
    "squares the gap": (classifier(kd_tree(squares_the_gap_for_every_metric)), {"neighbors"}),
    "never backtracks from a large leaf": (
        classifier(kd_tree(never_backtracks, 40)),
        {"neighbors"},
    ),
    "K + 1 neighbours": (classifier(one_too_many), {"neighbors"}),
    "skips an exact match": (classifier(skips_an_exact_match), {"neighbors"}),
    "drops duplicates": (classifier(drops_duplicates), {"neighbors"}),
    "repeats a tied row": (classifier(looks_rows_up_by_distance), {"neighbors"}),
    "ignores the metric": (classifier(ignores_the_metric), {"neighbors"}),
    "rounds to float32": (classifier(rounds_to_float32), {"neighbors"}),
    "expands the square": (classifier(expands_the_square), {"neighbors"}),
    "majority for plurality": (classifier(vote=majority), {"vote"}),
    "label 0 read as no winner": (classifier(vote=label_0_is_no_winner), {"vote"}),
    "settles a tied vote": (classifier(vote=first_of_the_tied), {"tied-vote"}),
    "the nearest decides": (classifier(vote=nearest_decides), {"vote", "tied-vote"}),
    "K - 1 votes": (classifier(vote=one_vote_short), {"vote", "tied-vote"}),
}


def most_similar(similarity):
    """A classifier that takes the rows of greatest `similarity(row, query)`."""
    return classifier(
        lambda X, q, K, metric: sorted(range(len(X)), key=lambda i: -similarity(X[i], q))[:K]
    )


def normalises_in_floats(p, q):
    """Only the unit vectors are rounded: nothing overflows, and their product is exact."""

    def unit(point):
        point = np.array(point) / (np.abs(point).max() or 1)
        return point / (np.linalg.norm(point) or 1)

    return dot(unit(p), unit(q))


def pads_the_norm(p, q):
    return dot(p, q) * abs(dot(p, q)) / (dot(p, p) + Fraction(1, 10**24))


def shifts_into_the_naturals(X, q, K, metric):
    low = min(0, *q, *map(min, X))
    return brute_force((np.array(X) - low).tolist(), (np.array(q) - low).tolist(), K, metric)


# Each wrong implementation of cosine, with the easiest tier on which its neighbours are wrong.
WRONG_COSINE = {
    "normalises in floats": (most_similar(normalises_in_floats), "hard"),
    "pads the norm": (most_similar(pads_the_norm), "hard"),
    "loses the sign": (most_similar(lambda p, q: abs(signed_squared_cosine(p, q))), "small"),
    "clips at 0": (most_similar(lambda p, q: max(signed_squared_cosine(p, q), 0)), "small"),
    "does not normalise": (most_similar(dot), "small"),
    "puts a zero row first": (
        most_similar(lambda p, q: signed_squared_cosine(p, q) if any(p) else 1),
        "small",
    ),
    "puts a zero row last": (
        most_similar(lambda p, q: signed_squared_cosine(p, q) if any(p) else -1),
        "small",
    ),
    "shifts the data": (classifier(shifts_into_the_naturals), "small"),
}


def depends_on_the_batch(X, y, Q, K, metric):
    return (right if len(Q) < 30 else classifier(any_tied_rows))(X, y, Q, K, metric)


def dies_on_many_rows(X, y, Q, K, metric):
    if len(X) > 20:
        os.kill(os.getpid(), signal.SIGKILL)
    return classifier(vote=first_of_the_tied)(X, y, Q, K, metric)


def hangs(X, y, Q, K, metric):
    time.sleep(3600)


def chatters(X, y, Q, K, metric):
    os.write(1, b"fitting...\n")
    return right(X, y, Q, K, metric)


def returns_a_pair(X, y, Q, K, metric):
    return [], []
