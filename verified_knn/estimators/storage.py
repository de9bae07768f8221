"""Pickles that keep opening in later releases."""

from typing import Any, ClassVar

from verified_knn._runtime.arguments import require_format


class VersionedPickle:
    """Pickle an estimator as a format number, its parameters and its other attributes.

    List it before `BaseEstimator`. What `_derived` names is left out, and must be made again on
    loading. A parameter that a later release adds takes its default.
    """

    _format: ClassVar[int] = 1
    _derived: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)  # type: ignore[attr-defined]
        # Beside the fit these hold scikit-learn's metadata requests, and whatever a user has set.
        others = {
            name: value
            for name, value in vars(self).copy().items()  # another thread may be changing them
            if name not in parameters and name not in self._derived
        }
        return {"format": self._format, "parameters": parameters, "fitted": others}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format(type(self).__name__, state, self._format)
        type(self).__init__(self, **state["parameters"])
        vars(self).update(state["parameters"] | state["fitted"])
