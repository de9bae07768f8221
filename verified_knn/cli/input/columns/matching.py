"""Finding the training file's columns in a file of queries: by name, or else by position."""

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.columns.header import (
    header_is_mostly_numbers,
    is_a_series,
    row_of_data_error,
)
from verified_knn.cli.input.columns.identifiers import is_named_like_an_id
from verified_knn.cli.input.columns.names import Names, folded
from verified_knn.cli.input.columns.roles import Roles
from verified_knn.cli.input.formats.libsvm import LibsvmSheet
from verified_knn.cli.input.numerals import looks_numeric
from verified_knn.cli.input.sheet import Sheet
from verified_knn.cli.terminal import counted, note


def match_roles(sheet: Sheet, training: Sheet, roles: Roles) -> Roles:
    """The roles in `sheet` of the columns that have `roles` in the `training` sheet."""
    if isinstance(sheet, LibsvmSheet) and isinstance(training, LibsvmSheet):
        sheet.indices, sheet.names = training.indices, training.names
        return Roles(roles.numeric, [], roles.label, [])
    if isinstance(sheet, LibsvmSheet) or isinstance(training, LibsvmSheet):
        raise InputError(
            f"Only one of {training.path} and {sheet.path} is a LIBSVM file, so their columns "
            "cannot be matched. Save both in one format."
        )
    match = _by_name if sheet.has_names and training.has_names else _by_position
    place = match(sheet, training, roles)
    ids = [place[column] for column in roles.ids if column in place]
    if not ids and sheet.has_names:  # queries often have an identifier that training rows lack
        others = sorted(set(range(len(sheet.names))) - set(place.values()))
        ids = [column for column in others if is_named_like_an_id(sheet.names[column])][:1]
    numeric, categorical = ([place[j] for j in some] for some in (roles.numeric, roles.categorical))
    label = None if roles.label is None else place.get(roles.label)
    booleans = frozenset(place[column] for column in roles.booleans)
    return Roles(numeric, categorical, label, ids, booleans=booleans)


def starts_with_a_query(sheet: Sheet, training: Sheet, roles: Roles) -> bool:
    """Whether its first row is plainly data: it has numbers where the training file has words."""
    words = training.has_names and not any(map(looks_numeric, training.names))
    fits = len(sheet.names) in (len(roles.features), len(training.names))
    if not (words and fits and header_is_mostly_numbers(sheet)) or is_a_series(sheet.names):
        return False
    return {folded(name) for name in training.names if name}.isdisjoint(map(folded, sheet.names))


def _by_name(sheet: Sheet, training: Sheet, roles: Roles) -> dict[int, int]:
    """Other columns are left alone."""
    names = Names(sheet)
    found = {column: names.find(training.names[column]) for column in roles.features}
    if absent := [training.names[column] for column, at in found.items() if at is None]:
        if header_is_mostly_numbers(sheet) and len(absent) > 1:
            raise row_of_data_error(sheet, f"That applies to {training.path} too.")
        raise InputError(
            f"{sheet.path} has no column {listed(absent, 20)}, which the training file has. "
            f"Its columns are {listed(sheet.names, 20)}."
        )
    owner: dict[int, int] = {}
    for column, at in found.items():
        assert at is not None
        if owner.setdefault(at, column) != column:
            both = [training.names[owner[at]], training.names[column]]
            raise InputError(f"{sheet.path} has one column for both {listed(both)}.")
    for other in (roles.label, *roles.ids):
        if other is None:
            continue
        if training.names[other]:
            at = names.find(training.names[other])
        else:  # row names can be found only by their place
            at = other if other < len(sheet.names) and not sheet.names[other] else None
        if at is not None:
            owner.setdefault(at, other)
    return {column: at for at, column in owner.items()}


def _by_position(sheet: Sheet, training: Sheet, roles: Roles) -> dict[int, int]:
    if sheet.has_names and header_is_mostly_numbers(sheet) and not is_a_series(sheet.names):
        raise row_of_data_error(sheet, "")
    every = list(range(len(training.names)))
    readings = {
        "all the columns": every,
        "the features": sorted(roles.features),
        "all the columns but the label": [column for column in every if column != roles.label],
    }
    for reading, columns in readings.items():
        if len(columns) == len(sheet.names):
            if sheet.has_names != training.has_names or len(columns) < len(every):
                note(f"{sheet.path} was taken to have {reading} of {training.path}, in order.")
            return {column: at for at, column in enumerate(columns)}
    assert roles.label is not None
    raise InputError(
        f"{sheet.path} has {counted(len(sheet.names), 'column')}, and no names to match them by. "
        f"It needs the {len(every):,} columns of {training.path}, or all but the label, "
        f"{quoted(training.names[roles.label])}, or just the {len(roles.features):,} features."
    )
