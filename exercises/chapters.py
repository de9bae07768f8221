"""The exercises of each chapter of docs/tutorial/, in the course's order."""

from hypothesis import strategies as st

from exercises.bug import PlantedBugs
from exercises.exercise import Exercise
from exercises.proof import Proof
from exercises.twin import Twin
from verified_knn.reference import (
    build_kdtree,
    knn_search_with,
    manhattan_dist,
    sq_euclidean_dist,
)
from verified_knn.reference.box import clamp, closest_edge_point, set_bound
from verified_knn.reference.checkers import is_nearest_set, is_plurality, remove_rows
from verified_knn.reference.contest import must_win
from verified_knn.reference.determined import is_determined
from verified_knn.reference.distance import abs_diff, hamming_dist
from verified_knn.reference.kd_tree import build_kdtree_loop, contents
from verified_knn.reference.margin import margin_certifies, within_margin
from verified_knn.reference.plurality import count, plurality
from verified_knn.reference.poisoning import vote_lead
from verified_knn.reference.queue import delete_max
from verified_knn.reference.quick_select import partition3
from verified_knn.reference.ranking import kth_distance
from verified_knn.reference.search import can_prune, near_first
from verified_knn.spec.embedding import embed
from verified_knn.spec.proved import generated, primitives

nats = st.integers(0, 6)
labels = st.integers(0, 2)
points = st.lists(nats, max_size=4).map(tuple)
pairs = st.tuples(st.integers(0, 3), nats)
votes = st.lists(labels, max_size=7)
rows = st.lists(st.tuples(st.tuples(st.integers(0, 2)), st.integers(0, 1)), max_size=7)


def first(pair: tuple[int, int]) -> int:
    return pair[0]


def first_leb(a: tuple[int, int], b: tuple[int, int]) -> bool:
    return a[0] <= b[0]


