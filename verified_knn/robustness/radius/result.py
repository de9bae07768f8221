"""What `robustness_radius` returns."""

from typing import Any

from attrs import field, frozen

from verified_knn._runtime.arrays import Bools, Floats
from verified_knn.robustness.norms import Norm


@frozen(eq=False)
class Radii:
    """A bracket on the robustness radius of each of m queries.

    Attributes:
        lower: (m,) No smaller perturbation changes the answer. Infinite if none ever does.
        upper: (m,) The size of the example's perturbation, rounded up. Infinite without one.
        exact: (m,) Whether the bracket has closed: to a millionth of `upper`, or to what doubles
            can resolve between the example and the rows that decide. With `certify=True` the
            certificate format's definition of an exact bracket applies.
        examples: (m, d) Points at which the model itself answered otherwise, or tied.
            A row of NaN where there is none. An array of objects if a pipeline's queries have text.
        labels: The model's answer at each query; None on a tied vote.
        example_labels: Its answer at each example; None on a tied vote or without an example.
        norm: How perturbations were measured.
        method: How the brackets were found, in a few words.
        certificates: With `certify=True`, a certificate of each bracket for `verified-knn check`.
    """

    lower: Floats
    upper: Floats
    exact: Bools
    examples: Floats = field(repr=False)
    labels: list[Any] = field(repr=False)
    example_labels: list[Any] = field(repr=False)
    norm: Norm
    method: str
    certificates: list[dict[str, Any]] | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.lower)
