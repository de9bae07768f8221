"""The rows of one state of an index, as a list of parts, and the changes that give a new state.

A fresh index has one part. Added rows become a small part at the end, and a removed row is masked
in its part. A change rebuilds whatever has grown too ragged, and a search never does.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from verified_knn._runtime.arrays import Ints
from verified_knn.engine.metrics import Metric
from verified_knn.engine.search.ids import RowIds, find
from verified_knn.engine.search.merge import Whole
from verified_knn.engine.search.own_rows import OwnRows
from verified_knn.engine.search.part import Part, warm_up
from verified_knn.engine.table.rows import Rows, SparseRows, kind_of
from verified_knn.engine.table.table import Table, join_tables


class BuildOptions(NamedTuple):
    algorithm: str
    leaf_size: int | None


class Member(NamedTuple):
    """A part, and its place in the index."""

    part: Part
    slots: Ints | None  # of each of its rows, rising. None where they are the rows' own numbers
    original: Rows | None  # as in `Table`
    kind: object  # only parts of one `kind_of` are ever joined

    def slots_of(self, rows: Ints) -> Ints:
        return rows if self.slots is None else self.slots.take(rows)

    def rows_in(self, slots: Ints) -> Ints:
        """Return those of the part's rows that are in these rising slots."""
        if self.slots is None:
            return slots[slots < self.part.size]
        rows, is_here = find(self.slots, slots)
        return rows[is_here]

    def living_rows(self) -> Ints:
        return np.delete(np.arange(self.part.size), self.part.removed)


