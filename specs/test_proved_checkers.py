"""The theorems of coq_reference/checker/, on the Python that is generated from it."""

from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from specs.claims import (
    PredictionHolds,
    PruningHolds,
    fits,
    radius_training,
    some_layout,
    some_training,
    true_prediction,
    true_pruning,
    with_alterations,
)
from specs.strategies import dimensions, points
from specs.test_cosine import distance
from specs.vote_claims import VoteRadiusHolds, boldest_vote_radius
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import TrainingRecord, ratio

randoms = st.randoms(use_true_random=True)


@given(randoms)
def test_check_prediction_sound(random):
    """Whatever prediction the checker accepts is true."""
    data = some_training(random)
    index = generated.make_index(data, some_layout(random, data))
    for _, claim in with_alterations(random, data, true_prediction):
        if generated.check_prediction(index, claim):
            assert PredictionHolds(data, claim)


@given(randoms)
def test_check_prediction_complete(random):
    """The checker accepts every true prediction, whatever the layout of its tree."""
    data = some_training(random)
    index = generated.make_index(data, some_layout(random, data))
    for _, claim in with_alterations(random, data, true_prediction):
        if fits(data.width, claim.asked.query) and PredictionHolds(data, claim):
            assert generated.check_prediction(index, claim)


@given(randoms)
def test_check_pruning_sound(random):
    """Accepted rows are separated, and within the stated gap of a largest separated subset."""
    data = some_training(random)
    hint = some_layout(random, data)
    for altered, claim in with_alterations(random, data, true_pruning):
        if generated.check_pruning(data, hint, claim):
            assert PruningHolds(data, claim)
        else:
            assert altered, "a true pruning was rejected"


@given(randoms)
def test_check_vote_radius_sound(random):
    """No proof gets a lower bound accepted within which a point loses the vote."""
    data = radius_training(random)
    index = generated.make_index(data, some_layout(random, data))
    for altered, claim in with_alterations(random, data, boldest_vote_radius):
        if generated.check_vote_radius(index, claim):
            assert VoteRadiusHolds(data, claim)
        else:
            assert altered, "a claim whose cases were all closed was rejected"


@given(
    dimensions.flatmap(lambda k: st.tuples(*[points(k, st.integers(-3, 3))] * 3)),
    st.fractions(-1, 3, max_denominator=5),
)
def test_cosine_score_orders(vectors, r):
    """Cosine scores compare with each other and with a length as the real distances do."""
    (q, x, y), cosine = vectors, ("Cosine",)
    data = TrainingRecord(len(q), 1, ("Dense", [x, y]), [0, 0])
    score = generated.measure(data, cosine, list(enumerate(q)), 1)
    of_x, of_y = Fraction(*score(0)), Fraction(*score(1))
    assert (distance(q, x) <= distance(q, y)) == (of_x <= of_y)
    assert (distance(q, x) <= r) == (of_x <= Fraction(*generated.as_score(cosine, ratio(r))))
