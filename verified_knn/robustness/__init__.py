"""How far a prediction is from flipping, and how to make that farther."""

from typing import TYPE_CHECKING

from verified_knn._lazy import lazy_names

if TYPE_CHECKING:
    from verified_knn.robustness.auditing import Audit as Audit
    from verified_knn.robustness.auditing import audit as audit
    from verified_knn.robustness.bounds import margin_bound as margin_bound
    from verified_knn.robustness.bounds import poisoning_bound as poisoning_bound
    from verified_knn.robustness.defenses import adversarial_pruning as adversarial_pruning
    from verified_knn.robustness.measures import accuracy_under_attack as accuracy_under_attack
    from verified_knn.robustness.measures import astuteness as astuteness
    from verified_knn.robustness.measures import correctly_classified as correctly_classified
    from verified_knn.robustness.measures import empirical_robustness as empirical_robustness
    from verified_knn.robustness.measures import robustness as robustness
    from verified_knn.robustness.radius import Radii as Radii
    from verified_knn.robustness.radius import robustness_radius as robustness_radius

# Names resolve on first use, so that the bounds and the radii load no attack or defense.
_HOMES = {
    "Audit": "auditing",
    "Radii": "radius",
    "accuracy_under_attack": "measures",
    "adversarial_pruning": "defenses",
    "astuteness": "measures",
    "audit": "auditing",
    "correctly_classified": "measures",
    "empirical_robustness": "measures",
    "margin_bound": "bounds",
    "poisoning_bound": "bounds",
    "robustness": "measures",
    "robustness_radius": "radius",
}

__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
