"""Euclidean 1-NN, exactly: project the query onto where each enemy beats all friends.

This is the region-based attack of Yang, Rashtchian, Wang and Chaudhuri (2020), with the screening
of Wang, Liu, Yi, Zhou and Hsieh (2019).
"""

import math
from contextlib import suppress

import numpy as np

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.radius.bracket import WORTHWHILE, OutOfTime
from verified_knn.robustness.radius.knn.emptiness import shadowed
from verified_knn.robustness.radius.knn.geometry import Projection, QueryGeometry, Region

_SCREENING_FRIENDS = 3


def nearest_cell(geometry: QueryGeometry) -> float:
    """Find the best example, and return a lower bound on the radius in the geometry's units."""
    bracket = geometry.bracket
    bounds, untried = np.zeros(len(geometry.enemies)), np.arange(len(geometry.enemies))
    with suppress(OutOfTime):
        bounds = geometry.single_bounds(geometry.enemies, geometry.friends[:1])[:, 0]
        # The first round nearly always ends it. Another is needed only if the model refuses the
        # best cell, as scikit-learn's may where an enemy and a friend are the same point.
        while (best := _best_cell(geometry, bounds, untried)) is not None:
            place, region, projection = best
            if geometry.enter(region, projection) is None or bracket.seconds_left <= 0:
                break
            untried = untried[untried != place]
    return float(bounds.min(initial=math.inf))


def _best_cell(
    geometry: QueryGeometry, bounds: Floats, places: Ints
) -> tuple[int, Region, Projection] | None:
    """The nearest cell among the enemies at `places`. It raises their `bounds` as it goes."""
    best, cutoff = None, geometry.farthest_move
    while len(places := places[bounds[places] < cutoff]):
        first = bounds[places].argmin()
        place, places = places[first], np.delete(places, first)
        region = Region((int(geometry.enemies[place]),), geometry.friends)
        found = shadowed(geometry, region) or geometry.project(region, cutoff)
        bounds[place] = max(bounds[place], found.lower)
        if found.move is not None:
            cutoff = min(cutoff, WORTHWHILE * geometry.bracket.size(found.move))
            if best is None:
                places = places[bounds[places] < cutoff]
                guarded = geometry.guarded_bounds(geometry.enemies[places], excuses=0)
                bounds[places] = np.maximum(bounds[places], guarded)
            best = int(place), region, found
        # The friends that held this enemy back are likely to hold back the others.
        places = places[bounds[places] < cutoff]
        if len(places) and (blockers := found.blockers[:_SCREENING_FRIENDS]):
            screened = geometry.single_bounds(geometry.enemies[places], np.array(blockers)).max(
                axis=1
            )
            bounds[places] = np.maximum(bounds[places], screened)
        if best is not None and geometry.bracket.seconds_left <= 0:
            break
    return best
