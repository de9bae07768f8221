"""Arrow's quick way through CSV gives what the `csv` module and `Notation` give, or nothing."""

import io
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from verified_knn.engine.internal import UnitMap
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.formats import delimited
from verified_knn.tables.formats.arrow_text import split_plain_rows
from verified_knn.tables.formats.delimited import records_of
from verified_knn.tables.notation import Notation
from verified_knn.tables.numbers import NumberParser, shortest_places
from verified_knn.tables.sheet import TextBlock

WIDTH = 2
odd_cells = st.sampled_from(
    ["a", "é", "", " ", "\u00a0b ", '"a,b"', '""', '"a""b"', ' "a"', 'a"b', '"a"b', '"a\nb"', '"']
)
odd_rows = st.lists(odd_cells | st.just("1"), min_size=WIDTH, max_size=WIDTH + 1) | st.just([""])
numerals = st.from_regex(
    r"[-+−]?[0-9]{0,18}0{0,3}(\.[0-9]{0,5}0{0,3})?([eE][-+]?[0-9]{1,2})?", fullmatch=True
)
near_misses = st.text("0019+-.,eE −", max_size=6) | st.sampled_from(
    [
        *sorted(MISSING),
        "inf",
        "1e0001",
        "1e999",
        "1e-999",
        "0x1",
        "1_0",
        "1" * 1101,
        "\u00a01 ",
        "٣",
    ]
)


@given(
    st.lists(odd_rows, min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(", "),
)
@example([["1", '"a,b"', ""], [" ", "", ""], ["é", '"a""b"', " "]], "\r\n", ",")
@settings(max_examples=300)
def test_rows_are_split_alike(rows, line_end, separator):
    text = "".join(separator.join(row) + line_end for row in rows)
    if (block := split_plain_rows(text, separator, WIDTH)) is not None:
        records = records_of(io.StringIO(text, newline=""), separator)
        expected = [record.cells for record in records if any(record.cells)]
        assert not any(any(cells[WIDTH:]) for cells in expected)
        assert [block.cells(j) for j in range(WIDTH)] == [
            [cells[j] for cells in expected] for j in range(WIDTH)
        ]


@given(
    st.lists(numerals, max_size=3),
    st.lists(near_misses, min_size=0, max_size=1),
    st.booleans(),
    st.sampled_from([True, None]),
)
@example(["100e-2", "1.50e1", "0.0e-9", "-0", ".5e-1", "10.e-3"], ["NA"], False, True)
@example([str(2**53 + 1), str(2**60)], [], True, None)
@example(["0.10000000000000001", "1e-400"], [], False, None)
@settings(max_examples=400)
def test_numbers_are_read_alike(good, doubtful, decimal_comma, as_written):
    cells = ["0", *(x.replace(".", ",") if decimal_comma else x for x in good), *doubtful]
    block = split_plain_rows("".join(f"{cell};a\n" for cell in cells), ";", 2)
    notations, cells = {0: Notation(mark=".,"[decimal_comma])}, block.cells(0)
    quick, slow = NumberParser(as_written), NumberParser(as_written)
    found = quick.dense(block, 0, notations)
    expected = slow.dense(TextBlock([[cell] for cell in cells]), 0, notations)
    np.testing.assert_array_equal(found.doubles, expected.doubles)
    assert (list(quick.bad), found.has_long_integer) == (list(slow.bad), expected.has_long_integer)
    if as_written or shortest_places(found.doubles) is not None:
        assert found.long == expected.long
    for row, cell in enumerate(cells if not slow.bad else ()):
        if cell not in MISSING:
            held = expected.long.get((row, 0), Fraction(repr(float(expected.doubles[row, 0]))))
            assert held == notations[0].read(cell)


@pytest.mark.parametrize("cells", [["1.5", "-2e3", "NA"], [" 7 ", "−1"], [repr(1 / 3), "1e20"]])
def test_ordinary_numbers_take_the_quick_way(cells):
    block = split_plain_rows("".join(f"{cell};a\n" for cell in cells), ";", 2)
    assert block.numbers([0], None, as_written=None).shape == (1, len(cells))


@given(st.integers(-(2**52), 2**52) | st.integers(2**51, 2**52), st.integers(0, 22))
@settings(max_examples=300)
def test_a_decimal_that_fits_comes_back_from_its_double(units, places):
    double = np.array([float(f"{units}e-{places}")])
    assert UnitMap.affine([10**places], [0])(double[None]).tolist() == [[units]]
    assert shortest_places(double) <= places


MESSY = (
    'id,x,y,kind\r\n7,1.5,-2,"a,1"\r\n\r\n8, 3 ,1e2,b\r\n,,,\r\n'
    '9,NA,4,"two\nlines"\r\n5,.25,4,b\r\n'
)


@pytest.mark.parametrize("size", [1, 30, 1000])
def test_any_size_of_block_gives_the_same_answers_and_lines(run, refusal, monkeypatch, size):
    line = "classify t.csv t.csv -k 2 --missing median --neighbors --certificates c.json"
    whole = run(line, t=MESSY), Path("c.json").read_text()
    monkeypatch.setattr(delimited, "BLOCK_SIZE", size)
    monkeypatch.setattr(delimited, "ARROW_PAYS_FROM", 0)
    assert (run(line).output, Path("c.json").read_text()) == (whole[0].output, whole[1])
    assert "row 4 (line 9), column 'y': 'z'" in refusal(line, t=MESSY + "6,1,z,b\r\n")
    assert "row 4 (line 9): 'c' lies beyond" in refusal(line, t=MESSY + "6,1,2,b,c\r\n")
