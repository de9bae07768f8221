"""Finding an example near a guess, by the convex-concave procedure.

The distances to the friends are replaced by their tangents at the guess. That leaves a convex
program whose solutions have the insiders among the K nearest, and its optimum is the next guess.
"""

import math

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.radius.general.ball import (
    TINY_BREACH,
    Affine,
    broken_bounds,
    differences,
    no_cuts,
    project,
)
from verified_knn.robustness.radius.general.envelopes import Envelope

_GUESSES, _ROUNDS, _NEW_CUTS = 8, 12, 48
_MOST_FRIENDS = 256
_FARTHEST = 1.5  # a guess this many times the best example's size is given up
_MARGIN = 2e-8  # times the length of the move: how far past the boundary to aim
_STRETCHES = 1 + np.array([0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1])[:, None]


def descend_from(envelope: Envelope, point: Floats) -> None:
    """`descend` with the enemies that are among the K nearest at this point."""
    ball = envelope.ball
    move = ball.move_to(point)
    distances = [ball.distances(rows, move) for rows in (ball.enemies, ball.friends)]
    nearest = np.argsort(np.concatenate(distances), kind="stable")[: ball.rule.K]
    if len(insiders := nearest[nearest < len(ball.enemies)]):
        descend(envelope, insiders, move)


def descend(envelope: Envelope, insiders: Ints, guess: Floats) -> None:
    """Offer small moves after which these enemies are among the K nearest, and win the vote."""
    ball, best, last = envelope.ball, None, math.inf
    for _ in range(_GUESSES):
        move = _solve_near(envelope, insiders, guess) if ball.bracket.seconds_left > 0 else None
        if move is None or not (size := float(ball.sizes(move))) < last * (1 - 1e-8):
            break
        best, guess, gain, last = move, move, last - size, size
        if size - 3 * gain > ball.cutoff:
            break
    if best is not None:
        ball.offer(best * _STRETCHES)


def _solve_near(envelope: Envelope, insiders: Ints, guess: Floats) -> Floats | None:
    ball = envelope.ball
    rows, codes = ball.enemies[insiders], ball.enemy_codes[insiders]
    weights = 1 / np.maximum(ball.distances(rows, guess), TINY_BREACH)
    rivals, part = rows[codes == np.bincount(codes, weights).argmax()], envelope.whole(rows)
    order = np.argsort(ball.distances(ball.friends, guess))
    others = ball.rule.K - len(insiders)
    voters, behind = ball.friends[order[:others]], ball.friends[order[others:][:_MOST_FRIENDS]]
    margin = _MARGIN * float(ball.sizes(guess)) + 3 * TINY_BREACH + envelope.slack / 100
    slopes, values = envelope.tangents(behind, guess)
    friends = Affine(slopes, values - margin)
    cuts, move = no_cuts(len(guess)), guess
    for round_ in range(_ROUNDS):
        inside = np.minimum(np.maximum(move, part.low), part.high)
        below = envelope.below(rows, 1.0, part, inside)
        at = move if round_ else inside * 0.9  # short of the guess, where the cuts that bind break
        new = differences(below, friends, at, _NEW_CUTS, is_first=not round_)
        # A tie that no move breaks may yet go the insider's way, by the order of the rows.
        is_tie = ~new.slopes[:, ball.free].any(axis=1) & (new.values <= 2 * margin)
        new = broken_bounds(part.low, part.high, move).join(new.take(~is_tie))
        if ball.rule.weighted and len(voters):
            vote = _vote_cut(envelope, rivals, voters, inside, margin)
            new = new.join(vote.take(vote.at(move) > (TINY_BREACH if round_ else -math.inf)))
        if not len(new.values):
            break
        cuts = cuts.join(new)
        found = project(ball, cuts, _FARTHEST * ball.cutoff).move
        if found is None:
            return None
        move = found
    return move


def _vote_cut(
    envelope: Envelope, rivals: Floats, voters: Floats, move: Floats, margin: float
) -> Affine:
    """Linearise the condition that the rivals outweigh the voters. 1 / weight is nearly linear."""
    ball = envelope.ball
    slope, value = np.zeros(len(move)), margin
    for sign, rows in ((1, rivals), (-1, voters)):
        distances = np.maximum(ball.distances(rows, move), TINY_BREACH)
        if ball.rule.metric == "l2":
            gradients = (move - rows) / distances[:, None]
        else:
            gradients = envelope.tangents(rows, move).slopes
        inverse = 1 / (1 / distances).sum()
        slope += sign * (inverse / distances) ** 2 @ gradients
        value += sign * inverse
    return Affine(slope[None], np.array([value - slope @ move]))
