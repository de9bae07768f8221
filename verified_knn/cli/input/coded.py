"""A column of text as its distinct texts and a number for each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from verified_knn.cli.input.cells import composed
from verified_knn.cli.input.numerals import looks_numeric, value_of
from verified_knn.cli.input.sheet import RowBlock


class Coded(NamedTuple):
    """A text may be listed twice, or belong to no row, except after `joined`."""

    texts: list[str]
    codes: Any

    @classmethod
    def read(cls, block: RowBlock, column: int) -> "Coded":
        texts, codes = block.distinct(column)
        return cls(list(map(composed, texts)), np.asarray(codes, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> "Coded":
        """With the texts in `natural_order`."""
        texts = natural_order({text for part in parts for text in part.in_use()})
        return cls(texts, np.concatenate([part.places_in(texts) for part in parts]))

    def rows(self, rows: Any) -> "Coded":
        return Coded(self.texts, self.codes[rows])

    def cells(self) -> list[str]:
        return list(map(self.texts.__getitem__, self.codes.tolist()))

    def in_use(self) -> list[str]:
        return [self.texts[code] for code in np.flatnonzero(np.bincount(self.codes)).tolist()]

    def is_among(self, texts: frozenset[str]) -> Any:
        return np.array([text in texts for text in self.texts], bool)[self.codes]

    def places_in(self, texts: Sequence[str]) -> Any:
        """For each row, or -1 where its text is not there."""
        place = {text: i for i, text in enumerate(texts)}
        return np.array([place.get(text, -1) for text in self.texts], np.int32)[self.codes]


def natural_order(texts: set[str]) -> list[str]:
    """By value if all are numbers, so that the lowest class is the one that a library would take.

    >>> natural_order({"10", "9", "-1"}), natural_order({"10", "9", "b"})
    (['-1', '9', '10'], ['10', '9', 'b'])
    """
    if not all(map(looks_numeric, texts)):
        return sorted(texts)
    return sorted(texts, key=lambda x: (value_of(x), x))
