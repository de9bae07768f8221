"""Claims for the checkers of coq_reference/checker/, and Claims.v's definitions to judge them by.

The definitions are followed by brute force, and share no code with the generated checkers.
"""

from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations, product

from specs.strategies import winner
from verified_knn import spec
from verified_knn.spec.proved.values import (
    PredictionRecord,
    PruningRecord,
    QuestionRecord,
    TrainingRecord,
    constant,
    option,
    ratio,
)

METRICS = ("euclidean", "manhattan", "chebyshev", "hamming", "cosine", "inner_product", "jaccard")
RATIONAL_METRICS = ("manhattan", "chebyshev", "hamming", "jaccard")
NORMS = {"L2": "euclidean", "L1": "manhattan", "Linf": "chebyshev"}
LARGEST_DOUBLE = 2**1024 - 2**971
WIDTHS = (1, 2, 3, 10)  # the pruning checker tries the first eight columns alone
UNITS = (1, 1, 2**70, 2**1023)
SCALES = (1, 10, 2**1080)

# What the values mean


def value_of(optional):
    return optional[1] if optional[0] == "Some" else None


def expand(width, pairs):
    return [next((value for column, value in pairs if column == j), 0) for j in range(width)]


def numerators(data):
    kind, rows = data.cells
    return rows if kind == "Dense" else [expand(data.width, row) for row in rows]


def over(denominator, values):
    return [Fraction(n, denominator) for n in values]


def points_of(data):
    return [over(data.scale, row) for row in numerators(data)]


def fits(width, pairs):
    columns = [column for column, _ in pairs]
    return len(set(columns)) == len(columns) and all(column < width for column in columns)


def metric_of(asked):
    return next(metric for metric in METRICS if constant(metric) == asked.measured_by)


def as_score(metric, r):
    if metric == "cosine":
        return 1 - (1 - r) * abs(1 - r)
    return r * abs(r) if metric == "euclidean" else r


def nth_double(n):
    """The doubles in order, counted from 0, with no upper limit on the exponent."""
    if n < 0:
        return -nth_double(-n)
    exponent, digits = divmod(n, 2**52)
    return Fraction((digits + 2**52) << (exponent - 1) if exponent else digits, 2**1074)


@cache
def rounded_up(metric, score):
    low, high = -(2**64), 2**64
    while low < high:
        middle = (low + high) // 2
        is_enough = score <= as_score(metric, nth_double(middle))
        low, high = (low, middle) if is_enough else (middle + 1, high)
    return nth_double(low)


def distance_holds(metric, score, stated):
    if stated == ("Overflow",):
        return as_score(metric, LARGEST_DOUBLE) < score
    kind, d = stated[0], Fraction(*stated[1])
    if kind != "Exact" and d == -LARGEST_DOUBLE and score <= as_score(metric, d):
        return True
    if kind == "Near":
        return as_score(metric, d - abs(d) / 2**50) <= score <= as_score(metric, d + abs(d) / 2**50)
    return d == (score if kind == "Exact" else rounded_up(metric, score))


def scores_of(data, asked):
    """The query, and the score of each row that may vote, by (score, row)."""
    query = over(data.scale * asked.finer, expand(data.width, asked.query))
    scores = [spec.distance(metric_of(asked), query, x) for x in points_of(data)]
    ranked = sorted(range(len(scores)), key=scores.__getitem__)
    return query, {i: Fraction(scores[i]) for i in ranked if i != value_of(asked.left_out)}


def true_vote(kind, data, scores, rows):
    """The outcome among `rows`, and whether every valid nearest set gives it."""

    def outcome(near):
        if kind == "Uniform":
            return winner([data.labels[i] for i in near])
        touching, totals = [i for i in near if scores[i] == 0], Counter()
        for i in touching or near:
            totals[data.labels[i]] += 1 if touching else 1 / scores[i]
        heaviest = [c for c in totals if totals[c] == max(totals.values())]
        return heaviest[0] if len(heaviest) == 1 else None

    outcomes = {
        outcome(near)
        for near in combinations(scores, len(rows))
        if all(scores[i] <= scores[j] for i in near for j in scores if j not in near)
    }
    return option(outcome(rows)), len(outcomes) == 1


def vote_holds(data, claim, scores):
    kind, rows = claim.voted[0], claim.neighbors
    if kind == "Unstated":
        return True
    if claim.voted[1:3] != true_vote(kind, data, scores, rows):
        return False
    if kind == "Weighted":
        return metric_of(claim.asked) in RATIONAL_METRICS
    stated = Counter(dict(reversed(claim.voted[3])))  # of a label's counts the first is read
    return stated == Counter(data.labels[i] for i in rows)


def PredictionHolds(data, claim):
    metric, left_out = metric_of(claim.asked), value_of(claim.asked.left_out)
    (query, scores), rows = scores_of(data, claim.asked), claim.neighbors
    return (
        (left_out is None or points_of(data)[left_out : left_out + 1] == [query])
        and len(rows) > 0
        and rows == list(scores)[: len(rows)]
        and all(len(stated) == len(rows) for stated in claim.distances)
        and all(
            distance_holds(metric, scores[i], d)
            for stated in claim.distances
            for i, d in zip(rows, stated, strict=True)
        )
        and vote_holds(data, claim, scores)
    )


def conflicts_of(data, norm, r):
    metric, x, y = NORMS[norm], points_of(data), data.labels
    return [
        (i, j)
        for i, j in combinations(range(len(x)), 2)
        if y[i] != y[j] and spec.distance(metric, x[i], x[j]) < as_score(metric, 2 * r)
    ]