class Parts:
    """Rows with ids, which never change: `add` and `remove` return a new object."""

    def __init__(self, table: Table, metric: Metric, options: BuildOptions) -> None:
        self.metric, self.schema, self.options = metric, table.schema, options
        self._empty = table[np.arange(0)]  # added rows are stored as these were, if they can be
        self._noun, self._is_warm = "training rows", False
        members, n = [], len(table)
        if n:
            part = Part(table.rows, metric, *options)
            original = None if table.original is None else table.original.copy()
            members.append(Member(part, None, original, kind_of(table.rows)))
        self._hold(members, RowIds(n, n))

    def _hold(self, members: list[Member], ids: RowIds) -> None:
        self._members, self.ids = sorted(members, key=lambda it: -len(it.part)), ids
        self._is_one_part = len(members) == 1 and len(ids.gone) == 0  # whose rows are the positions

    def __len__(self) -> int:
        return self.ids.living

    @property
    def parts(self) -> list[Part]:
        """The parts, the largest first."""
        return [member.part for member in self._members]

    @property
    def algorithm(self) -> str:
        """The search of the largest part, which may have to run a trial to choose it."""
        return self._members[0].part.algorithm if self._members else "brute"

    @property
    def known_algorithm(self) -> str:
        """`algorithm`, or "auto" if it has not been chosen yet."""
        return self._members[0].part.known_algorithm if self._members else "brute"

    @property
    def table(self) -> Table:
        """The living rows."""
        if self._is_one_part:
            return self._table_of(self._members[0])
        return self._join([self._living(member) for member in self._members])[0]

    def warm_up(self) -> None:
        """Do now, and at each change, all the compiling and building that a search could need."""
        warm_up(self.metric, isinstance(self._empty.rows, SparseRows))
        self._is_warm = True
        for part in self.parts:
            part.project()

    # Changes

    def add(self, table: Table) -> Self:
        """Return a state that also has these rows, as its schema read them, under the next ids."""
        if len(table) == 0:
            return self
        table, ids = join_tables([self._empty, table]), self.ids.with_more(len(table))
        kind, added = kind_of(table.rows), (table, np.arange(self.ids.slots, ids.slots))
        kept = [member for member in self._members if member.kind != kind]
        alike = [member for member in self._members if member.kind == kind]
        # A part stays if the smaller ones are far smaller, so there are never many.
        smaller = sum(len(member.part) for member in alike) + len(table)
        while alike and _is_few(smaller := smaller - len(alike[0].part), alike[0].part):
            kept.append(alike.pop(0))
        pieces = [*map(self._living, alike), added]
        if alike and alike[0] is self._members[0]:  # which is most of a full rebuild
            return self._rebuilt(kept, ids, {kind: pieces})
        return self._with([*kept, self._build(*self._join(pieces), kind)], ids)

    def remove(self, given: Any) -> tuple[Self, Ints]:
        """Return a state without the rows of the `given` ids, and their rising positions."""
        slots = self.ids.read(given)
        if len(slots) == 0:
            return self, slots
        members, ids = [], self.ids.without(slots)
        for member in self._members:
            if len(rows := member.rows_in(slots)) < len(member.part):
                part = member.part.without(rows) if len(rows) else member.part
                members.append(member._replace(part=part))
        is_tidy = members and _is_few(len(ids.gone), members[0].part)
        changed = self._with(members, ids) if is_tidy else self._rebuilt(members, ids, {})
        return changed, self.ids.positions_of(slots)

    def with_ids(self, ids: Ints, next_id: int) -> Self:
        """Return a state with the same rows under these ids, which must rise."""
        whole = self if self._is_one_part else self._rebuilt(self._members, self.ids, {})
        return self._with(whole._members, RowIds(len(ids), next_id, ids))

    def without_removed(self) -> tuple[Table, list[Member], RowIds]:
        """Return an empty table, the members and the ids, with no trace of a removed row."""
        members = []
        for member in self._members:
            if len(member.part.removed):
                member = self._build(*self._living(member), member.kind)
            if member.slots is not None:
                slots = self.ids.positions_of(member.slots)
                member = member._replace(slots=None if slots[-1] < len(slots) else slots)
            members.append(member)
        return self._empty, members, self.ids.renumbered()

    def holding(self, members: Sequence[tuple[Any, ...]], ids: RowIds) -> Self:
        """Return a state with the members and ids that `without_removed` gave."""
        return self._with([Member(*member) for member in members], ids)

    def _rebuilt(
        self, members: list[Member], ids: RowIds, pieces: dict[object, list[tuple[Table, Ints]]]
    ) -> Self:
        """Rebuild the members' living rows and the further `pieces` into one part of each kind."""
        for member in members:
            pieces.setdefault(member.kind, []).append(self._living(member))
        rebuilt = []
        for kind, alike in pieces.items():
            table, slots = self._join(alike)
            alike.clear()  # the build needs their memory
            slots = np.arange(len(slots)) if len(pieces) == 1 else ids.positions_of(slots)
            rebuilt.append(self._build(table, slots, kind))
        return self._with(rebuilt, ids.renumbered())

    def _build(self, table: Table, slots: Ints, kind: object) -> Member:
        """Build a part of these rows, to which nobody may write afterwards."""
        part = Part(table.rows, self.metric, *self.options)
        if part.known_algorithm == "kd_tree":  # which is slow to read its rows back
            part.rows = table.rows
        return Member(part, None if slots[-1] < len(slots) else slots, table.original, kind)

    def _with(self, members: list[Member], ids: RowIds) -> Self:
        changed = copy(self)
        changed._noun = "living rows"
        changed._hold(members, ids)
        for part in changed.parts if self._is_warm else ():
            part.project()
        return changed

    # Reading rows back

    @property
    def _whole(self) -> Whole:
        return Whole(self.metric, self._rows_at)

    def _positions(self, member: Member, rows: Ints) -> Ints:
        return self.ids.positions_of(member.slots_of(rows))

    def _rows_at(self, positions: Ints) -> Rows:
        """Return the rows at these positions, which must rise."""
        slots, pieces = self.ids.slots_at(positions), []
        for member in self._members:
            if len(rows := member.rows_in(slots)):
                pieces.append((Table(member.part.rows[rows]), member.slots_of(rows)))
        return self._join(pieces)[0].rows

    def _tables_of(self, own: OwnRows) -> Iterator[tuple[Ints, Table]]:
        """Yield the numbers of the queries and their rows, in order, in runs of one kind."""
        kinds, kind_at = [member.kind for member in self._members], np.zeros(len(self), np.int8)
        if len(set(kinds)) > 1:
            for member in self._members:
                kind_at[self._positions(member, member.living_rows())] = kinds.index(member.kind)
        ends = np.diff(kind_at[own.positions], prepend=-1, append=-1).nonzero()[0]
        for start, stop in pairwise(ends):
            is_all = stop - start == len(self)
            table = self.table if is_all else Table(self._rows_at(own.positions[start:stop]))
            yield np.arange(start, stop), table

    def _table_of(self, member: Member) -> Table:
        return self.schema.table(member.part.rows, member.original)

    def _living(self, member: Member) -> tuple[Table, Ints]:
        """Return a member's living rows, and their slots."""
        table, rows = self._table_of(member), member.living_rows()
        return table[rows] if len(rows) < len(table) else table, member.slots_of(rows)

    def _join(self, pieces: list[tuple[Table, Ints]]) -> tuple[Table, Ints]:
        """Put tables, each with its rising slots, into one in the order of the slots."""
        if len(pieces) < 2:
            return pieces[0] if pieces else (self._empty, np.arange(0))
        tables, numbers = zip(*sorted(pieces, key=lambda piece: piece[1][0]), strict=True)
        table, slots = join_tables(tables), np.concatenate(numbers)
        if all(before[-1] < after[0] for before, after in pairwise(numbers)):
            return table, slots
        order = slots.argsort(kind="stable")
        return table[order], slots[order]


def _is_few(changed: int, part: Part) -> bool:
    """Return whether so many rows can be masked or kept elsewhere without slowing the part.

    A tree's queries are so quick that they feel each row which they have to pass over or merge.
    """
    return changed * (64 if part.known_algorithm == "kd_tree" else 8) <= len(part)
