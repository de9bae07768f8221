"""Euclidean 1-NN, exactly: project the query onto where each enemy beats all friends.

This is the region-based attack of Yang, Rashtchian, Wang and Chaudhuri (2020), with the screening
of Wang, Liu, Yi, Zhou and Hsieh (2019).
"""

import math
from contextlib import suppress

import numpy as np

from verified_knn.engine.arrays import Floats, Ints
from verified_knn.robustness.norms import length
from verified_knn.robustness.radius.bracket import WORTHWHILE, OutOfTime
from verified_knn.robustness.radius.emptiness import shadowed
from verified_knn.robustness.radius.scene import Projection, Region, Scene

_SCREENING_FRIENDS = 3


def nearest_cell(scene: Scene) -> float:
    """Find the best example, and return a lower bound on the radius in the scene's units."""
    bracket = scene.bracket
    bounds, untried = np.zeros(len(scene.enemies)), np.arange(len(scene.enemies))
    with suppress(OutOfTime):
        bounds = scene.single_bounds(scene.enemies, scene.friends[:1])[:, 0]
        # The first round nearly always ends it. Another is needed only if the model refuses the
        # best cell, as scikit-learn's may where an enemy and a friend are the same point.
        while (best := _best_cell(scene, bounds, untried)) is not None:
            place, region, projection = best
            if scene.enter(region, projection) is None or bracket.seconds_left <= 0:
                break
            untried = untried[untried != place]
    return float(bounds.min(initial=math.inf))


def _best_cell(scene: Scene, bounds: Floats, places: Ints) -> tuple[int, Region, Projection] | None:
    """The nearest cell among the enemies at `places`. It raises their `bounds` as it goes."""
    best, cutoff = None, scene.farthest_move
    while len(places := places[bounds[places] < cutoff]):
        first = bounds[places].argmin()
        place, places = places[first], np.delete(places, first)
        region = Region((int(scene.enemies[place]),), scene.friends)
        found = shadowed(scene, region) or scene.project(region, cutoff)
        bounds[place] = max(bounds[place], found.lower)
        if found.move is not None:
            cutoff = min(cutoff, WORTHWHILE * length(found.move, scene.bracket.norm))
            if best is None:
                places = places[bounds[places] < cutoff]
                guarded = scene.guarded_bounds(scene.enemies[places], excuses=0)
                bounds[places] = np.maximum(bounds[places], guarded)
            best = int(place), region, found
        # The friends that held this enemy back are likely to hold back the others.
        places = places[bounds[places] < cutoff]
        if len(places) and (blockers := found.blockers[:_SCREENING_FRIENDS]):
            screened = scene.single_bounds(scene.enemies[places], np.array(blockers)).max(axis=1)
            bounds[places] = np.maximum(bounds[places], screened)
        if best is not None and scene.bracket.seconds_left <= 0:
            break
    return best
