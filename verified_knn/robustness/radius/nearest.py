"""Euclidean 1-NN, exactly: project the query onto where each enemy beats all friends.

This is the region-based attack of Yang, Rashtchian, Wang and Chaudhuri (2020), with the screening
of Wang, Liu, Yi, Zhou and Hsieh (2019).
"""

import math

import numpy as np

from verified_knn.robustness.norms import size
from verified_knn.robustness.radius.bracket import WORTHWHILE
from verified_knn.robustness.radius.emptiness import shadowed
from verified_knn.robustness.radius.scene import Projection, Region, Scene

_SCREENING_FRIENDS = 8


def nearest_cell(scene: Scene) -> float:
    """Find the best example, and return a lower bound on the radius in the scene's units."""
    bracket, enemies = scene.bracket, scene.enemies
    bounds = scene.single_bounds(enemies, scene.friends[:_SCREENING_FRIENDS]).max(axis=1)
    untried = np.ones(len(enemies), bool)
    # The first round nearly always ends it. Another is needed only if the model refuses the best
    # cell, as scikit-learn's may where an enemy and a friend are the same point.
    while bracket.example is None:
        best: tuple[int, Region, Projection] | None = None
        cutoff = scene.farthest_move
        for i in np.argsort(np.where(untried, bounds, np.inf))[: untried.sum()]:
            if bounds[i] >= cutoff or (best is not None and bracket.seconds_left <= 0):
                break
            region = Region((int(enemies[i]),), scene.friends)
            found = shadowed(scene, region) or scene.project(region, cutoff)
            bounds[i] = max(bounds[i], found.lower)
            if found.move is not None:
                best = i, region, found
                cutoff = min(cutoff, WORTHWHILE * float(size(found.move, bracket.norm)))
        if best is None:
            break
        untried[best[0]] = False
        scene.enter(*best[1:])
        if bracket.seconds_left <= 0:
            break
    return float(bounds.min(initial=math.inf))
