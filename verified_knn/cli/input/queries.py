"""A file of queries, which is never in memory whole.

A first pass finds its faults and how many digits it has, so that no answer is given before both
are known. A second pass hands out its blocks.
"""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np
from attrs import evolve

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.coded import Coded
from verified_knn.cli.input.columns.matching import match_roles, starts_with_a_query
from verified_knn.cli.input.dataset import BlockReader, Dataset, all_dropped_error, joined
from verified_knn.cli.input.formats import open_sheet
from verified_knn.cli.input.formats.delimited import DelimitedSheet
from verified_knn.cli.input.formats.libsvm import LibsvmSheet
from verified_knn.cli.input.numbers import Digits
from verified_knn.cli.input.numerals import looks_numeric, value_of
from verified_knn.cli.terminal import note, progress
from verified_knn.spec.certificates.preparation import MISSING

_MOST_UNSEEN = 1000  # texts to remember for a note


class QueryFile:
    """With `labelled`, every row needs its label.

    Attributes:
        size: The rows that get an answer.
        dropped: The rows that `--missing drop` leaves out.
        digits: Of the numeric features.
        has_labels: Whether any row has a label or a target.
    """

    @progress("Reading the queries")
    def __init__(self, path: Path, train: Dataset, labelled: bool = False) -> None:
        self._train, self._labelled, self._classes = train, labelled, set(train.classes)
        self.sheet = open_sheet(path, train.layout)
        if train.layout.header is None and starts_with_a_query(
            self.sheet, train.sheet, train.roles
        ):
            self.sheet = DelimitedSheet(self.sheet.source, evolve(train.layout, header=False))
        self.roles = match_roles(self.sheet, train.sheet, train.roles)
        if labelled and self.roles.label is None:
            assert train.roles.label is not None
            name = quoted(train.sheet.names[train.roles.label])
            raise InputError(f"{self.sheet.path} has no column {name} with the true labels.")

        self.size, self.dropped, self.has_labels = 0, 0, False
        self.digits: Digits
        self._unseen: dict[int | None, set[str]] = {}
        self._only: Dataset | None = None  # a file of one block need not be read again
        for position, part in enumerate(self._read()):
            self._only = None if position else part
            self.digits = self.digits.joined(part.digits) if position else part.digits
            self._survey(part)
        if not self.size:
            raise all_dropped_error(self.sheet)
        self._note_the_unseen()

    def batches(self) -> Iterator[Dataset]:
        for part in self._read() if self._only is None else [self._only]:
            if not self.digits.covers(part.digits):
                raise InputError(f"{self.sheet.path} changed while it was being read.")
            yield part

    def whole(self) -> Dataset:
        return joined(self.batches())

    def _read(self) -> Iterator[Dataset]:
        layout = self._train.layout
        reader = BlockReader(self.sheet, self.roles, layout, self._labelled, with_ids=True)
        for part in reader.read(self.sheet.blocks()):
            label = Coded(list(map(self._as_class, part.label.texts)), part.label.codes)
            yield evolve(part, label=label)

    def _as_class(self, label: str) -> str:
        """A label that is no class may spell one as another number, or say that there is none."""
        if label in self._classes:
            return label
        if label in MISSING and not self._labelled:
            return ""
        alike = self._classes_by_value.get(value_of(label), []) if looks_numeric(label) else []
        return alike[0] if len(alike) == 1 else label

    @cached_property
    def _classes_by_value(self) -> dict[Decimal, list[str]]:
        by_value: dict[Decimal, list[str]] = {}
        for label in filter(looks_numeric, self._classes):
            by_value.setdefault(value_of(label), []).append(label)
        return by_value

    def _survey(self, part: Dataset) -> None:
        self.size, self.dropped = self.size + len(part), self.dropped + part.dropped
        if part.targets is None:
            self.has_labels |= any(part.label.in_use())
        else:
            self.has_labels |= not np.isnan(part.targets).all()
        columns = [self.roles.label, *self.roles.categorical]
        ours, theirs = ([data.label, *data.categories] for data in (part, self._train))
        for column, found, known in zip(columns, ours, theirs, strict=True):
            unseen = self._unseen.setdefault(column, set())
            if len(unseen) < _MOST_UNSEEN:
                unseen |= set(found.in_use()).difference(known.texts)

    def _note_the_unseen(self) -> None:
        path = self.sheet.path
        if labels := sorted(self._unseen.pop(self.roles.label) - {""}):
            note(
                f"{path} has labels that no training row has, and so count as wrong: "
                f"{listed(labels)}."
            )
        for column, texts in self._unseen.items():
            if texts and column is not None:
                note(
                    f"{path}, column {quoted(self.sheet.names[column])}: no training row has "
                    f"{listed(sorted(texts))}, which is taken as equally far from every category."
                )
        if isinstance(self.sheet, LibsvmSheet) and self.sheet.has_other_indices:
            indices = self.sheet.indices
            note(
                f"{path} has indices outside the training file's, {indices[0]} to {indices[-1]}. "
                "Those values were left out."
            )
