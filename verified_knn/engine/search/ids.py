"""The three numbers of a row of an index, and the ways between them.

Its *id* is the user's name for it, and never changes. Its *position* counts the living rows before
it, so that a changed index answers as a fresh one would. Its *slot* also counts the rows that were
removed since the last full rebuild, so that a small change renumbers nothing. All three rise
together, and in a fresh index they are equal.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Bools, Ints
from verified_knn.engine.table.convert import require_unmasked

_NONE = np.zeros(0, np.int64)
_ROWS_PER_SEARCH = 16  # a table of this many rows costs as much as one binary search


class RowIds:
    """The ids in `slots` slots, of which the rising `gone` have been removed. It never changes.

    The first slots have the `listed` ids, and the others have the last ids before `next_id`.
    """

    def __init__(self, slots: int, next_id: int, listed: Ints = _NONE, gone: Ints = _NONE) -> None:
        self.slots, self.next_id, self.gone, self._listed = slots, next_id, gone, listed
        self.living, self._shift = slots - len(gone), next_id - slots

    def with_more(self, count: int) -> "RowIds":
        return RowIds(self.slots + count, self.next_id + count, self._listed, self.gone)

    def without(self, slots: Ints) -> "RowIds":
        gone = np.sort(np.concatenate([self.gone, slots]), kind="stable")
        return RowIds(self.slots, self.next_id, self._listed, gone)

    def renumbered(self) -> "RowIds":
        """Return the same ids without the removed rows, so that slots are positions again."""
        return RowIds(self.living, self.next_id, self.all) if len(self.gone) else self

    @cached_property
    def all(self) -> Ints:
        """The id at each position."""
        later = np.arange(len(self._listed) + self._shift, self.next_id)
        return np.delete(np.concatenate([self._listed, later]), self.gone)

    def at(self, positions: Ints) -> Ints:
        """Return the ids at these positions."""
        if self.next_id == self.living:
            return positions
        if self._wants_table("all", positions):
            return self.all.take(positions)
        slots, listed = self.slots_at(positions), self._listed
        if len(listed) == 0:
            return slots + self._shift
        return np.where(slots < len(listed), listed.take(slots, mode="clip"), slots + self._shift)

    def slots_at(self, positions: Ints) -> Ints:
        return positions + self._living_before_gone.searchsorted(positions, "right")

    def positions_of(self, slots: Ints) -> Ints:
        """Return the positions of the living rows in these slots."""
        if len(self.gone) == 0:
            return slots
        if self._wants_table("_positions", slots):
            return self._positions.take(slots)
        return slots - self.gone.searchsorted(slots)

    def read(self, given: Any, name: str | None = None) -> Ints:
        """Return the slots of one id or any collection of them, each once and rising.

        Raises a ValueError unless every id is that of a living row. `name` is the argument's, if
        the ids are not those of a change.
        """
        ids = _read_ids(given, self.next_id, name)
        if self.next_id == self.living:
            return ids
        slots, is_living = self._find(ids)
        if not is_living.all():
            raise _unknown_id(int(ids[is_living.argmin()]), self.next_id, name)
        return slots

    def read_allowed(self, given: Any) -> Ints:
        """Return the slots of some ids, as `read` does, or of the living rows in a mask by id."""
        if isinstance(given, list | tuple) and given and isinstance(given[0], bool | np.bool_):
            given = np.array(given) if np.array(given).dtype == bool else given
        require_unmasked(given, "allowed")
        if not hasattr(given, "__array__") or (mask := np.asarray(given)).dtype != bool:
            return self.read(given, "allowed")
        if mask.shape != (self.next_id,):
            raise ValueError(
                f"allowed is a Boolean mask of shape {mask.shape}, but needs one entry for each of "
                f"the {self.next_id:,} ids given out so far."
            )
        if self.next_id == self.living:
            return mask.nonzero()[0]
        slots, is_living = self._find(mask.nonzero()[0])
        return slots[is_living]

    def _find(self, ids: Ints) -> tuple[Ints, Bools]:
        """Return the slots of ids that have been given out, and whether their rows are living."""
        slots, is_listed = find(self._listed, ids)
        is_later = ids - self._shift >= len(self._listed)
        slots[is_later] = ids[is_later] - self._shift
        return slots, (is_listed | is_later) & ~find(self.gone, slots)[1]

    @cached_property
    def _living_before_gone(self) -> Ints:
        return self.gone - np.arange(len(self.gone))

    @cached_property
    def _positions(self) -> Ints:
        runs = np.diff(self.gone, prepend=0, append=self.slots)
        return np.arange(self.slots) - np.arange(len(runs)).repeat(runs)

    def _wants_table(self, name: str, asked: Ints) -> bool:
        """Return whether to use the table `name` of every row: if it exists, or many are asked."""
        return asked.size * _ROWS_PER_SEARCH > self.slots or name in vars(self)


def find(rising: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Return where each of `wanted` is in `rising`, and whether it is there."""
    places = rising.searchsorted(wanted)
    if len(rising) == 0:
        return places, np.zeros(wanted.shape, bool)
    return places, rising.take(places, mode="clip") == wanted


def _read_ids(given: Any, next_id: int, name: str | None) -> Ints:
    require_unmasked(given, "the ids")
    if isinstance(given, Iterable) and not hasattr(given, "__array__"):
        # Through objects, since numpy would read True as 1 beside a number.
        given = np.array(given if isinstance(given, str | bytes) else list(given), object)
    ids = np.asarray(given).reshape(-1)
    if ids.dtype.kind not in "iu":
        for each in ids.tolist() if ids.dtype.kind not in "mM" else ids:
            if isinstance(each, bool | np.timedelta64) or not isinstance(each, int | np.integer):
                advice = " For a mask, pass `ids[mask]`." * isinstance(each, bool | np.bool_)
                raise ValueError(
                    f"An id must be a whole number, but {brief(each)} was given.{advice}"
                )
    if not (ids[1:] > ids[:-1]).all():
        ids = np.sort(ids)
        ids = ids[np.append(True, ids[1:] != ids[:-1])]
    if len(ids) and (ids[0] < 0 or ids[-1] >= next_id):
        raise _unknown_id(int(ids[(ids < 0) | (ids >= next_id)][0]), next_id, name)
    return ids.astype(np.int64)


def _unknown_id(given: int, next_id: int, name: str | None) -> ValueError:
    cause = f"the ids given out so far are 0 to {next_id - 1}"
    if 0 <= given < next_id:
        cause = "it has been removed"
    if name is not None:
        return ValueError(f"{name} has the id {brief(given)}, which is no row's: {cause}.")
    return ValueError(f"No row has the id {brief(given)}: {cause}. Nothing was changed.")
