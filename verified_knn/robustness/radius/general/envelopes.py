"""For each metric, linear bounds on the distance to a row, and how to make them tighter.

A distance is convex, so its tangents bound it from below everywhere. A bound from above holds
only in a part of space, and a part is split until that bound is exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.norms import EPS, ORDER
from verified_knn.robustness.radius.general.ball import TINY_BREACH, Affine, Ball

_LEVELS = np.linspace(-1, 1, 65)[:, None]  # of the insiders' distance, at which faces are screened


class Piece(NamedTuple):
    """The moves within a box, after which some friends' Chebyshev distances are on given faces.

    Attributes:
        faces: By friend, j if the distance is v[j] - row[j], and width + j if it is the opposite.
    """

    low: Floats
    high: Floats
    faces: dict[int, int]


class Envelope:
    """Linear bounds on distances to the power `power`, less a term that all of them share.

    Attributes:
        slack: What rounding can add to a difference of two of them.
    """

    power = 1

    def __init__(self, ball: Ball) -> None:
        self.ball, self.slack = ball, 3 * ball.error

    def whole(self, insiders: Floats) -> Piece:
        """Return a part of space that holds a smallest move for these insiders."""
        return Piece(self.ball.low, self.ball.high, {})

    def tangents(self, rows: Floats, move: Floats) -> Affine:
        """Return a lower bound on the distance to each row, which is exact at `move`."""
        raise NotImplementedError

    def below(self, insiders: Floats, ratio: float, part: Piece, move: Floats) -> Affine:
        """Return lower bounds on the largest distance to an insider. One is exact at `move`."""
        raise NotImplementedError

    def above(self, friends: Ints, part: Piece) -> tuple[Affine, Bools]:
        """Return an upper bound on the distance to each friend, and which of them have one."""
        raise NotImplementedError

    def split(
        self, insiders: Ints, friends: Ints, part: Piece, move: Floats, ratio: float, by_rank: bool
    ) -> Iterator[tuple[float, Piece]]:
        """Yield parts that cover this one and bound these friends better, each with a bound.

        `ratio` and `by_rank` are those of the `FlipCondition` that is searched.
        """
        return iter(())


class EuclideanEnvelope(Envelope):
    """A squared distance less ‖v‖² is linear, so there is nothing to split."""

    power = 2

    def __init__(self, ball: Ball) -> None:
        super().__init__(ball)
        self.slack *= 2 * ball.longest + self.slack

    def tangents(self, rows: Floats, move: Floats) -> Affine:
        return Affine(-2 * rows, np.einsum("ij,ij->i", rows, rows))

    def below(self, insiders: Floats, ratio: float, part: Piece, move: Floats) -> Affine:
        # The friends' side is multiplied by ratio², which leaves the rest of ‖v‖² on this side.
        slopes, values = self.tangents(insiders, move)
        rest = 1 - ratio**2
        return Affine(slopes + 2 * rest * move, values - rest * (move @ move))

    def above(self, friends: Ints, part: Piece) -> tuple[Affine, Bools]:
        return self.tangents(self.ball.friends[friends], part.low), np.ones(len(friends), bool)


class ManhattanEnvelope(Envelope):
    """Each feature's |v - p| lies under its chord across the box, which is split at p."""

    def whole(self, insiders: Floats) -> Piece:
        # From beyond all insiders, a step back brings each of them nearer as fast as any friend.
        low = np.maximum(self.ball.low, np.minimum(insiders.min(axis=0), 0))
        return Piece(low, np.minimum(self.ball.high, np.maximum(insiders.max(axis=0), 0)), {})

    def tangents(self, rows: Floats, move: Floats) -> Affine:
        return self._with_signs(rows, np.where(move == rows, -np.sign(rows), np.sign(move - rows)))

    def below(self, insiders: Floats, ratio: float, part: Piece, move: Floats) -> Affine:
        is_past = (insiders <= part.low) | ((move > insiders) & (insiders < part.high))
        return self._with_signs(insiders, np.where(is_past, 1.0, -1.0))

    def _with_signs(self, rows: Floats, signs: Floats) -> Affine:
        return Affine(signs, -np.einsum("ij,ij->i", signs, rows))

    def above(self, friends: Ints, part: Piece) -> tuple[Affine, Bools]:
        slopes, values = self._chords(self.ball.friends[friends], part)
        return Affine(slopes, values.sum(axis=1)), np.ones(len(friends), bool)

    def _chords(self, rows: Floats, part: Piece) -> tuple[Floats, Floats]:
        room = self.ball.units * (self.ball.cutoff * (1 + 8 * EPS))
        low, high = np.maximum(part.low, -room), np.minimum(part.high, room)
        at_low, at_high = np.abs(low - rows), np.abs(high - rows)
        slopes = (at_high - at_low) / np.maximum(high - low, 2.0**-500)
        slopes = np.minimum(np.maximum(slopes, -1), 1)
        # However the slope was rounded, the line passes over both ends.
        return slopes, np.maximum(at_low - slopes * low, at_high - slopes * high)

    def split(
        self, insiders: Ints, friends: Ints, part: Piece, move: Floats, ratio: float, by_rank: bool
    ) -> Iterator[tuple[float, Piece]]:
        rows = self.ball.friends[friends]
        slopes, values = self._chords(rows, part)
        gaps = (
            (slopes * move + values - np.abs(move - rows)) * (part.low < rows) * (rows < part.high)
        )
        row, column = divmod(int(gaps.argmax()), len(move))
        if gaps[row, column] > 0:
            low, high = part.low.copy(), part.high.copy()
            low[column] = high[column] = rows[row, column]
            yield 0.0, part._replace(high=high)
            yield 0.0, part._replace(low=low)


