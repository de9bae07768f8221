"""The published methods for finding adversarial examples, behind one interface: `Attack`.

A step attack (`StepAttack`) spends the budget on one move, and returns that move even if the answer
stays.
"""

from verified_knn.robustness.attacks.direct import Direct
from verified_knn.robustness.attacks.gradient import KernelSubstitute, ProjectedGradient
from verified_knn.robustness.attacks.hard_label import HardLabel
from verified_knn.robustness.attacks.interface import Attack
from verified_knn.robustness.attacks.ledger import AttackResult
from verified_knn.robustness.attacks.papernot import PapernotTree
from verified_knn.robustness.attacks.region import RegionBased
from verified_knn.robustness.attacks.substitute import BlackBoxKernel, BlackBoxNet

__all__ = [
    "Attack",
    "AttackResult",
    "BlackBoxKernel",
    "BlackBoxNet",
    "Direct",
    "HardLabel",
    "KernelSubstitute",
    "PapernotTree",
    "ProjectedGradient",
    "RegionBased",
]
