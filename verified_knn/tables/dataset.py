"""A file's rows in memory, and what a summary says about them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import define, evolve, field

from verified_knn._text.words import counted, listed, quoted
from verified_knn.spec.certificates.preparation import Recipe
from verified_knn.tables.cells import Cells
from verified_knn.tables.options import TableOptions
from verified_knn.tables.roles import MOST_NAMES_SHOWN, Roles
from verified_knn.tables.sheet import Sheet

if TYPE_CHECKING:
    from verified_knn.tables.prepare import Encoder


@define(eq=False, slots=False, repr=False)
class Dataset:
    """What `read_table` returns: a file's rows, but for those that `missing` dropped.

    `print` gives the summary that the commands print, with any notes and warnings.

    Attributes:
        notes: Sentences on the choices that were made in reading the file.
        dropped: How many rows were dropped.
    """

    sheet: Sheet
    roles: Roles
    asked: TableOptions
    cells: Cells
    dropped: int = 0
    notes: list[str] = field(factory=list)
    training: "Dataset | None" = None
    warnings: list[str] = field(factory=list)
    dominance: list[str] = field(factory=list)  # warnings that depend on the metric
    places: int | None = None  # the decimal places of a training file, if it fits as written
    spellings: dict[int, dict[str, str]] = field(factory=dict)  # those merged, by column
    is_dense: bool = False  # whether even a very sparse file must be

    def __len__(self) -> int:
        return len(self.cells.rows)

    @cached_property
    def X(self) -> Any:
        """(n, d) The prepared features, with the numeric ones first and then each category's.

        They are an `ExactArray` if the training file's numbers fit as written, and otherwise an
        array of doubles. A wide LIBSVM file gives either in sparse form.
        """
        return self.encoder.points(self.cells)

    @property
    def y(self) -> Any:
        """(n,) The labels as text, or with `regress` as doubles. A missing one is "" or NaN."""
        return self.cells.labels.cells() if self.cells.targets is None else self.cells.targets

    @property
    def rows(self) -> Any:
        """(n,) Each row's number in the file, from 0, as in the column `row` of the commands."""
        return self.cells.rows

    @property
    def ids(self) -> dict[str, Any]:
        """A dict from the name of each identifier column (see the option `id`) to its cells."""
        names = (self.sheet.names[column] or str(column + 1) for column in self.roles.ids)
        return dict(zip(names, self.cells.ids, strict=True))

    @property
    def id_names(self) -> list[str]:
        """The identifiers' names in the file, with "" for one that has none."""
        return [self.sheet.names[column] * self.sheet.has_names for column in self.roles.ids]

    @property
    def features(self) -> list[str]:
        """The names of the file's columns that are features, with the numeric ones first."""
        return [self.sheet.names[column] for column in self.roles.features]

    @cached_property
    def classes(self) -> list[str]:
        """The labels that occur, from the lowest: by value if all are numbers, else as text."""
        return [text for text in self.cells.labels.texts if text]

    @property
    def commonest(self) -> int:
        """The index in `classes` of the class with most rows."""
        return int(np.bincount(self.cells.labels.codes).argmax())

    @property
    def options(self) -> TableOptions:
        """The keywords that read the file in just this way, with nothing left to a guess."""
        sheet, roles = self.sheet, self.roles
        if self.training is not None or sheet.is_sparse:
            return self.asked
        assert roles.label is not None
        features, ids, categorical = (
            tuple(map(sheet.typed, columns))
            for columns in (sorted(roles.features), roles.ids, roles.categorical)
        )
        label = sheet.typed(roles.label)
        found = evolve(self.asked, **sheet.layout, ignore=())
        return evolve(found, label=label, features=features, id=ids, categorical=categorical)

    @cached_property
    def encoder(self) -> "Encoder":
        """The preparation, fitted on the training file at first use."""
        if self.training is not None:
            return self.training.encoder
        from verified_knn.tables.prepare import Encoder  # which loads the engine

        names = tuple(self.features[len(self.roles.numeric) :])
        recipe = Recipe(self.asked.scale, None, self.asked.missing, names)
        return Encoder(self.cells, recipe, self.places, self.is_dense)

    def describe(self) -> str:
        """Return a training file's size, label and features, for the summary."""
        names, label, used = self.sheet.names, self.roles.label, self.roles.features
        assert label is not None
        classes = counted(len(self.classes), "class", "classes")
        features = [names[column] for column in sorted(used)]
        shown = listed(features, MOST_NAMES_SHOWN)
        if len(features) > MOST_NAMES_SHOWN:
            shown = f"{listed(features[:3])}, ..., {listed(features[-2:])}"
        others = [names[j] or str(j + 1) for j in sorted(set(range(len(names))) - {label, *used})]
        return (
            f"{counted(len(self), 'row')}, {counted(len(features), 'feature')}, "
            f"{'the target' if self.asked.regress else classes} in column {quoted(names[label])}. "
            f"Features: {shown}"
            + (f". Not used: {listed(others, MOST_NAMES_SHOWN)}" if others else "")
        )

    def describe_preparation(self) -> list[str]:
        dropped = f"Dropped {counted(self.dropped, 'training row')} with missing values."
        return [dropped] * bool(self.dropped) + list(self.encoder.describe_steps())

    def summary(self) -> list[str]:
        reading = [self.encoder.describe_reading(), *self.describe_preparation()]
        return [f"Training data: {self.describe()}.", " ".join(reading)]

    def __repr__(self) -> str:
        return f"<Dataset of {counted(len(self), 'row')} from {self.sheet.path}>"

    def __str__(self) -> str:
        lines = [f"Queries: {counted(len(self), 'row')}, and {self.dropped:,} dropped."]
        if self.training is None:
            lines = self.summary()
        lines += [f"Note: {text}" for text in self.notes]
        return "\n".join(lines + [f"Warning: {text}" for text in self.warnings + self.dominance])
