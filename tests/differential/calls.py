"""Random calls of the Coq functions, within their hypotheses and rich in ties and duplicates.

Hypothesis supplies the `random` of the live comparison, and a fixed seed that of the vectors.
"""

from tests.differential.mirrored import DISTANCES, as_json
from verified_knn.reference import build_kdtree, merge


class Problem:
    """A small labelled data set and a query."""

    def __init__(self, random, most_rows):
        self.random = random
        self.k = random.randint(1, 3)
        self.top = random.choice([1, 3, 6, 30, 2**70])
        self.metric = random.choice(list(DISTANCES))
        self.data = [self.point() for _ in range(random.randint(1, most_rows))]
        self.labels = self.votes(len(self.data))
        self.rows = [list(row) for row in zip(self.data, self.labels, strict=True)]
        self.K = random.randint(1, len(self.data))
        self.query = self.point()

    def natural(self):
        return self.random.randint(0, self.top)

    def point(self):
        return [self.natural() for _ in range(self.k)]

    def votes(self, n):
        return [self.random.randint(0, 2) for _ in range(n)]

    def by_distance(self):
        D = DISTANCES[self.metric]
        return sorted(self.rows, key=lambda row: D(self.query, row[0]))


def distances(random):
    s = Problem(random, 1)
    shorter = s.query[: random.randint(0, s.k)]
    for name in DISTANCES:
        yield f"{name}_dist", s.data[0], s.query
        yield f"{name}_dist", s.data[0], shorter
    v, w = ([[random.randint(-9, 9), random.randint(1, 9)] for _ in range(s.k)] for _ in "vw")
    w[0] = random.choice([w[0], [2 * part for part in v[0]]])  # an equal number, written otherwise
    for name in DISTANCES:
        yield f"exact_{name}", v, w


def boxes(random):
    s = Problem(random, 1)
    bb = [[random.choice([None, bound]) for bound in s.point()] for _ in ("lower", "upper")]
    yield "bb_split", bb, random.randrange(s.k), s.natural()
    yield "closest_edge_point", s.query, bb


def queues(random):
    pq = [[random.randint(0, 4), tag] for tag in range(random.randint(0, 8))]
    for name in ("delete_max", "peek_max", "pq_to_list"):
        yield name, pq
    yield "insert_bounded", random.randint(1, 8), [random.randint(0, 4), len(pq)], pq


def trees(random):
    s = Problem(random, 30)
    yield "quick_select", random.randint(0, len(s.data)), s.data, random.randrange(s.k)
    yield "build_kdtree", s.k, s.data
    tree = as_json(build_kdtree(s.k, s.data))
    yield "contents", tree
    for name in ("knn_search", "knn_search_near_first"):
        yield name, s.metric, random.randint(1, 4), s.k, tree, s.query
        yield name, s.metric, s.K + 1, s.k, tree, s.query


def classification(random):
    s = Problem(random, 30)
    yield "from_items", s.rows
    yield "from_items", sorted(s.rows)  # rotates at every few steps
    yield "lookup_labels", s.rows, s.data
    yield "plurality", s.labels[1:]
    yield "classify", s.metric, s.K, s.k, s.data, s.rows, s.query


def checkers(random):
    s = Problem(random, 10)
    problem = (s.metric, s.K, s.rows, s.query)
    near = s.by_distance()[: s.K]
    for claim in (near, near[1:], [*near[1:], random.choice(s.rows)]):
        yield "is_nearest_set", *problem, claim
    for K in (s.K, len(s.rows) + 1):
        yield "nearest_rows", s.metric, K, s.rows, s.query
        yield "kth_distance", s.metric, K, s.rows, s.query
    inside = s.votes(random.randint(0, 4))
    for outcome in (None, near[0][1]):
        yield "is_vote", outcome, s.labels
        yield "is_forced", inside, s.labels, s.K, outcome
        yield "is_determined", *problem, outcome


def robustness(random):
    s = Problem(random, 8)
    c = s.by_distance()[0][1]
    within = "within_sq_margin" if s.metric == "sq_euclidean" else "within_margin"
    for z in (s.query, [x + random.randint(0, 2) for x in s.query]):
        yield "margin_certifies", within, s.metric, random.randint(1, 3), s.rows, c, s.query, z
    yield "vote_lead", s.labels, c
    gap = s.natural() * s.k
    yield "is_separated", s.metric, gap, s.rows
    n = len(s.rows)
    pairs = [[random.randrange(n), random.randint(0, n)] for _ in range(random.randint(0, 2))]
    yield "is_matching", s.metric, gap, s.rows, pairs


def keys(random):
    n = random.randint(1, 8)
    rows = [[[random.randint(-3, 3), random.randint(1, 3)], random.randint(0, 2)] for _ in range(n)]
    K = random.randint(1, n + 1)
    yield "rank", [key for key, _ in rows], rows[0][0]
    yield "nearest_by_key", K, rows
    for outcome in (None, rows[0][1]):
        yield "is_determined_by_key", K, rows, outcome


def signed_vectors(random):
    s = Problem(random, 8)

    def signed(point):
        """Centred, and then times a positive fraction, so that unequal vectors tie."""
        numerator, denominator = random.randint(1, 3), random.randint(1, 3)
        return [[(x - (s.top + 1) // 2) * numerator, denominator] for x in point]

    query, rows = signed(s.query), [[signed(point), label] for point, label in s.rows]
    x, label = rows[0]
    yield "dot", query, x[: random.randint(0, s.k)]
    yield "cosine_key", query, x
    for r in (random.randint(-1, 3), [random.randint(0, 20), 10]):
        yield "cosine_within", query, x, r
    for K in (s.K, len(rows) + 1):
        yield "cosine_nearest_rows", K, rows, query
    for outcome in (None, label):
        yield "cosine_is_determined", s.K, rows, query, outcome
    for metric in ("inner_product", "jaccard"):
        yield f"{metric}_dist", query, x
        yield "nearest_by_distance", metric, s.K, rows, query
        for outcome in (None, label):
            yield "is_determined_by_distance", metric, s.K, rows, query, outcome


def merges(random):
    s = Problem(random, 12)
    rows = [[random.randint(0, 20), row] for row in s.rows]  # some ids are used twice
    yield "entries_of", s.metric, s.query, rows
    entries = as_json(merge.entries_of(DISTANCES[s.metric], s.query, rows))
    homes = [random.randrange(3) for _ in rows]
    parts = [[e for e, at in zip(entries, homes, strict=True) if at == home] for home in range(3)]
    for K in (s.K, len(rows) + 1):
        yield "first_entries", K, entries
        yield "summarize", K, parts[0]
        summaries = [merge.summarize(K, part) for part in parts]
        yield "merge_summaries", K, as_json(summaries)
        merged = as_json(merge.merge_summaries(K, summaries))
        for outcome in (None, s.by_distance()[0][1]):
            yield "summary_is_determined", K, merged, outcome


def fewest_rows(random):
    labels = [random.choice([0, 0, 0, 0, 1, 2]) for _ in range(random.randint(0, 15))]
    ranked = random.sample(range(len(labels)), len(labels))
    for name in ("fewest_removals", "fewest_relabelings"):
        yield name, labels, random.randint(1, 7), ranked, random.choice([0, 0, 0, 1])


TOPICS = (
    distances,
    boxes,
    queues,
    trees,
    classification,
    checkers,
    robustness,
    keys,
    signed_vectors,
    merges,
    fewest_rows,
)
