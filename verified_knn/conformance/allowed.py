"""All the answers that are allowed for one query, in a form that needs no arithmetic to check."""

from verified_knn import spec
from verified_knn.conformance.cases import Case
from verified_knn.conformance.rounding import Rounding, rankings


def nearest_sets(
    case: Case, query: int, rounding: Rounding | None
) -> list[tuple[list[int], list[int]]]:
    """Return the valid nearest sets of a query, as pairs of lists of rows (must, may).

    K rows are valid if, for some pair, they include all of `must` and lie within `may`.
    """
    pairs: list[tuple[set[int], set[int]]] = []
    for distances in rankings(case, query, rounding):
        keys = distances.keys
        edge = keys[spec.first_rows(distances, case.K)[-1]]
        must, may = {r for r in keys if keys[r] < edge}, {r for r in keys if keys[r] <= edge}
        if not any(other_must <= must and may <= other_may for other_must, other_may in pairs):
            pairs = [pair for pair in pairs if not (must <= pair[0] and pair[1] <= may)]
            pairs.append((must, may))
    return [(sorted(must), sorted(may)) for must, may in pairs]


def outcomes(case: Case, query: int, rounding: Rounding | None) -> list[int | None]:
    """Return the labels that some valid nearest set elects, with `None` for a tied vote."""
    y = case.y.tolist()
    found = [spec.possible_outcomes(d, y, case.K) for d in rankings(case, query, rounding)]
    return sorted(set().union(*found), key=lambda label: (label is None, label))
