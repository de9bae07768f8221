"""The headings under which identifiers are carried to an output."""

from collections.abc import Sequence

from verified_knn.tables.roles import Roles
from verified_knn.tables.sheet import Sheet


def id_headings(sheet: Sheet, roles: Roles, taken: Sequence[str]) -> list[str]:
    """An identifier keeps its name, unless it has none or another column of the output has it."""
    headings: list[str] = []
    for column in roles.ids:
        name = (sheet.names[column] if sheet.has_names else "") or "id"
        while name in taken or name in headings:
            name = f"id:{name}"
        headings.append(name)
    return headings
