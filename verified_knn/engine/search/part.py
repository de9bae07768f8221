"""One part of an index: a table that never changes, and a mask of the rows that were removed.

It has two ways to search, which give the same answers. The *compiled* one is used wherever its
kernels are loaded or cached. The *general* one, in NumPy and Python's integers, answers until the
time spent in it would have paid for compiling them.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext, suppress
from copy import copy
from functools import cached_property
from itertools import count
from time import perf_counter
from typing import Any, Self, TypeVar

import numpy as np

from verified_knn._runtime.arrays import Ints
from verified_knn._runtime.cache import NotCompiled
from verified_knn._runtime.jit import Budget, compiles, compiling
from verified_knn.engine.filters.choice import (
    needs_no_trial,
    precisions_for,
    projecting,
    scanning_in,
)
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.scan import Scan
from verified_knn.engine.float_mode import (
    flush_error,
    flushes_to_zero,
    has_tiny,
    is_usual_mode,
    require_rounding_to_nearest,
)
from verified_knn.engine.metrics import Metric
from verified_knn.engine.search.knn import KnnOptions, PreparedSearch, find_nearest
from verified_knn.engine.search.layout import Layout, copy_rows
from verified_knn.engine.search.metric_layouts import build_layout, is_searched_sparse
from verified_knn.engine.search.nearest import Nearest, stack_nearest
from verified_knn.engine.search.pipeline import MANY_QUERIES
from verified_knn.engine.search.radius import Balls, RadiusSearch
from verified_knn.engine.table.rows import TRAINING, Rows, SparseRows, arrays_of

Answer = TypeVar("Answer")

_BUDGET = Budget(3.0)
_SECONDS_A_CELL = 1e-9  # in the general way, for each query
_LARGE = 2**23  # cells, from which on a table is worth compiling for while it is built
_SINGLES_TO_PREPARE, _MOST_PREPARED = 16, 128  # the second is the largest K
_MOST_KEPT = 8  # kinds of prepared search
_EVERY = slice(None)


class Part:
    """A table that takes queries as `Table.rows`, and answers with its own row numbers and lengths.

    Attributes:
        size: The number of its rows, with the removed ones.
        removed: Those rows, rising. No search finds or counts them.
        among: If it is set, the only rows that a search finds or counts, rising.
    """

    def __init__(
        self,
        rows: Rows,
        metric: Metric,
        algorithm: str,
        leaf_size: int | None,
        saved: Layout | None = None,
    ) -> None:
        """Keep a copy of the rows, of which there must be one or more, or their `saved` layout."""
        self.metric, self.size, self.removed = metric, len(rows), np.empty(0, np.int64)
        self.among: Ints | None = None
        self._cells = math.prod(rows.shape)
        if is_searched_sparse(rows, metric):
            algorithm = "brute"
            if isinstance(rows, SparseRows):
                self._cells = len(rows.values) + len(rows)
        if algorithm == "auto":
            algorithm = needs_no_trial(rows.shape, metric) or algorithm
        self._options = algorithm, leaf_size
        # By whether they are compiled. Every mask shares the first, and has its own second.
        self._unmasked: dict[bool, Layout] = {}
        self._layouts: dict[bool, Layout] = {}
        # By K and by whether they take a mask: those that are not in use.
        self._prepared: dict[tuple[int, bool], list[PreparedSearch]] = {}
        self._singles = count()
        self._copy: list[Rows] = [rows] if isinstance(rows, SparseRows) else []
        is_large = self._cells >= _LARGE and compiles() is None
        # The general way would read all of a large file into this process's own memory.
        self._must_compile = saved is not None and self._cells >= _LARGE
        if saved is not None:
            self._unmasked[True] = saved
        elif compiles() is not False:
            with suppress(NotCompiled), compiling(True) if is_large else nullcontext():
                self._unmasked[True] = build_layout(rows, metric, True, *self._options)
                if is_large:
                    self.nearest(rows[:1], 1, KnnOptions())
        if not self._unmasked and not self._copy:
            self._copy = [copy_rows(rows)]

    def __len__(self) -> int:
        return self.size - len(self.removed) if self.among is None else len(self.among)

    @property
    def rows(self) -> Rows:
        """All the rows, as they were given."""
        return self._copy[0] if self._copy else self._unmasked[True].rows()

    @rows.setter
    def rows(self, rows: Rows) -> None:
        """Spare it the reading back, with the same rows in an array that nobody will write to."""
        self._copy[:] = [rows]

    @property
    def known_algorithm(self) -> str:
        """The search in use: "kd_tree", "brute", or "auto" until a trial has chosen."""
        if (layout := self._unmasked.get(True)) is None:
            return self._options[0]
        return "kd_tree" if isinstance(layout.filter, KDTree) else "brute"

    @property
    def algorithm(self) -> str:
        """The compiled search, "kd_tree" or "brute". Where nothing may be compiled, the latter."""
        if self.known_algorithm == "auto" and compiles() is not False:
            with compiling(True):
                self._layout(True)
        return self.known_algorithm.replace("auto", "brute")

    def without(self, rows: Ints) -> Self:
        """Return a part that shares this filter, with these living rows removed too."""
        part = copy(self)
        part.removed = np.sort(np.concatenate([self.removed, rows]), kind="stable")
        part._layouts = {way: it.without(rows) for way, it in self._layouts.copy().items()}
        part._prepared, part._singles = {}, count()
        return part

    def only(self, rows: Ints) -> Self:
        """Return a part that shares this filter, and finds only these rising living rows."""
        part = object.__new__(type(self))
        vars(part).update(vars(self), among=rows, _layouts={})
        return part

    def is_worth_copying(self, m: int) -> bool:
        """Return whether m queries would be quicker in a new part of only the searched rows."""
        if 4 * len(self) > self.size or m < MANY_QUERIES:
            return False
        return self.known_algorithm != "kd_tree" or m * self.size > 32 * len(self) ** 2

    def project(self) -> None:
        """Let a compiled scan keep its points in fewer coordinates too, if queries gain by it."""
        if (layout := self._unmasked.get(True)) is not None and isinstance(layout.filter, Scan):
            with compiling(True):
                layout.filter.project()

    def complete_layout(self) -> Layout | None:
        """Return the unmasked compiled layout with any projection, or None if none may be built."""
        if compiles() is not False:
            with compiling(True):
                self._layout(True)
            self.project()
        return self._unmasked.get(True)

    def nearest(self, queries: Rows, K: int, options: KnnOptions, threads: int = 1) -> Nearest:
        """Find each query's first K living rows by (distance, row). There must be so many."""
        is_single = len(queries) == 1 and not options.with_levels and options.labels is None
        if is_single and (found := self._find_prepared(queries, K)):
            return found

        def find(layout: Layout, some: slice) -> Nearest:
            if some is _EVERY:
                return find_nearest(layout, queries, K, options, threads)
            within = None if options.within is None else options.within[some]
            return find_nearest(layout, queries[some], K, options._replace(within=within), threads)

        return self._answer(len(queries), find, stack_nearest)

    def within(
        self,
        queries: Rows,
        balls: Balls,
        threads: int,
        ask: Callable[[RadiusSearch], Answer],
        join: Callable[[list[Answer]], Answer],
    ) -> Answer:
        """Return what `ask` gets from a radius search. `join` stacks the answers to batches."""

        def find(layout: Layout, some: slice) -> Answer:
            return ask(RadiusSearch(layout, queries, balls, some, threads))

        return self._answer(len(queries), find, join)

    def _find_prepared(self, query: Any, K: int) -> Nearest | None:
        """Answer by a `PreparedSearch`, if one applies and single queries keep coming."""
        is_floats = type(query) is np.ndarray and query.dtype.char in "df"
        if not is_floats or compiles() is False or not is_usual_mode():
            return None
        key = K, self.among is not None
        try:
            idle = self._prepared.get(key)
            if (search := idle.pop() if idle else self._prepare(*key)) is None:
                return None
            found = search.find(query, self.among)
        except (NotCompiled, IndexError):  # the second if another thread has taken the last
            return None
        self._prepared.setdefault(key, []).append(search)
        return found

    def _prepare(self, K: int, has_mask: bool) -> PreparedSearch | None:
        # Until one has been prepared, it is tried only now and then.
        is_due = self._prepared or (next(self._singles) + 1) % _SINGLES_TO_PREPARE == 0
        if not is_due or K > _MOST_PREPARED:
            return None
        layout = (self._unmasked if has_mask else self._layouts).get(True)
        if layout is None or (placer := layout.bind_place()) is None:
            return None
        if len(self._prepared) >= _MOST_KEPT:
            self._prepared.clear()
        return PreparedSearch(layout, placer, K, has_mask)

    def _answer(
        self,
        m: int,
        find: Callable[[Layout, slice], Answer],
        join: Callable[[list[Answer]], Answer],
    ) -> Answer:
        """Return what `find` gives for all m queries, on the compiled or the general path."""
        require_rounding_to_nearest()
        if flushes_to_zero() and self._has_tiny:  # the mode may have changed since the build
            raise flush_error(TRAINING)
        if compiles() is not False:
            began = perf_counter()
            try:
                return find(self._layouts.get(True) or self._layout(True), _EVERY)
            except NotCompiled:
                if self._must_compile:
                    with compiling(True):
                        return find(self._layout(True), _EVERY)
                _BUDGET.spend(perf_counter() - began)
        if (m <= 1 and not _BUDGET.is_exceeded()) or compiles() is False:
            with _BUDGET.spending():
                return find(self._layout(False), _EVERY)
        answers: list[Answer] = []
        _BUDGET.share(
            max(m, 1),
            m * self._cells * _SECONDS_A_CELL,
            lambda some: answers.append(find(self._layout(True), some)),
            lambda some: answers.append(find(self._layout(False), some)),
        )
        return answers[0] if len(answers) == 1 else join(answers)

    def _layout(self, is_compiled: bool) -> Layout:
        if (layout := self._layouts.get(is_compiled)) is None:
            if (layout := self._unmasked.get(is_compiled)) is None:
                layout = build_layout(self.rows, self.metric, is_compiled, *self._options)
                self._unmasked[is_compiled] = layout
            layout = layout.without(self.removed) if self.among is None else layout.only(self.among)
            self._layouts[is_compiled] = layout
        return layout

    @cached_property
    def _has_tiny(self) -> bool:
        return any(map(has_tiny, arrays_of(self.rows)))


def warm_up(metric: Metric, is_sparse: bool) -> None:
    """Compile the searches under this metric, for rows of any dtype and width.

    A change can turn sparse rows into dense ones, or bring a new part that suits another filter.
    """
    narrow = np.array([[0.1, 0.3], [0.3, 0.1], [1e300, 0.1]])
    wide = np.eye(70, dtype=np.uint8)
    with compiling(True):
        _warm_up_search(narrow, metric, "kd_tree")
        for precision in precisions_for(metric):
            with scanning_in(precision), projecting():
                _warm_up_search(wide, metric, "brute")
        if is_sparse:
            _warm_up_search(SparseRows.from_dense(wide), metric, "brute")


def _warm_up_search(rows: Rows, metric: Metric, algorithm: str) -> None:
    """Search from queries that are in order, that tie, and that no estimate can hold."""
    part = Part(rows, metric, algorithm, None)
    for value in 0.2, 1.7e308:
        queries = np.full((64, rows.shape[1]), value)
        part.nearest(queries, len(part), KnnOptions())
    part.nearest(rows, len(part), KnnOptions())
    part.only(np.arange(1)).nearest(rows[:1], 1, KnnOptions())
    part.project()
