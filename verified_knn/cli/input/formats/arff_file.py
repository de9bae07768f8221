"""Weka's ARFF files, through liac-arff, the reader that OpenML and scikit-learn use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import arff

from verified_knn.cli.errors import InputError
from verified_knn.cli.input.formats.records import BYTE_ORDER_MARK
from verified_knn.cli.input.sheet import RowBlock, Sheet, text_blocks
from verified_knn.cli.input.source import Source

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_VALUE = rf"""\s*+(?:{_QUOTED}|[^\s,'"{{}}]*+)\s*+"""
_NOMINAL = re.compile(rf"\{{{_VALUE}(?:,{_VALUE})*+\}}")
_PLAIN_TYPE = re.compile(r"(?:numeric|real|integer|string|date)\b", re.IGNORECASE)


class ArffSheet(Sheet):
    def __init__(self, source: Source, encoding: str) -> None:
        super().__init__(source)
        self._encoding, self._line = encoding, 0
        with self._load() as content:
            attributes = content["attributes"]
        self.names = [name.strip() for name, _ in attributes]
        self.nominal = frozenset(j for j, (_, kind) in enumerate(attributes) if kind != "STRING")

    def blocks(self) -> Iterator[RowBlock]:
        with self._load() as content:
            rows = (["?" if x is None else x.strip() for x in row] for row in content["data"])
            yield from text_blocks(rows, len(self.names))

    @contextmanager
    def _load(self) -> Iterator[Any]:
        with self.source.text(self._encoding) as file:
            try:
                yield arff.load(self._lines(file), return_type=arff.DENSE_GEN)
            except UnicodeError:
                raise
            except arff.BadNominalValue:
                raise self._error("a value is not among those that its attribute lists") from None
            except arff.BadDataFormat:
                raise self._error("the row does not have one value for each attribute") from None
            except (arff.ArffException, ValueError, IndexError):
                raise self._error("this is not valid ARFF. Look for a missing quote") from None

    def _lines(self, file: IO[str]) -> Iterator[str]:
        for self._line, line in enumerate(file, 1):
            line = line.removeprefix(BYTE_ORDER_MARK).strip()
            if line[:9].lower() == "@relation":
                yield "@relation table"  # the reader is strict about a name that is never used
            elif attribute := _ATTRIBUTE.match(line):
                yield f"@attribute {attribute[1]} {self._type_to_read(attribute[2])}"
            else:
                yield line

    def _type_to_read(self, declared: str) -> str:
        """Numbers are read as text, since the reader would round them or cut off their decimals."""
        if _PLAIN_TYPE.match(declared):
            return "string"
        if nominal := _NOMINAL.match(declared):  # the reader can take hours over a faulty list
            return nominal[0]
        raise self._error(
            "the attribute is not numeric, string, date, or a list such as {a, 'b c'}"
        )

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self._line}: {problem}.")
