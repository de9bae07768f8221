"""Finding the training file's columns in a file of queries: by name, or else by position."""

from attrs import evolve

from verified_knn._text.words import counted, listed, quoted
from verified_knn.tables.columns import ID, columns_of, is_named, notations_of
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.notation import BARE, Amount, Notation
from verified_knn.tables.options import TableError, TableOptions
from verified_knn.tables.roles import Roles, is_a_series, row_of_data
from verified_knn.tables.sheet import RowBlock, Sheet
from verified_knn.tables.source import Source

_SAMPLE_ROWS = 200


def open_queries(source: Source, training: Sheet, options: TableOptions) -> Sheet:
    """Open a file of queries, and decide from the training file whether it has a header.

    A first row of numbers that has none of the training file's names is a query.
    """
    sheet = open_sheet(source, options)
    if sheet.is_sparse != training.is_sparse:
        raise TableError(
            f"Only one of {training.path} and {sheet.path} is a LIBSVM file, so their columns "
            "cannot be matched. Save both in one format."
        )
    sheet.share_indices(training)
    if options.header is not None or not _starts_with_numbers(sheet):
        return sheet
    if not training.has_names:
        raise TableError(row_of_data(sheet, "Or pass --header.", [{"header": False}]))
    if any(name and sheet.names.count(name) == 1 for name in training.names):
        return sheet
    return open_sheet(source, evolve(options, header=False))


def match_roles(
    sheet: Sheet, first: RowBlock, training: Sheet, roles: Roles, options: TableOptions
) -> Roles:
    """Return the roles of the columns of `sheet`, a file of queries, given the training `roles`.

    `first` is its first block, which shows how it writes its numbers.
    """
    if sheet.is_sparse:
        return roles
    notes: list[str] = []
    if sheet.has_names and training.has_names:
        place = _by_name(sheet, training, roles)
    else:
        place = _by_position(sheet, training, roles, notes)
    ids = [place[column] for column in roles.ids if column in place]
    if not ids and sheet.has_names:  # queries often have an identifier that training rows lack
        others = sorted(set(range(len(sheet.names))) - set(place.values()))
        ids = [column for column in others if is_named(sheet.names[column], ID)][:1]

    columns = columns_of(sheet, [first], _SAMPLE_ROWS)
    known = {place[j]: notation for j, notation in roles.notations.items() if j in place}
    notations = notations_of(sheet, [columns[j] for j in known], options.decimal_comma)
    is_alike = sheet.layout.get("delimiter") == training.layout.get("delimiter")
    for j, (unit, mark, _) in notations.items():
        # A unit may stand in one file only. Percentages must have theirs, as 7% may be 7 or 0.07.
        units = {unit, known[j].unit}
        if not columns[j].counts or BARE not in units or any("%" in each for each in units):
            unit = known[j].unit
        notations[j] = Notation(
            unit, mark or (known[j].mark if is_alike else None), known[j].is_boolean
        )
    numeric, categorical = ([place[j] for j in some] for some in (roles.numeric, roles.categorical))
    label = None if roles.label is None else place.get(roles.label)
    return Roles(numeric, categorical, label, ids, notations, notes)


def _starts_with_numbers(sheet: Sheet) -> bool:
    numbers = sum(
        Amount.of(name) is not None for name in sheet.names if name and sheet.may_lack_header
    )
    return 2 * numbers >= len(sheet.names) and not is_a_series(sheet.names)


def _by_name(sheet: Sheet, training: Sheet, roles: Roles) -> dict[int, int]:
    """Map each training column that has a role to the query column of its name.

    A feature that the queries lack is a `TableError`.
    """
    owner: dict[int, int] = {}
    absent: list[str] = []
    for column in (*roles.features, roles.label, *roles.ids):
        assert column is not None
        if name := training.names[column]:
            at = sheet.find(name)
        else:  # row names can be found only by their place
            at = column if sheet.names[column : column + 1] == [""] else None
        is_found = at is not None and owner.setdefault(at, column) == column
        if not is_found and len(owner) + len(absent) < len(roles.features):
            absent.append(name)
    if absent:
        raise TableError(
            f"{sheet.path} has no column {listed(absent, 20)}, which the training file has. "
            f"Its columns are {listed(sheet.names, 20)}."
        )
    return {column: at for at, column in owner.items()}


def _by_position(sheet: Sheet, training: Sheet, roles: Roles, notes: list[str]) -> dict[int, int]:
    """Map training columns to query columns in order, judging by the width which are there."""
    every = list(range(len(training.names)))
    readings = {
        "all the columns": every,
        "the features": sorted(roles.features),
        "all the columns but the label": [column for column in every if column != roles.label],
    }
    for reading, columns in readings.items():
        if len(columns) == len(sheet.names):
            if sheet.has_names != training.has_names or len(columns) < len(every):
                notes.append(
                    f"{sheet.path} was taken to have {reading} of {training.path}, in order."
                )
            return {column: at for at, column in enumerate(columns)}
    assert roles.label is not None
    raise TableError(
        f"{sheet.path} has {counted(len(sheet.names), 'column')}, and no names to match them by. "
        f"It needs the {len(every):,} columns of {training.path}, or all but the label, "
        f"{quoted(training.names[roles.label])}, or just the {len(roles.features):,} features."
    )
