"""`partial_fit` and `forget`: how a fitted estimator gains and loses rows.

A change is made on a shallow copy, whose attributes then replace the estimator's in one step. A
method that reads several of them works on a shallow copy too. So a refused change leaves no trace,
and another thread sees the estimator before a change or after it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from verified_knn._runtime.arrays import Array, Ints
from verified_knn.engine.internal import index_over, reserve_for_estimator
from verified_knn.estimators.metric import PRECOMPUTED

_FEW_GAPS = 256  # up to one gap in this many rows, copying the runs between them is quickest


def has_points(estimator: Any) -> bool:
    if PRECOMPUTED in (estimator.metric, getattr(estimator, "effective_metric_", None)):
        raise AttributeError("With metric='precomputed' the rows cannot change. Call `fit` again.")
    return True


class ChangingRows:
    """A subclass with something for each row overrides `partial_fit` and `_drop_targets`."""

    index_: Any
    fit: Callable[..., Any]
    _queries: Callable[..., Any]

    @available_if(has_points)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Add a copy of the rows X, under the next ids. The first call is `fit`. y is not used."""
        with self._change() as draft:
            if hasattr(draft, "index_"):
                draft._add_rows(X)
            else:
                draft.fit(X)
        return self

    @available_if(has_points)  # type: ignore[untyped-decorator]
    def forget(self, ids: ArrayLike) -> Self:
        """Remove the rows with these ids, and their labels or targets. The others keep their ids.

        If any id is not in `index_.ids`, or no row would be left, nothing is removed.
        """
        check_is_fitted(self)
        with self._change() as draft:
            searcher, positions = draft.index_.searcher.remove(ids)
            if len(searcher) == 0:
                raise ValueError(
                    f"Forgetting these {len(positions):,} rows would leave none, and a fitted "
                    "estimator needs one. Add the new rows first, or call `fit`."
                )
            draft._set_index(index_over(searcher, draft.index_))
            draft._drop_targets(positions)
        return self

    def _snapshot(self) -> Self:
        """The estimator as it is now, which no change will touch."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self).copy()
        return twin

    @contextmanager
    def _change(self) -> Iterator[Self]:
        with vars(self).setdefault("_changing", Lock()):
            # `before` keeps the old values alive, since freeing one could let another thread in.
            before, draft = vars(self).copy(), self._snapshot()
            yield draft
            changed = {n: it for n, it in vars(draft).items() if before.get(n, before) is not it}
            for name in before.keys() - vars(draft).keys():  # what can be derived again
                del vars(self)[name]
            vars(self).update(changed)

    def _set_index(self, index: Any) -> None:
        reserve_for_estimator(index)
        self.index_, self.n_samples_fit_ = index, index.shape[0]

    def _add_rows(self, X: ArrayLike, targets: Array | None = None) -> None:
        if X is None:
            raise ValueError("partial_fit needs the rows to add, but X is None.")
        table = self._queries(X, "the added rows")
        require_one_for_each(len(table), targets)
        self._set_index(index_over(self.index_.searcher.add(table), self.index_))

    def _drop_targets(self, positions: Ints) -> None:
        """The positions rise."""


def require_one_for_each(rows: int, targets: Array | None) -> None:
    if targets is not None and len(targets) != rows:
        raise ValueError(
            f"X has {rows} rows but y has {len(targets)}: inconsistent numbers of "
            "samples. Each row needs its own label."
        )


def without_rows(values: Array, positions: Ints) -> Array:
    """`np.delete` along the rows, for positions that rise."""
    if len(positions) * _FEW_GAPS > len(values):
        return np.delete(values, positions, axis=0)
    gaps = positions.tolist()
    runs = zip([-1, *gaps], [*gaps, len(values)], strict=True)
    return np.concatenate([values[gap + 1 : stop] for gap, stop in runs])
