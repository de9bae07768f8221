"""Reading a file of queries by its training file."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from itertools import chain

import numpy as np
from attrs import evolve

from verified_knn._text.words import listed, quoted
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.cells import CellReader, Cells, Coded
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.matching import match_roles, open_queries
from verified_knn.tables.options import Fault, TableError, TableOptions
from verified_knn.tables.source import Source
from verified_knn.tables.spellings import Spellings

_MOST_UNSEEN = 1000  # texts to remember for a note
_SPOOLED_FROM = 2**23  # bytes of parsed queries, beyond which they wait in a temporary file


class QueryFile:
    """A file of queries, parsed by the columns and spellings of `train`.

    All of it is parsed at once, so that every fault is found before any answer is given, and a
    large one then waits in a temporary file. Faults in its cells are added to `faults`. With
    `labelled`, every row needs its label.

    Attributes:
        size: The rows that get an answer.
        dropped: The rows that `--missing` leaves out.
        has_labels: Whether any row has a label or a target.
    """

    def __init__(
        self,
        source: Source,
        train: Dataset,
        options: TableOptions,
        faults: list[Fault],
        labelled: bool,
    ) -> None:
        self._train, self._options = train, options
        self.sheet = sheet = open_queries(source, train.sheet, options)
        if sheet.is_sparse and len(sheet.names) > len(train.sheet.names) and not options.features:
            self._add_indices()
        blocks = sheet.blocks()
        if (first := next(blocks, None)) is None:
            raise sheet.no_rows_error()
        self.roles = match_roles(sheet, first, train.sheet, train.roles, options)
        if labelled and self.roles.label is None:
            name = quoted(train.sheet.names[train.roles.label or 0])
            raise TableError(f"{sheet.path} has no column {name} with the true labels.")

        self.size, self.has_labels, self._count = 0, False, 0
        self._spool = tempfile.SpooledTemporaryFile(_SPOOLED_FROM)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._spellings = [
            Spellings(it.texts, options.spellings != "keep") for it in train.cells.texts
        ]
        self._unseen: list[set[str]] = [set() for _ in self._spellings]
        as_written = train.places is not None or train.cells.numbers.has_long_integer
        reader = CellReader(sheet, self.roles, options, labelled, as_written)
        for block in chain([first], blocks):
            cells, kept = reader.read(block, with_ids=True)
            if kept.any():
                self._keep(cells.select(kept), labelled)
        self.dropped = reader.size - self.size
        faults += reader.faults()
        if not (faults or self.size):
            raise TableError(reader.describe_no_rows())
        self.notes = [*sheet.notes, *self.roles.notes, *self._on_unseen()]

    def batches(self) -> Iterator[Dataset]:
        """Yield the rows a few megabytes at a time."""
        self._spool.seek(0)
        for _ in range(self._count):
            yield self._dataset(pickle.load(self._spool))

    def whole(self) -> Dataset:
        return self._dataset(Cells.joined([part.cells for part in self.batches()]))

    def _dataset(self, cells: Cells) -> Dataset:
        return Dataset(
            self.sheet, self.roles, self._options, cells, self.dropped, self.notes, self._train
        )

    def _keep(self, cells: Cells, labelled: bool) -> None:
        """Respell a block's texts as in training, note those that are new, and spool it."""
        labels, *categories = map(Coded.respelled, cells.texts, self._spellings)
        if not labelled:  # a marker that is no class says that the query has no label
            labels = labels.respelled(
                lambda x: x * (x not in MISSING or x in self._spellings[0].known)
            )
        cells = cells._replace(texts=[labels, *categories])
        pickle.dump(cells, self._spool, pickle.HIGHEST_PROTOCOL)
        self.size, self._count = self.size + len(cells.rows), self._count + 1
        self.has_labels |= (
            any(labels.counts()) if cells.targets is None else not np.isnan(cells.targets).all()
        )
        for unseen, coded, spellings in zip(
            self._unseen, cells.texts, self._spellings, strict=True
        ):
            if len(unseen) < _MOST_UNSEEN:
                unseen |= coded.counts().keys() - spellings.known

    def _on_unseen(self) -> Iterator[str]:
        path, (labels, *categories) = self.sheet.path, map(sorted, self._unseen)
        if labels := list(filter(None, labels)):
            shown = listed(labels)
            yield f"{path} has labels that no training row has, and so count as wrong: {shown}."
        for column, texts in zip(self.roles.categorical, categories, strict=True):
            if texts:
                yield (
                    f"{path}, column {quoted(self.sheet.names[column])}: no training row has "
                    f"{listed(texts)}, which is taken as equally far from every category."
                )

    def _add_indices(self) -> None:
        """Give LIBSVM training rows a column of zeros for each index that only the queries have."""
        train, new = self._train, range(len(self._train.sheet.names), len(self.sheet.names))
        train.sheet.share_indices(self.sheet)
        train.roles = evolve(train.roles, numeric=[*train.roles.numeric, *new])
        train.cells.numbers.doubles.resize(len(train), len(train.roles.numeric))
        for name in ("encoder", "X"):
            vars(train).pop(name, None)