CHAPTERS: dict[str, list[Exercise]] = {
    "start": [
        Proof("combine_with_map", 1, "Follow the proof of `manhattan_self`."),
        Twin(count, st.tuples(votes, labels), "`filter` keeps the items that pass a test.", 1),
    ],
    "distances": [
        Proof("hamming_dist_wf", 1, "The tactic `lia` knows about `Nat.min`."),
        Twin(hamming_dist, st.tuples(points, points), "The points may differ in length."),
        PlantedBugs(
            sq_euclidean_dist,
            "sq_euclidean_dist_wf",
            [("gap * gap", "gap ^ 2"), ("map(abs_diff, v, w)", "map(monus, v, w)")],
            [abs_diff, sq_euclidean_dist],
            "Sort what you draw, so that the premises hold.",
        ),
    ],
    "boxes": [
        Proof("clamp_closest", 1, "Each bound is there or not, which makes four cases."),
        Twin(
            set_bound,
            st.tuples(st.lists(st.none() | nats, max_size=4).map(tuple), nats, nats),
            "See what the Coq does with an axis that is out of range.",
        ),
        PlantedBugs(
            clamp,
            "closest_edge_point_closest",
            [("max(lo, x)", "lo"), ("min(hi, raised)", "hi")],
            [closest_edge_point, manhattan_dist],
            "Draw the point first, and then a box around it.",
        ),
    ],
    "tree": [
        Proof("select_median", 2, "Show that `ith_leb` is total and transitive."),
        Twin(
            partition3,
            st.tuples(pairs, st.lists(pairs, max_size=6), st.just(first_leb)),
            "Items that are level need not be equal.",
        ),
        PlantedBugs(
            build_kdtree_loop,
            "build_kdtree_correct",
            [
                ("partial(ith_leb, axis)", "partial(ith_leb, 0)"),
                ("next_axis, after)", "next_axis, tuple(p for p in after if p != median))"),
            ],
            [build_kdtree, contents],
            "Each half of the theorem finds one.",
        ),
    ],
    "search": [
        Proof("nearest_ignores_worse", 2, "The tactic `rearrange` proves permutations."),
        Twin(
            delete_max,
            st.tuples(st.just(first), st.lists(pairs, max_size=6)),
            "The other items must come back in Coq's order.",
        ),
        PlantedBugs(
            can_prune,
            "knn_search_with_correct",
            [
                ("peek_max(partial(D, query), pq)", "min(pq, key=partial(D, query))"),
                ("top) < D(", "top) > D("),
            ],
            [build_kdtree, knn_search_with, manhattan_dist, near_first],
            "Both prune too much, and one only when `K` is above 1.",
        ),
    ],
    "vote": [
        Proof("count_two", 2, "Use `count_cons`, and take cases with `Nat.eqb_spec`."),
        Twin(is_plurality, st.tuples(labels, votes), "The list may be empty."),
        PlantedBugs(
            plurality,
            "plurality_spec",
            [("winner = None", "pass"), ("== highest:", "<= highest:")],
            [plurality],
            "Each direction of the theorem finds one.",
        ),
    ],
    "theorems": [
        Proof("remove_row_spec", 2, "Take the same cases as the function does."),
        Twin(
            remove_rows,
            st.tuples(rows.map(lambda near: near[:2]), rows),
            "A row may occur several times.",
        ),
        PlantedBugs(
            is_nearest_set,
            "is_nearest_set_spec",
            [("len(near) != min", "len(near) > min"), ("reach <= D", "reach < D")],
            [is_nearest_set, manhattan_dist],
            "One accepts too much, and the other too little.",
        ),
    ],
    "ties": [
        Proof("seating_bounds", 3, "`complete_bag` gives the labels that got no seat."),
        Twin(
            kth_distance,
            st.tuples(st.just(manhattan_dist), st.integers(1, 5), rows, st.tuples(nats)),
            "`K` is at least 1, and there may be fewer rows than that.",
        ),
        PlantedBugs(
            must_win,
            "is_determined_spec",
            [("< fewest", "<= fewest"), ("monus(seats, len(tied) - count(tied, c))", "0")],
            [is_determined, manhattan_dist],
            "With few rows, you can list every valid nearest set.",
        ),
    ],
    "floats": [
        Proof("scaling_keeps_order", 3, "Look up `Nat2Z.inj_le`, `Zle_Qle` and `Qmult_le_l`."),
        PlantedBugs(
            embed,
            "embedding_exists",
            [("math.lcm(*{", "max(1, 1, *{"), ("shift = max(", "shift = min(")],
            [embed],
            "Floats alone cannot show one of them, so draw fractions.",
        ),
    ],
    "robustness": [
        Proof("manhattan_is_metric", 3, "For the triangle inequality, use induction on `k`."),
        Twin(vote_lead, st.tuples(votes, labels), "Subtraction of naturals stops at 0."),
        PlantedBugs(
            within_margin,
            "margin_bound",
            [("2 * t + a < b", "t + a < b"), ("2 * t + a < b", "2 * t + a <= b")],
            [manhattan_dist, margin_certifies],
            "On a small grid, you can try every `z`.",
        ),
    ],
    "checkers": [
        Proof("all_pairs_spec", 3, "The checker of predictions tests the distances by it."),
        PlantedBugs(
            generated.precedes,
            "check_prediction_sound",
            [("(i < j)", "(i != j)"), ("return False", "return True")],
            [generated.check_prediction, generated.make_index],
            "Start from this chapter's first example, and list the neighbours in a wrong order.",
        ),
    ],
    "extraction": [
        Proof("maximum_ge", 1, "The list is taken apart by `fold_right`, which `simpl` runs."),
        Twin(
            primitives.maximum,
            st.tuples(st.lists(st.integers(-6, 6), max_size=4)),
            "Python's `max` differs from it in two ways.",
        ),
    ],
}


def table(chapter: str) -> str:
    lines = [f"| `{each.file}` | {each.points} | {each.task} |" for each in CHAPTERS[chapter]]
    return "\n".join([f"| file in `{chapter}/` | points | task |", "|---|---|---|", *lines]) + "\n"
