"""Amounts, units and spellings as people write them."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verified_knn.tables import TableError, read_table
from verified_knn.tables.notation import Amount, Notation


def column(cells, name="t.csv"):
    Path(name).write_text("x;c\n" + "".join(f"{cell};a\n" for cell in cells), encoding="utf-8")
    return name


def numbers(table):
    return np.asarray(table.X)[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$33,700", "$950", "$1,250"], [33700, 950, 1250]),
        (["-$5.50", "$-2", "($1,000.25)", "0"], [-5.5, -2, -1000.25, 0]),
        (["(3682.06)", "5"], [-3682.06, 5]),
        (["7.2%", "-0.5 %", "100%"], [7.2, -0.5, 100]),
        (["99 kg", "80.5kg", "70 Kg"], [99, 80.5, 70]),
        (["1 year", "2 years"], [1, 2]),
        (["31,544.11", "1,250", "7"], [31544.11, 1250, 7]),
        (["31.544,11", "1.250", "7"], [31544.11, 1250, 7]),
        (["1,250,000", "2,500"], [1250000, 2500]),
        (["1\u202f250,5 €", "12 000 €"], [1250.5, 12000]),
        (["CHF 1'250.50", "CHF 12’000"], [1250.5, 12000]),
        (["₹1,00,000", "₹12,34,567"], [100000, 1234567]),
        (["R$ 1.250,00", "R$ 3,50"], [1250, 3.5]),
        (["21.5 °C", "−3 °C"], [21.5, -3]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
    ],
)
def test_a_column_with_one_unit_and_one_reading_is_numbers(run, cells, values):
    table = read_table(column(cells))
    assert numbers(table) == numbers(read_table("t.csv", like=table)) == values
    run("classify t.csv t.csv -k 1 --certificates c.json")
    run("check t.csv c.json --queries t.csv")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["99 kg", "80 kg", "700 g"], "'700 g' is not like the column's other numbers"),
        (["$5", "$6", "€7"], "which have the unit '$'"),
        (["5 mW", "6 mW", "7 MW"], "'7 MW' is not like"),
        (["7%", "8%", "0.09"], "'0.09' is not like"),
        (["1,250.5", "2,500.5", "1.250,5"], "not a number with a decimal point"),
        (["12,34,5", "1"], "neither thousands nor decimals"),
    ],
)
def test_other_columns_are_refused_with_the_cause_and_never_made_categories(cells, cause):
    for categorical in (False, True):
        with pytest.raises(TableError) as refused:
            read_table(column(cells), categorical=categorical)
        assert cause in str(refused.value)
        assert "categorical" not in str(refused.value)


@pytest.mark.parametrize(
    ("cells", "readings"),
    [(["1,250", "7"], [[1250, 7], [1.25, 7]]), (["1.459 €", "2 €"], [[1.459, 2], [1459, 2]])],
)
def test_a_separator_with_two_readings_is_a_question(cells, readings):
    with pytest.raises(TableError) as refused:
        read_table(column(cells))
    assert [numbers(read_table("t.csv", **it)) for it in refused.value.suggestions] == readings


def test_queries_may_leave_a_unit_out_but_not_change_it():
    weights, shares = read_table(column(["1 kg", "2 kg"])), read_table(column(["1%", "2%"]))
    assert numbers(read_table(column(["3"]), like=weights)) == [3]
    for table, cell in [(weights, "3 lb"), (shares, "0.03")]:
        with pytest.raises(TableError, match="is not like"):
            read_table(column([cell]), like=table)


@given(
    st.decimals(-(10**12), 10**12, places=2),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "{} €", "{}%", "{} km/h", "USD {}"]),
)
def test_a_formatted_number_comes_back(number, separators, form):
    text = form.format(f"{number:,f}".translate(str.maketrans(",.", separators)))
    assert Notation(Amount.of(text).unit, separators[1]).read(text) == Decimal(number)
    assert Notation(Amount.of(text).unit).read(text) == Decimal(number)


def towns(*names):
    return "x,town,c\n" + "".join(f"{i % 2},{x},{'ab'[i % 2]}\n" for i, x in enumerate(names))


@pytest.mark.parametrize("slip", ["WESTON", "weston", "Weston.", "Ｗｅｓｔｏｎ"])
def test_one_word_in_two_spellings_is_one_category(run, consenting, slip):
    line = "classify t.csv q.csv -k 1 --categorical town --neighbors"
    clean = towns("Weston", "Ely", "Weston", "Weston")
    expected = run(line, t=clean, q=clean).stdout
    typed = towns("Weston", "Ely", slip, "Weston")
    for files in ({"t": typed, "q": clean}, {"t": clean, "q": typed}):
        assert run(f"{line} --certificates c.json", **files).stdout == expected
        run("check t.csv c.json --queries q.csv")
    assert "make 3 columns" in run(f"{line} --spellings keep --certificates c.json", t=typed).stderr
    consenting("check t.csv c.json --queries q.csv", "reads the cells of 'town' in another way")
    run("check t.csv c.json --queries q.csv --spellings keep")
    run("check t.csv c.json --spellings merge", status=1)


def test_one_word_in_two_spellings_is_one_class():
    Path("t.csv").write_text("x,kind\n1,cat\n2,Cat\n3,cat\n4,NO\n5,no\n6,no\n7,Na\n8,NA\n")
    assert read_table("t.csv").y.tolist() == [*["cat"] * 3, *["no"] * 3, "Na", "NA"]


@pytest.mark.parametrize("codes", [("a", "A"), ("AaBb", "aabb")])
def test_codes_that_differ_in_case_are_a_question(run, suggested, codes):
    merge, keep = suggested("evaluate t.csv --categorical town", t=towns(*codes))
    assert "make 1 column" in run(merge).stdout
    assert "make 2 columns" in run(keep).stdout
