"""Weka's ARFF files, and KEEL's, which also declare their inputs and their output."""

import re
import sys
from collections.abc import Iterator

from verified_knn._text.words import listed, quoted
from verified_knn.tables.options import TableError
from verified_knn.tables.sheet import RowBlock, Sheet, text_blocks
from verified_knn.tables.source import BYTE_ORDER_MARK, Source

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_UNCOMMENTED = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"(?<=[\s,}])\{\s*([^\s{},]+)\s*\}$")
_VALUE = re.compile(rf"{_QUOTED}|[^\s,]+")
_CELL = re.compile(rf"""\s*+({_QUOTED}|[^,'"][^,]*+|)\s*+(?:,|$)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class ArffSheet(Sheet):
    format = "arff"

    def __init__(self, source: Source, encoding: str) -> None:
        super().__init__(source)
        self._encoding, self.names, self._line = encoding, [], 0
        self._allowed: dict[int, list[str]] = {}
        declared: dict[str, list[str]] = {}
        for line in self._lines(0):
            keyword = line.split()[0].lower().removesuffix("s")
            if keyword == "@data":
                break
            if attribute := _ATTRIBUTE.match(line):
                self._add(*attribute.groups())
            elif keyword in ("@input", "@output"):
                declared[keyword] = self._values(line.partition(" ")[2])
            elif keyword != "@relation":
                raise self._error("this is no ARFF declaration, such as @attribute width numeric")
        self._start, self.nominal = self._line, frozenset(self._allowed)
        inputs, outputs = (self.select(declared.get(it, ()), it) for it in ("@input", "@output"))
        if len(outputs) == 1:
            [self.label] = outputs
        self.unused = frozenset({*(range(len(self.names)) if inputs else outputs)} - {*inputs})

    def blocks(self) -> Iterator[RowBlock]:
        allowed = [(j, {"?", *texts}) for j, texts in self._allowed.items()]
        return text_blocks(
            (self._row(x, allowed) for x in self._lines(self._start)), len(self.names)
        )

    def spans(self) -> Iterator[range]:
        return (range(self._line - 1, self._line) for _ in self._lines(self._start))

    def _lines(self, skipped: int) -> Iterator[str]:
        """Yield the lines after the first `skipped` that hold anything, without comments."""
        with self.source.text(self._encoding) as file:
            for self._line, line in enumerate(file, 1):
                if "%" in line and (kept := _UNCOMMENTED.match(line)):
                    line = kept[0]
                if self._line > skipped and (line := line.removeprefix(BYTE_ORDER_MARK).strip()):
                    yield line

    def _add(self, name: str, kind: str) -> None:
        if kind.startswith("{") and kind.endswith("}"):
            self._allowed[len(self.names)] = self._values(kind[1:-1])
        elif re.match(r"(?i)(numeric|real|integer)\b", kind):
            self.stored |= {len(self.names)}
        elif not re.match(r"(?i)(string|date)\b", kind):
            raise self._error(
                "the attribute is not numeric, string, date, or a list such as {a, b}"
            )
        self.names.append(_unquoted(name))

    def _row(self, line: str, allowed: list[tuple[int, set[str]]]) -> list[str]:
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            if not re.fullmatch(r"1(\.0*)?", weight[1]):
                raise self._error(f"the row has the weight {weight[1]}, and every row must weigh 1")
            line = line[: weight.start()].rstrip(" \t,")
        cells = self._sparse(line[1:-1]) if line[0] + line[-1] == "{}" else self._values(line)
        if len(cells) != len(self.names):  # blanks may part values too
            cells = list(map(_unquoted, _VALUE.findall(line)))
        if len(cells) != len(self.names):
            raise self._error("the row does not have one value for each attribute")
        for j, texts in allowed:
            if cells[j] not in texts:
                known = f"{quoted(self.names[j])} lists: {listed(self._allowed[j])}"
                raise self._error(f"{quoted(cells[j])} is not among the values that {known}")
        return cells

    def _sparse(self, text: str) -> list[str]:
        """Expand a sparse row. An attribute that it leaves out is 0, or its first category."""
        cells = [self._allowed.get(j, "0")[0] for j in range(len(self.names))]
        values = list(map(_unquoted, _VALUE.findall(text)))
        places = [int(x) if re.fullmatch("[0-9]{1,9}", x) else len(cells) for x in values[::2]]
        if len(values) % 2 or max(places, default=0) >= len(cells):
            raise self._error("a sparse row lists attributes by number, as in {0 1.5, 3 yes}")
        for place, value in zip(places, values[1::2], strict=True):
            cells[place] = value
        return cells

    def _values(self, text: str) -> list[str]:
        """Split at commas or, if there is none, at blanks."""
        if "," not in text:
            return list(map(_unquoted, _VALUE.findall(text)))
        if "'" not in text and '"' not in text and "<" not in text:
            return list(map(sys.intern, map(str.strip, text.split(","))))
        cells, at = [], 0
        while at < len(text) and (cell := _CELL.match(text, at)):
            cells.append(_unquoted(cell[1].strip()))
            at = cell.end()
        return cells if at == len(text) else list(map(_unquoted, _VALUE.findall(text)))

    def _error(self, problem: str) -> TableError:
        return TableError(f"{self.path}, line {self._line}: {problem}.")


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda it: _ESCAPES.get(it[1], it[1]), value[1:-1]).strip()
    return "?" if value == "<null>" else value  # as KEEL writes a missing value
