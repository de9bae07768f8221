"""The nearest point at which a forest loses its lead over one class, as a MILP for HiGHS.

It follows Kantchelian, Tygar and Joseph (2016). A binary variable says that the point has crossed
a threshold, and a continuous one that it reaches a node. The bound is HiGHS's own: unlike every
other lower bound in this package, it is not checked. HiGHS has called programs infeasible that are
not, so a bound counts only as far as a second run confirms it, on the program as presolve rewrites
it.
"""

import math
from collections.abc import Callable
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.radius.bracket import WORTHWHILE, QueryBracket
from verified_knn.robustness.radius.trees.nodes import Trees

TIE = 1e-9  # a lead this small may be a tie once the forest has added up its votes

# HiGHS has absolute tolerances near 1e-6, so a move of the full reach is made to cost this much.
_FULL_COST = 1e3
_COST_ERROR = 1e-5
# These programs are small and many, and mostly have no solution. What helps HiGHS on one large
# program costs more here than it saves.
_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "mip_rel_gap": 1e-8,
    "presolve": "off",
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_pscost_minreliable": 0,
}
# The second run. The bits turn off presolve's slowest rules, such as probing.
_CONFIRMING: dict[str, Any] = {
    "presolve": "on",
    "presolve_rule_off": 2**14 | 2**15,
    "random_seed": 1,
}
_STATUS, _ERROR = highspy.HighsModelStatus, highspy.HighsStatus.kError
_WITH_A_BOUND = (_STATUS.kOptimal, _STATUS.kTimeLimit, _STATUS.kInterrupt)


