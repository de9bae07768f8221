"""How a file was read, written down with nothing left to a guess, as a certificate records it."""

from collections.abc import Mapping

from verified_knn.spec.certificates.table import TEXT_FORMATS, StatedColumn, StatedTable
from verified_knn.tables.notation import Notation
from verified_knn.tables.options import TableOptions
from verified_knn.tables.roles import Roles
from verified_knn.tables.sheet import Sheet


def describe_layout(sheet: Sheet, options: TableOptions) -> StatedTable:
    """Return where the table is in its file, without any column."""
    is_text = sheet.format in TEXT_FORMATS
    layout = {"header": sheet.has_names, **sheet.layout}
    return StatedTable((), sheet.format, options.encoding if is_text else "utf-8", **layout)


def describe_table(
    sheet: Sheet, roles: Roles, options: TableOptions, spellings: Mapping[int, Mapping[str, str]]
) -> StatedTable:
    """Return how a file was read, with nothing left to a guess, for a certificate to record.

    `spellings` maps a column to its merged texts, each with the text that it counts as.
    """

    def described(place: int, role: str) -> StatedColumn:
        unit, mark, is_boolean = roles.notations.get(place, Notation())
        merged = tuple(sorted(spellings.get(place, {}).items()))
        return StatedColumn(
            sheet.names[place], "boolean" if is_boolean else role, place, unit, mark, merged
        )

    places = {
        "number": roles.numeric,
        "category": roles.categorical,
        "label": [] if roles.label is None else [roles.label],
        "id": roles.ids,
    }
    if sheet.is_sparse and not options.features:
        places |= {"number": [], "ignored": sheet.select(options.ignore, "--ignore")}
    columns = tuple(described(place, role) for role, some in places.items() for place in some)
    return describe_layout(sheet, options)._replace(columns=columns)
