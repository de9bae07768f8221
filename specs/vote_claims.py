"""Claims for `check_vote_radius`, and `VoteRadiusHolds` by brute force to judge them by."""

from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product

from specs.claims import NORMS, as_score, grid, is_allowed, numerators, rounded_up, value_of
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.layout import UNCUT
from verified_knn.spec.proved.values import RadiusRecord, VoteRadiusRecord, option, ratio

SIZES = {
    "L2": lambda gaps: sum(gap * gap for gap in gaps),
    "L1": lambda gaps: sum(map(abs, gaps)),
    "Linf": lambda gaps: max(map(abs, gaps)),
}


@cache
def ranking(norm, rows, z):
    scores = [SIZES[norm]([a - b for a, b in zip(z, row, strict=True)]) for row in rows]
    return sorted(range(len(rows)), key=lambda i: (scores[i], i))


def votes_at(data, claim, z):
    rows = tuple(tuple(claim.bracket.refinement * a for a in row) for row in numerators(data))
    nearest = ranking(claim.ranked_in[0], rows, tuple(z))[: claim.neighbor_count]
    return Counter(data.labels[i] for i in nearest)


def Keeps(data, claim, z):
    votes = votes_at(data, claim, z)
    own = votes.pop(claim.bracket.answer, 0)
    return all(n < own or (n == own and c in claim.wins_ties_with) for c, n in votes.items())


def move_to(data, claim, z):
    """The size of the move, as a score."""
    stated = claim.bracket
    moves = zip(stated.centre, z, claim.units, strict=True)
    over = data.scale * stated.refinement
    return SIZES[stated.moved_in[0]](
        [Fraction((a - b) * claim.units_over, over * unit) for a, b, unit in moves]
    )


def losing_points(data, claim):
    allowed = (z for z in grid(data, claim.bracket) if is_allowed(claim.bracket, z))
    return [z for z in allowed if not Keeps(data, claim, z)]


def VoteRadiusHolds(data, claim):
    """The lower bound speaks of all rational points, and is only tried on those of `grid`."""
    stated = claim.bracket
    lower, example = value_of(stated.lower), value_of(stated.example)

    def score_of(r):
        return as_score(NORMS[stated.moved_in[0]], Fraction(*r))

    def is_example(z, upper):
        is_within = is_allowed(stated, z) and move_to(data, claim, z) <= score_of(upper)
        return is_within and not Keeps(data, claim, z)

    return (
        1 <= claim.neighbor_count <= len(data.labels)
        and len(stated.centre) == len(claim.units) == data.width
        and is_allowed(stated, stated.centre)
        and Keeps(data, claim, stated.centre)
        and all(
            lower is not None and move_to(data, claim, z) >= score_of(lower)
            for z in losing_points(data, claim)
        )
        and (example is None or is_example(*example))
    )


def some_question(random, data):
    """A claim whose centre keeps its answer, and that has no bracket yet."""
    refinement, none = random.choice([4, 2**70]), option(None)
    quarter = refinement // 4
    centre = [quarter * random.randint(-8, 8) for _ in range(data.width)]

    def bounds(a):
        low, high = (a + side * quarter * random.randint(0, 8) for side in (-1, 1))
        sides = [(a, a), (low, high), (low, high), (low, None), (None, high), *[(None, None)] * 2]
        return tuple(map(option, random.choice(sides)))

    norm, metric = (random.choice(list(NORMS)),), (random.choice(["L2", *NORMS]),)
    stated = RadiusRecord(norm, refinement, centre, 0, list(map(bounds, centre)), none, none)
    k, units = random.randint(1, len(data.labels) - 1), random.choices([1, 2, 3], k=data.width)
    claim = VoteRadiusRecord(metric, k, units, random.randint(1, 2), [], stated, [])
    votes = votes_at(data, claim, centre)
    [(answer, most)] = votes.most_common(1)
    ties = [c for c in range(3) if votes[c] == most or random.random() < 0.3]
    return claim._replace(wins_ties_with=ties, bracket=stated._replace(answer=answer))


def closing_steps(random, data, inside, outside):
    """Steps to try on a case. Some have a negative weight, or a row on the wrong side."""
    yield ("Count",)
    pairs = list(product(inside, outside))
    for pair in pairs:
        yield ("Conflict", [(pair, 1)], [])
    pairs += [tuple(random.choices(range(len(data.labels) + 1), k=2))]
    for _ in range(6):
        weighted = [(pair, random.randint(-1, 3)) for pair in random.choices(pairs, k=2)]
        walls = [(random.randrange(data.width), random.randint(-3, 3))]
        yield ("Conflict", weighted, random.choice([[], walls]))


def any_accepted_proof(random, data, claim):
    """Random steps, among them whatever the checker lets close a case. `None` if one stays open."""
    place, rows = generated.places(data, claim.bracket), range(len(data.labels))
    key = generated.scores_from(claim, place, claim.bracket.centre)
    next_cases, steps = generated.next_cases(data, claim, place, key), []

    def take(cases, step):
        steps.append(step)
        return next_cases(cases, step)

    index = generated.make_index(data, UNCUT)
    voters = generated.first_rows(index, claim, claim.bracket.centre, key)
    cases = generated.all_cases(index, claim, key, voters)
    while cases != ("Proved",):
        cases = take(cases, ("Screen", random.choices(rows, k=2 * len(rows))))
        inside, outside = cases[1][0], generated.rows_outside(cases[1])
        tried = closing_steps(random, data, inside, outside)
        if step := next((step for step in tried if next_cases(cases, step) != ("Stuck",)), None):
            cases = take(cases, step)
        elif random.random() < 0.2:
            threats = [(option(random.choice([None, 0, 1, 2])), random.randint(0, 2)) for _ in "ab"]
            cases = take(cases, ("Focus", threats))
        elif undecided := [row for row in rows if row not in inside and row not in outside]:
            cases = take(cases, ("Split", random.choice(undecided)))
        else:
            return None
    return steps


def boldest_vote_radius(random, data):
    """A claim with the highest lower bound that gets a proof. The first ones tried are false."""
    claim, index = some_question(random, data), generated.make_index(data, UNCUT)
    stated, radius = claim.bracket, Fraction(1, data.scale)
    if losing := losing_points(data, claim):
        z = min(losing, key=lambda z: move_to(data, claim, z))
        radius = rounded_up(NORMS[stated.moved_in[0]], move_to(data, claim, z))
        stated = stated._replace(example=option((list(z), ratio(radius))))
    for share in (None, Fraction(1025, 1024), 1, Fraction(3, 4), Fraction(1, 4)):
        claim = claim._replace(
            bracket=stated._replace(lower=option(share and ratio(share * radius)))
        )
        if generated.check_vote_radius(index, claim):  # with no steps, as when nothing can move
            return claim
        if steps := any_accepted_proof(random, data, claim):
            return claim._replace(steps=steps)
    return claim._replace(bracket=stated._replace(lower=option((0, 1))))
