"""The nearest point at which a forest loses its lead over one class, as a MILP for HiGHS.

It follows Kantchelian, Tygar and Joseph (2016). A binary variable says that the point has crossed
a threshold, and a continuous one that it reaches a node. The bound is HiGHS's own: unlike every
other lower bound in this package, it is trusted and not checked.
"""

import math
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from verified_knn.engine.arrays import Floats, Ints
from verified_knn.robustness.radius.bracket import Bracket
from verified_knn.robustness.radius.trees import Trees

TIE = 1e-9  # a lead this small may be a tie once the forest has added up its votes

# HiGHS has absolute tolerances near 1e-6, so the best known example is made to cost this much.
_FULL_COST = 1e3
_COST_ERROR = 1e-5


def solve_program(
    forest: Trees, bracket: Bracket, distances: Floats, leads: Floats, seconds: float
) -> float:
    """Offer the best example found in `seconds`, and return a lower bound on its distance."""
    stop_at, lower = bracket.seconds_left - seconds, 0.0
    while True:
        # Nodes beyond the best example are left out, which makes the program small.
        reach = min(bracket.upper, float(distances[distances < np.inf].max()))
        if reach == 0:
            return lower
        program = _Program(forest, bracket, distances <= reach, leads, reach)
        left = math.inf if seconds == math.inf else bracket.seconds_left - stop_at
        point, bound = program.solve(max(left, 0.0))
        lower = max(lower, min(bound, bracket.upper))
        if point is not None:
            bracket.offer(point[None])
        # A far better example leaves the tolerances too coarse, so then the program is rescaled.
        if bracket.upper > reach / 8 or bracket.seconds_left <= stop_at:
            return lower


