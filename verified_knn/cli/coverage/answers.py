"""Compare the table that `classify` or `audit` wrote with the certificates, row by row."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from verified_knn.cli.coverage.claims import Claim, Mismatch, spells, spells_or_equals
from verified_knn.cli.coverage.columns import Cells, PredictionColumns, RadiusColumns
from verified_knn.cli.coverage.exact import exact_blocks
from verified_knn.cli.coverage.queries import Matches, QueryRow
from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.output.headings import id_headings
from verified_knn.cli.terminal import counted
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.notation import composed
from verified_knn.tables.options import TableOptions
from verified_knn.tables.sheet import Sheet
from verified_knn.tables.source import Source


def compare_answers(path: Path, claims: Sequence[Claim], queries: Matches | None) -> Iterator[str]:
    sheet = open_sheet(Source(path), TableOptions(header=True))
    columns: PredictionColumns | RadiusColumns
    if claims[0].kind == "prediction":
        columns = PredictionColumns(claims[0])
    else:
        columns = RadiusColumns(claims, sheet.names)
    for name in filter(None, sheet.names):
        sheet.find(name)  # which refuses two columns of one name
    ours = ["row", "actual", *columns.names]
    place = {name: at for name in ours if (at := sheet.find(name)) is not None}
    if absent := [name for name in ("row", *columns.required) if name not in place]:
        raise InputError(
            f"{path} has no column {listed(absent)}, so it is not the table that "
            f"{columns.command} writes. Its columns are {listed(sheet.names, 20)}."
        )
    ids = [] if queries is None else id_headings(queries.sheet, queries.roles, list(place))
    place |= {name: at for name in ids if (at := sheet.find(name)) is not None}
    if queries is None:
        place.pop("actual", None)

    rows = _rows_by_number(sheet, place)
    if queries is None:
        if len(rows) != len(claims):
            counts = f"{counted(len(rows), 'row')}, for {counted(len(claims), 'certificate')}"
            raise Mismatch(path, [f"It has {counts}"])
        asked = {row: QueryRow(c, "", []) for row, c in zip(sorted(rows), claims, strict=True)}
    else:
        asked = queries.rows
    faults = [f"Row {row} has no answer" for row in asked if row not in rows]
    for row, cells in rows.items():
        if row not in asked:
            faults.append(f"Row {row} is not among the queries")
            continue
        claim = asked[row].claim
        differences = [(*each, claim.name) for each in columns.differences(cells, claim)]
        if queries is not None:
            source = str(queries.sheet.path)
            differences += [(*each, source) for each in _copied(cells, asked[row], ids)]
        faults += [
            f"Row {row}, column {quoted(name)}: it has {quoted(cells[name])}, but {source} gives "
            f"{right}"
            for name, right, source in differences
        ]
    if faults:
        raise Mismatch(path, faults)

    confirmed = listed([name for name in place if name != "row"], 12)
    yield f"{path}: all {counted(len(rows), 'row')} agree with the certificates in {confirmed}."
    if others := [name for j, name in enumerate(sheet.names) if j not in set(place.values())]:
        yield f"{path}: nothing was checked in {listed(others)}."
    if queries is None:
        yield "The rows were paired in order. Only --queries shows which points they are about."


def _rows_by_number(sheet: Sheet, place: dict[str, int]) -> dict[int, Cells]:
    rows: dict[int, Cells] = {}
    for block in exact_blocks(sheet):
        for texts in zip(*map(block.cells, place.values()), strict=True):
            cells = dict(zip(place, map(composed, texts), strict=True))
            if not (cells["row"].isdecimal() and len(cells["row"]) < 20):
                where = sheet.place(len(rows), place["row"])
                raise InputError(f"{where}: {quoted(cells['row'])} is not the number of a row.")
            if rows.setdefault(int(cells["row"]), cells) is not cells:
                raise Mismatch(sheet.path, [f"Row {cells['row']} is answered twice"])
    return rows


def _copied(cells: Cells, query: QueryRow, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The differences in the cells that come from the file of queries."""
    if "actual" in cells and not spells_or_equals(cells["actual"], query.actual):
        yield "actual", quoted(query.actual)
    for name, text in zip(ids, query.ids, strict=True):
        if name in cells and not spells(cells[name], composed(text)):
            yield name, quoted(text)