def separated_subsets(data, conflicts):
    """From the smallest to the largest."""
    n = len(data.labels)
    subsets = (rows for size in range(n + 1) for rows in combinations(range(n), size))
    return [rows for rows in subsets if not any(i in rows and j in rows for i, j in conflicts)]


def PruningHolds(data, claim):
    conflicts = conflicts_of(data, claim.separated_in[0], Fraction(*claim.separation))
    subsets, kept = separated_subsets(data, conflicts), tuple(sorted(claim.kept))
    return kept in subsets and len(subsets[-1]) <= len(kept) + claim.optimality_gap


def is_allowed(claim, z):
    return len(z) == len(claim.bounds) and all(
        (low == ("None",) or low[1] <= a) and (high == ("None",) or a <= high[1])
        for a, (low, high) in zip(z, claim.bounds, strict=True)
    )


def grid(data, claim):
    """Points at quarter steps, among the rows and a little beyond them."""
    steps = [claim.refinement * quarters // 4 for quarters in range(-10, 11)]
    return product(steps, repeat=data.width)


# Random data and claims


def as_sparse(random, values):
    """In any order, and with some of the zeros listed."""
    pairs = [(j, value) for j, value in enumerate(values) if value or random.random() < 0.3]
    return random.sample(pairs, len(pairs))


def some_training(random, widths=WIDTHS, units=UNITS, scales=SCALES):
    """A few rows, rich in ties and duplicates. Their distances range from subnormal to overflow."""
    n, width = random.randint(2, 7), random.choice(widths)
    unit, top = random.choice(units), random.randint(1, 2)
    varying = random.sample(range(width), min(width, 3))
    rows = [
        [unit * random.randint(-top, top) if j in varying else 0 for j in range(width)]
        for _ in range(n)
    ]
    cells = random.choice([("Dense", rows), ("Sparse", [as_sparse(random, x) for x in rows])])
    return TrainingRecord(width, random.choice(scales), cells, random.choices(range(3), k=n))


def some_layout(random, data, depth=3):
    if depth == 0 or random.random() < 0.2:
        return ("Uncut",)
    axis = random.randrange(data.width)
    threshold = random.choice(numerators(data))[axis]
    return ("Cut", axis, threshold, *(some_layout(random, data, depth - 1) for _ in range(2)))


def true_distance(random, metric, score):
    d = ratio(rounded_up(metric, score))
    kinds = [("Exact", ratio(score)), ("RoundedUp", d), ("Near", d), ("Overflow",)]
    return random.choice([stated for stated in kinds if distance_holds(metric, score, stated)])


def true_prediction(random, data):
    metric, finer, x = random.choice(METRICS), random.choice([1, 2]), numerators(data)
    left_out = random.choice([None, None, random.randrange(len(x))])
    if left_out is None:  # at values of the rows, or half way between them
        query = [sum(random.choices(column, k=finer)) for column in zip(*x, strict=True)]
    else:
        query = [finer * value for value in x[left_out]]
    asked = QuestionRecord(constant(metric), as_sparse(random, query), finer, option(left_out))
    _, scores = scores_of(data, asked)
    rows = list(scores)[: random.randint(1, len(scores))]
    lists = range(random.randint(0, 2))
    distances = [[true_distance(random, metric, scores[i]) for i in rows] for _ in lists]
    if random.random() < 0.5:
        counts = list(Counter(data.labels[i] for i in rows).items())
        voted = ("Uniform", *true_vote("Uniform", data, scores, rows), counts)
    elif metric in RATIONAL_METRICS:
        voted = ("Weighted", *true_vote("Weighted", data, scores, rows))
    else:
        voted = ("Unstated",)
    return PredictionRecord(asked, rows, distances, voted)


def true_pruning(random, data):
    norm, n = random.choice(list(NORMS)), len(data.labels)
    unit = max(abs(value) for row in numerators(data) for value in row)
    r = Fraction(unit * random.randint(1, 4), 4 * data.scale)  # 2r is often a distance
    conflicts, matching = conflicts_of(data, norm, r), []
    for pair in random.sample(conflicts, len(conflicts)):
        if not any(set(pair) & set(other) for other in matching):
            matching.append(pair)
    kept = list(random.choice(separated_subsets(data, conflicts)[-3:]))
    return PruningRecord((norm,), ratio(r), kept, matching, n - len(kept) - len(matching))


def radius_training(random):
    """Small enough for `grid`."""
    return some_training(random, widths=[1, 2], units=[1], scales=[1, 10])


def nudged(random, value):
    """The value with one small change. Naturals stay natural, and positive numbers positive."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + (1 if value in (0, 1) else random.choice([-1, 1]))
    parts = list(value)
    places = [i for i, part in enumerate(parts) if not isinstance(part, str)]
    if not places:
        return value
    i = random.choice(places)
    if isinstance(value, list) and random.random() < 0.3:
        rest = parts[:i] + parts[i + 1 :]
        return random.choice([rest, [*rest, parts[i]], [*parts, parts[i]]])  # drop, move or repeat
    parts[i] = nudged(random, parts[i])
    return value._make(parts) if hasattr(value, "_make") else type(value)(parts)


def with_alterations(random, data, some_claim):
    """A claim, and then claims that differ from it in one field, each after that field's name."""
    claim, other = some_claim(random, data), some_claim(random, data)
    yield None, claim
    for field, own, borrowed in zip(claim._fields, claim, other, strict=True):
        for value in (nudged(random, own), nudged(random, own), borrowed):
            if value != own:
                yield field, claim._replace(**{field: value})