class _Program:
    def __init__(
        self, forest: Trees, bracket: Bracket, live: Any, leads: Floats, reach: float
    ) -> None:
        self.bracket, self.reach = bracket, reach
        self.power = 2 if bracket.norm == "l2" else 1
        self.blocks: list[tuple[Ints, Ints, Floats, Floats, Floats]] = []
        self.n_rows = 0

        forks = forest.splits[live[forest.left[forest.splits]] & live[forest.right[forest.splits]]]
        features, edges = forest.feature[forest.left[forks]], forest.edge[forks]
        upwards = bracket.x[features] <= edges
        beyond = np.where(upwards, np.nextafter(edges, np.inf), edges)
        # One variable a threshold, sorted by feature, by direction, and then outwards.
        keys = np.column_stack([features, upwards, np.where(upwards, beyond, -beyond)])
        keys, crossing = np.unique(keys, axis=0, return_inverse=True)
        self.features = keys[:, 0].astype(np.int64)
        self.values = np.where(keys[:, 1], keys[:, 2], -keys[:, 2])
        n_crossings = len(keys)

        # A node shares its parent's variable unless the parent is a fork.
        far = np.where(upwards, forest.right[forks], forest.left[forks])
        near = np.where(upwards, forest.left[forks], forest.right[forks])
        owners = np.concatenate([forest.roots, far, near])
        owner = forest.parent.copy()
        owner[owners] = owners
        while (owner != owner[owner]).any():
            owner = owner[owner]
        variable = np.zeros(len(owner), np.int64)
        variable[owners] = n_crossings + np.arange(len(owners))
        variable = variable[owner]
        self.low = np.zeros(n_crossings + len(owners) + 1)  # the last variable is the cost
        self.high = np.ones(len(self.low))
        self.low[variable[forest.roots]], self.high[-1] = 1, np.inf

        self.add([variable[forks], variable[far], variable[near]], [1, -1, -1], 0, 0)
        self.add([variable[far], crossing], [1, -1], -np.inf, 0)
        self.add([variable[near], crossing], [1, 1], -np.inf, 1)
        leaves = forest.leaves[live[forest.leaves]]
        self.add_sums(
            np.zeros(len(leaves), np.int64), variable[leaves], leads[leaves], -np.inf, TIE
        )
        self.add_costs(keys)

    def add_costs(self, keys: Floats) -> None:
        """Thresholds are crossed in order and in one direction; each adds what it lies beyond."""
        follows = np.zeros(len(keys), bool)
        follows[1:] = (keys[1:, :2] == keys[:-1, :2]).all(axis=1)
        later, firsts = np.flatnonzero(follows), np.flatnonzero(~follows)
        self.add([later, later - 1], [1, -1], -np.inf, 0)
        opposed = self.features[firsts[1:]] == self.features[firsts[:-1]]
        self.add([firsts[1:][opposed], firsts[:-1][opposed]], [1, 1], -np.inf, 1)

        gaps = np.abs(self.values - self.bracket.x[self.features])
        totals = _FULL_COST * (gaps / self.reach) ** self.power
        costs = np.where(follows, totals - np.roll(totals, 1), totals)
        # In L∞ the cost is at least each feature's share, and otherwise at least their sum.
        groups = self.features if self.bracket.norm == "linf" else np.zeros_like(self.features)
        names, groups = np.unique(groups, return_inverse=True)
        self.add_sums(
            np.concatenate([groups, np.arange(len(names))]),
            np.concatenate([np.arange(len(keys)), np.full(len(names), len(self.low) - 1)]),
            np.concatenate([costs, np.full(len(names), -1.0)]),
            -np.inf,
            0,
        )

    def add(self, terms: list[Ints], factors: list[int], low: float, high: float) -> None:
        """Row i: low <= the sum of factors[k] * terms[k][i] <= high."""
        count = len(terms[0])
        rows = np.tile(np.arange(count), len(terms))
        self.add_sums(
            rows, np.concatenate(terms), np.repeat(np.array(factors, float), count), low, high
        )

    def add_sums(self, rows: Ints, columns: Ints, factors: Floats, low: float, high: float) -> None:
        count = int(rows.max(initial=-1)) + 1
        limits = np.full(count, float(low)), np.full(count, float(high))
        self.blocks.append((rows + self.n_rows, columns, factors, *limits))
        self.n_rows += count

    def solve(self, seconds: float) -> tuple[Floats | None, float]:
        """The best point found, and a lower bound on the distance of any point."""
        rows, columns, factors, low, high = map(np.concatenate, zip(*self.blocks, strict=True))
        matrix = sparse.csc_array((factors, (rows, columns)), (self.n_rows, len(self.low)))
        program = highspy.HighsLp()
        program.num_row_, program.num_col_ = matrix.shape
        program.row_lower_, program.row_upper_ = low, high
        high = self.high.copy()
        if self.bracket.example is not None:
            high[-1] = _FULL_COST * (self.bracket.upper / self.reach) ** self.power * (1 - 1e-7)
        program.col_lower_, program.col_upper_ = self.low, high
        program.col_cost_ = np.eye(1, len(self.low), len(self.low) - 1)[0]
        program.a_matrix_.start_, program.a_matrix_.index_ = matrix.indptr, matrix.indices
        program.a_matrix_.value_ = matrix.data
        kinds = highspy.HighsVarType
        n_crossings = len(self.features)
        program.integrality_ = [kinds.kInteger] * n_crossings + [kinds.kContinuous] * (
            len(self.low) - n_crossings
        )

        solver = highspy.Highs()
        for option, value in {
            "output_flag": False,
            "mip_rel_gap": 1e-8,
            "time_limit": seconds,
        }.items():
            solver.setOptionValue(option, value)
        solver.passModel(program)
        solver.run()
        status, info = solver.getModelStatus(), solver.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            cost = high[-1]
        elif status in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit):
            cost = min(info.mip_dual_bound, high[-1])
        else:
            cost = 0.0
        bound = self.reach * (max(cost - _COST_ERROR, 0) / _FULL_COST) ** (1 / self.power)
        if info.primal_solution_status != highspy.kSolutionStatusFeasible:
            return None, bound
        crossed = np.array(solver.getSolution().col_value[:n_crossings]) > 0.5
        point = self.bracket.x.copy()
        for feature, value in zip(self.features[crossed], self.values[crossed], strict=True):
            point[feature] = value  # outwards, so the farthest stays
        return point, bound
