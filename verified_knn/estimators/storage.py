"""Pickles that keep opening in later releases."""

from typing import Any, ClassVar

from verified_knn.engine.arguments import require_format


class VersionedPickle:
    """Pickle an estimator as a format number, its parameters and its public fitted attributes.

    List it before `BaseEstimator`. Private attributes are left out, so whatever is kept in them
    must be derived again. A parameter that a later release adds takes its default.
    """

    _format: ClassVar[int] = 1

    def __getstate__(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)  # type: ignore[attr-defined]
        fitted = {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and not name.startswith("_")
        }
        return {"format": self._format, "parameters": parameters, "fitted": fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format(type(self).__name__, state, self._format)
        type(self).__init__(self, **state["parameters"])
        vars(self).update(state["fitted"])