def narrow_by_programs(
    forest: Trees,
    bracket: QueryBracket,
    distances: Floats,
    leads: Floats,
    lower: float,
    seconds: float,
) -> float:
    """Offer the examples found in `seconds`, and return `lower` raised as far as was confirmed.

    Each program looks only within a `reach`. That leaves out most nodes, and one that finds
    nothing raises the bound to its reach.
    """
    stop_at = bracket.seconds_left - seconds if seconds < math.inf else -math.inf
    radii = np.unique(distances[distances < np.inf])
    is_linf = bracket.norm == "linf"
    everywhere = radii[-1] * (1 if is_linf else 2 * len(bracket.x))  # this reach omits nothing
    ceiling = bracket.upper  # some point is this near, though the model may have refused it
    while lower < WORTHWHILE * ceiling and bracket.seconds_left > stop_at:
        if is_linf:  # the radius is one of the radii, so bisect them
            between = radii[(radii >= lower) & (radii < WORTHWHILE * ceiling)]
            reach = float(between[len(between) // 2])
        else:
            doubled = 2 * max(lower, radii[radii > 0].min(initial=math.inf))
            reach = float(min(doubled, WORTHWHILE * ceiling, everywhere))
        program = _Program(forest, bracket, distances <= reach, leads, reach)
        point, bound = program.solve(bracket.seconds_left - stop_at)
        if bound == math.inf:  # there is nothing within reach
            if reach >= everywhere:
                return math.inf
            lower = float(radii[radii > reach][0]) if is_linf else reach
            continue
        lower = max(lower, bound)
        if point is not None:
            bracket.offer(point[None])
            ceiling = min(reach, float(bracket.sizes(point)))
        if point is None or not is_linf:
            break
    return lower


class _Program:
    """The MILP for the moves within `reach`.

    In L∞ any such move will do. In L2 and L1 the cost is the size of the move.
    """

    def __init__(
        self, forest: Trees, bracket: QueryBracket, live: Bools, leads: Floats, reach: float
    ) -> None:
        self.bracket, self.reach = bracket, reach
        self.power = 2 if bracket.norm == "l2" else 1
        self.rows: list[tuple[Any, float, float]] = []

        forks = forest.splits[live[forest.left[forest.splits]] & live[forest.right[forest.splits]]]
        features, edges = forest.feature[forest.left[forks]], forest.edge[forks]
        upwards = bracket.x[features] <= edges
        # One variable a threshold, sorted by feature, by direction, and then outwards.
        outwards = np.where(upwards, np.nextafter(edges, np.inf), -edges)
        keys = np.column_stack([features, upwards, outwards])
        keys, crossing = np.unique(keys, axis=0, return_inverse=True)
        crossing = crossing.ravel()  # numpy 2.0.0 gives it a second axis
        self.features = keys[:, 0].astype(np.int64)
        self.values = np.where(keys[:, 1], keys[:, 2], -keys[:, 2])

        far = np.where(upwards, forest.right[forks], forest.left[forks])
        near = np.where(upwards, forest.left[forks], forest.right[forks])
        reaches = len(keys) + _share_variables(forest, np.concatenate([forest.roots, far, near]))
        self.floors = np.zeros(reaches.max() + 1)
        self.floors[reaches[forest.roots]] = 1
        self.add([reaches[forks], reaches[far], reaches[near]], [1, -1, -1], 0, 0)
        self.add([reaches[far], crossing], [1, -1], -np.inf, 0)
        self.add([reaches[near], crossing], [1, 1], -np.inf, 1)

        # Thresholds are crossed in order, and in one direction.
        follows = np.zeros(len(keys), bool)
        follows[1:] = (keys[1:, :2] == keys[:-1, :2]).all(axis=1)
        later, firsts = np.flatnonzero(follows), np.flatnonzero(~follows)
        self.add([later, later - 1], [1, -1], -np.inf, 0)
        opposed = self.features[firsts[1:]] == self.features[firsts[:-1]]
        self.add([firsts[1:][opposed], firsts[:-1][opposed]], [1, 1], -np.inf, 1)

        leaves = forest.leaves[live[forest.leaves]]
        lead = np.bincount(reaches[leaves], leads[leaves], len(self.floors))
        self.rows.append((sparse.csr_array(lead[None]), -np.inf, TIE))
        self.cost = lead  # in L∞ it only guides the solver
        if bracket.norm != "linf":
            gaps = np.abs(self.values - bracket.x[self.features]) / bracket.scale[self.features]
            totals = _FULL_COST * (gaps / reach) ** self.power
            steps = np.where(follows, totals - np.roll(totals, 1), totals)
            self.cost = np.pad(steps, (0, len(lead) - len(steps)))
            self.rows.append((sparse.csr_array(self.cost[None]), -np.inf, _FULL_COST))

    def add(self, terms: list[Ints], factors: list[int], low: float, high: float) -> None:
        """Add, for each i, the row low <= the sum of factors[k] * terms[k][i] <= high."""
        count = len(terms[0])
        places = np.tile(np.arange(count), len(terms)), np.concatenate(terms)
        entries = np.repeat(np.array(factors, float), count)
        self.rows.append(
            (sparse.csr_array((entries, places), (count, len(self.floors))), low, high)
        )

    def solve(self, seconds: float) -> tuple[Floats | None, float]:
        """Return the best point found, and a lower bound on the distance of any within reach.

        The bound is the lower of two runs' bounds, and is infinite if neither finds any point.
        """
        before = self.bracket.seconds_left
        point, bound = self._run(_OPTIONS, seconds / 2)
        if seconds < math.inf:
            seconds -= before - self.bracket.seconds_left
        if bound == 0 or seconds <= 0:
            return point, 0.0
        other, confirmed = self._run(_OPTIONS | _CONFIRMING, seconds)
        found = [each for each in (point, other) if each is not None]
        return min(found, key=self.bracket.sizes, default=None), min(bound, confirmed)

    def _run(self, options: dict[str, Any], seconds: float) -> tuple[Floats | None, float]:
        """Return the point and the bound of one run of HiGHS."""
        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        options = options | {"time_limit": max(seconds, 0.0)}
        if self.bracket.norm == "linf":
            options["mip_max_improving_sols"] = 1
        for option, value in options.items():
            if solver.setOptionValue(option, value) == _ERROR:
                raise RuntimeError(f"HiGHS {solver.version()} rejects the option {option}={value}.")
        if seconds < math.inf:
            solver.cbMipInterrupt.subscribe(_stop_early(seconds))
        if solver.passModel(self._for_highs()) == _ERROR or solver.run() == _ERROR:
            return None, 0.0
        status, info = solver.getModelStatus(), solver.getInfo()
        if status == _STATUS.kInfeasible:
            return None, math.inf

        bound = 0.0
        if self.bracket.norm != "linf" and status in _WITH_A_BOUND:
            cost = np.clip(info.mip_dual_bound - _COST_ERROR, 0, _FULL_COST)
            bound = self.reach * (cost / _FULL_COST) ** (1 / self.power)
        if info.primal_solution_status != highspy.kSolutionStatusFeasible:
            return None, bound
        crossed = np.array(solver.getSolution().col_value[: len(self.features)]) > 0.5
        point = self.bracket.x.copy()
        for feature, value in zip(self.features[crossed], self.values[crossed], strict=True):
            point[feature] = value  # outwards, so the farthest stays
        return point, bound

    def _for_highs(self) -> Any:
        blocks, lows, highs = zip(*self.rows, strict=True)
        matrix, counts = sparse.vstack(blocks, "csc"), [block.shape[0] for block in blocks]
        program: Any = highspy.HighsLp()
        program.num_row_, program.num_col_ = matrix.shape
        program.row_lower_, program.row_upper_ = np.repeat(lows, counts), np.repeat(highs, counts)
        program.col_lower_, program.col_upper_ = self.floors, np.ones(len(self.floors))
        program.col_cost_ = self.cost
        program.a_matrix_.start_, program.a_matrix_.index_ = matrix.indptr, matrix.indices
        program.a_matrix_.value_ = matrix.data
        kinds = highspy.HighsVarType
        program.integrality_ = [
            kinds.kInteger if column < len(self.features) else kinds.kContinuous
            for column in range(len(self.floors))
        ]
        return program


def _stop_early(seconds: float) -> Callable[[Any], None]:
    """Return a callback that stops HiGHS before a round of cuts that would end past the limit.

    HiGHS does not look at its clock within a round. The first takes some six times as long as the
    LP before it.
    """
    last, longest, has_bound = 0.0, 0.0, False

    def look(event: Any) -> None:
        nonlocal last, longest, has_bound
        now, had_bound = event.data_out.running_time, has_bound
        has_bound = event.data_out.mip_dual_bound > -math.inf
        last, longest = now, max(longest, now - last)
        if now + longest * (1 if had_bound else 6) > 1.25 * seconds:
            event.interrupt()

    return look


def _share_variables(forest: Trees, owners: Ints) -> Ints:
    """Number the owners, and give every other node the number of the nearest owner above it."""
    owner = forest.parent.copy()
    owner[owners] = owners
    while (owner != owner[owner]).any():
        owner = owner[owner]
    number = np.zeros(len(owner), np.int64)
    number[owners] = np.arange(len(owners))
    return np.asarray(number[owner])