class ChebyshevEnvelope(Envelope):
    """A distance is the largest of 2d linear functions, its faces. A split chooses a friend's."""

    def tangents(self, rows: Floats, move: Floats) -> Affine:
        return self._faces(rows, np.hstack([move - rows, rows - move]).argmax(axis=1))

    def _faces(self, rows: Floats, faces: Ints) -> Affine:
        each, width = np.arange(len(rows)), rows.shape[1]
        columns, signs = faces % width, np.where(faces < width, 1.0, -1.0)
        slopes = np.zeros(rows.shape)
        slopes[each, columns] = signs
        return Affine(slopes, -signs * rows[each, columns])

    def below(self, insiders: Floats, ratio: float, part: Piece, move: Floats) -> Affine:
        values, width = _outermost(insiders), len(move)
        faces = np.argsort(-values - np.concatenate([move, -move]))[:32]
        slopes = np.zeros((len(faces), width))
        slopes[np.arange(len(faces)), faces % width] = np.where(faces < width, 1, -1)
        return Affine(slopes, values[faces])

    def above(self, friends: Ints, part: Piece) -> tuple[Affine, Bools]:
        faces = np.array([part.faces.get(friend, -1) for friend in friends.tolist()], np.int64)
        return self._faces(self.ball.friends[friends], faces), faces >= 0

    def split(
        self, insiders: Ints, friends: Ints, part: Piece, move: Floats, ratio: float, by_rank: bool
    ) -> Iterator[tuple[float, Piece]]:
        friend = int(friends[0])
        if friend not in part.faces:
            bounds = self._screen(self.ball.enemies[insiders], ratio, friend, part)
            if by_rank and self.ball.rule.ties_by_row:
                bounds[self._stays_ahead(friend, insiders)] = np.inf
            for face in np.argsort(bounds, kind="stable").tolist():
                yield float(bounds[face]), part._replace(faces=part.faces | {friend: face})

    def _stays_ahead(self, friend: int, insiders: Ints) -> Bools:
        """Mark the faces on which a friend at best ties with an insider, and is the earlier row."""
        ball = self.ball
        row, rows = ball.friend_rows[friend], ball.enemy_rows[insiders]
        return np.tile((ball.rule.X[rows[rows > row]] == ball.rule.X[row]).any(axis=0), 2)

    def _screen(self, insiders: Floats, ratio: float, friend: int, part: Piece) -> Floats:
        """Bound, for each face of a friend, the move after which that friend is far enough.

        Once the insiders' distance is known to lie between two levels, each feature has to go some
        way in each direction, whatever the others do.
        """
        ball, values = self.ball, _outermost(insiders)
        width = len(ball.units)
        opposite = np.roll(np.arange(2 * width), width)
        levels = values.max() + _LEVELS * (ball.reach + self.slack)
        least = (levels[:-1] - 2 * self.slack) / ratio  # of a friend's distance
        ways = values[opposite] - levels[1:] - self.slack  # how far to go along each face's slope
        for other, face in part.faces.items():
            way = least[:, 0] - _outermost(ball.friends[other, None])[face]
            ways[:, face] = np.maximum(ways[:, face], way)
        own = _outermost(ball.friends[friend, None])
        farther = np.maximum(ways, least - own)
        room = np.minimum(np.concatenate([part.high, -part.low]), -ways[:, opposite])
        is_possible = (farther <= room) & (ways <= room).all(axis=1, keepdims=True)
        if ratio == 1:  # along one face, the two distances grow alike
            is_possible &= values <= own + 2 * self.slack

        units = np.tile(np.maximum(ball.units, 2.0**-400), 2)
        before, after = (np.minimum(np.maximum(w, 0) / units, 2) for w in (ways, farther))
        if ball.bracket.norm == "linf":
            sizes = np.maximum(before.max(axis=1, keepdims=True), after)
        else:
            order = ORDER[ball.bracket.norm]
            before, after = before**order, after**order
            sizes = (before.sum(axis=1, keepdims=True) + (after - before)) ** (1 / order)
        bounds: Floats = np.where(is_possible, sizes, np.inf).min(axis=0)
        return bounds * (1 - 4 * (width + 8) * EPS) - TINY_BREACH


def _outermost(rows: Floats) -> Floats:
    """Return each face's largest value at the query, over these rows."""
    return np.concatenate([-rows.min(axis=0), rows.max(axis=0)])


def envelope_for(ball: Ball) -> Envelope:
    kinds = {"l2": EuclideanEnvelope, "l1": ManhattanEnvelope, "linf": ChebyshevEnvelope}
    return kinds[ball.rule.metric](ball)
