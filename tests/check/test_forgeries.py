"""Whenever `check` exits with 0, the table is what `classify` gives for the stated model."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest
from attrs import evolve
from click.testing import CliRunner
from hypothesis import HealthCheck, assume, event, given, settings
from hypothesis import strategies as st

from tests.support.forger import forge, stated_options
from tests.support.forging import forgeries
from verified_knn.cli import main
from verified_knn.spec.certificates import Recipe
from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.model import TIE_RULES, StatedModel
from verified_knn.spec.certificates.readings import READINGS
from verified_knn.spec.certificates.table import StatedColumn, StatedTable
from verified_knn.spec.distances import ALL_METRICS

CHECK = "check t.csv c.json --queries q.csv --answers a.csv"
HEADER = ["id", "x", "y", "town", "label"]
# Numbers that tie as written but not as doubles, or that a narrow type or a separator changes.
NUMBERS = [
    ["0.1", "0.2", "0.3", "0.4", "0.5"],
    ["64500", "64600", "60400", "60200", "60000"],
    ["0", "1", "2", "1.250", "?"],
    ["0", str(2**60), str(2**60 + 600), str(2**60 + 1024), "0.5"],
    ["0.1", "0.30000000000000004", "0.2", "0.7071067811865476"],
]
LABELS = [["a", "b", "c"], ["9", "10", "1.1", "1.10"], ["yes", "YES", "no", "NA"]]

MANY = settings(max_examples=3 * settings().max_examples, suppress_health_check=list(HealthCheck))


def invoke(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


def answers(text):
    rows = csv.DictReader(io.StringIO(text))
    return [(x["row"], x["label"], json.loads(x["votes"]), x["determined"].lower()) for x in rows]


def is_accepted(options=""):
    """Run `check`. If it accepts, hold the table to the words of its verdict."""
    verdict = invoke(f"{CHECK} {options}")
    assert "The command failed" not in verdict.stderr
    if verdict.exit_code == 0:
        right = invoke(f"classify t.csv q.csv {stated_options(verdict.stderr)}")
        assert right.exit_code == 0, verdict.output + right.output
        assert answers(Path("a.csv").read_text()) == answers(right.stdout), verdict.output
    return verdict.exit_code == 0


@st.composite
def files(draw):
    cells = [draw(st.sampled_from(NUMBERS)) for _ in "xy"]
    cells += [["Ely", "Weston", "WESTON"], draw(st.sampled_from(LABELS))]
    row = st.tuples(*map(st.sampled_from, cells))
    tables = (
        draw(st.lists(row, min_size=4, max_size=7)),
        draw(st.lists(row, min_size=1, max_size=3)),
    )
    return [[HEADER, *([str(7 * i), *row] for i, row in enumerate(rows))] for rows in tables]


def write(tables, has_categories):
    for name, rows in zip("tq", tables, strict=True):
        kept = ([*row[:3], row[3] * has_categories, row[4]] for row in rows)
        Path(f"{name}.csv").write_text("".join(",".join(row) + "\n" for row in kept))


def usual_model(draw, train):
    """One that `classify` builds, if it reads the numbers as written."""

    def merged(place):
        cells = [row[place] for row in train[1:]]
        pairs = ([x, x.upper()] for x in ("Weston", "yes"))
        ranked = (sorted(pair, key=lambda x: (-cells.count(x), x)) for pair in pairs)
        return tuple((rare, usual) for usual, rare in ranked if rare in cells)

    marks = ["." if any("." in row[j] for row in train[1:] for j in (1, 2)) else None] * 2
    columns = [StatedColumn(HEADER[j], "number", j, mark=marks[j - 1]) for j in (1, 2)]
    columns += [
        StatedColumn("town", "category", 3, spellings=merged(3)),
        StatedColumn("id", "id", 0),
    ]
    columns += [StatedColumn("label", "label", 4, spellings=merged(4))]
    scale = draw(st.sampled_from([None, None, "standard", "minmax"]))
    has_gaps = any("?" in row for row in train)
    missing = draw(st.sampled_from([None, "median", "drop"][has_gaps:]))
    recipe = Recipe(scale, 9 if scale == "standard" else None, missing, ("town",))
    vote = st.integers(1, 3), st.sampled_from(ALL_METRICS), st.sampled_from(["uniform", "distance"])
    on_tie = draw(st.sampled_from(TIE_RULES))
    labels = {row[4] for row in train[1:]}
    classes = sorted(labels, key=lambda x: (float(x) if x[0].isdigit() else 0, x))
    table = StatedTable(tuple(columns), "csv", delimiter=",")
    return StatedModel(
        "", table, recipe, *map(draw, vote), on_tie, (*classes,) * (on_tie == "lowest")
    )


def altered(draw, model):
    """The model with one field of its description changed."""
    table, recipe = model.table, model.recipe
    place = draw(st.integers(0, len(table.columns) - 1))
    column = table.columns[place]

    def with_column(**changes):
        columns = (*table.columns[:place], column._replace(**changes), *table.columns[place + 1 :])
        return with_table(columns=tuple(each for each in columns if each.role))

    def with_table(**changes):
        changed = table._replace(**changes)
        names = tuple(each.name for each in changed.having("category"))
        return model._replace(table=changed, recipe=evolve(recipe, categorical=names))

    def with_recipe(**changes):
        return model._replace(recipe=evolve(recipe, **changes))

    nameless = tuple(each._replace(name=str(each.place + 1)) for each in table.columns)
    roles = {"label": "category", "category": "label"}
    swapped = tuple(each._replace(role=roles.get(each.role, each.role)) for each in table.columns)
    pipeline = (
        PreparedColumn(0, (("multiply", draw(st.sampled_from([1.0, 1e-9]))),)),
        draw(st.sampled_from([PreparedColumn(1), PreparedColumn.one_of(1, [])])),
        PreparedColumn.one_of(2, ["Ely"]),
    )
    texts = st.sampled_from(["Ely", "Weston", "WESTON", *(x for some in LABELS for x in some)])
    choices = [
        lambda: with_column(role=draw(st.sampled_from([None, "number", "category", "id"]))),
        lambda: with_column(mark=","),
        lambda: with_column(spellings=tuple(draw(st.dictionaries(texts, texts)).items())),
        lambda: with_table(columns=swapped),
        lambda: with_table(columns=table.columns[::-1]),
        lambda: with_table(columns=nameless, header=False, skip_rows=draw(st.integers(1, 2))),
        lambda: with_recipe(numbers=draw(st.sampled_from(READINGS))),
        lambda: with_recipe(numbers="float64", digits=recipe.scale and 15),
        lambda: with_recipe(digits=recipe.scale and draw(st.integers(6, 17))),
        lambda: model._replace(recipe=Recipe(None, None, None, ("town",), "float64", pipeline)),
        lambda: model._replace(classes=model.classes[::-1]),
    ]
    return draw(st.sampled_from(choices))()


@MANY
@given(files(), st.data())
def test_a_true_certificate_of_another_model_gains_nothing(tables, data):
    has_categories = data.draw(st.booleans())
    write(tables, has_categories)
    model = usual_model(data.draw, tables[0])
    if not has_categories:
        columns = tuple(each for each in model.table.columns if each.name != "town")
        recipe = evolve(model.recipe, categorical=())
        model = model._replace(table=model.table._replace(columns=columns), recipe=recipe)
    for _ in range(data.draw(st.integers(0, 2))):
        model = altered(data.draw, model)
    with suppress(ValueError, OverflowError, IndexError, TypeError):  # no such model exists
        Path("c.json").write_text("")
        forge(model)
    if Path("c.json").stat().st_size > 10:
        event(f"accepted: {is_accepted()}")


@MANY
@given(
    files(),
    st.booleans(),
    st.tuples(
        st.sampled_from(["-k 1", "-k 2", "-k 3 --weights distance"]),
        st.sampled_from([f"--metric {metric}" for metric in ALL_METRICS]),
        st.sampled_from(["", "--on-tie lowest", "--on-tie nearest"]),
        st.sampled_from(["", "--scale standard", "--scale minmax"]),
        st.sampled_from(["", "--missing drop", "--missing median"]),
    ),
    st.sampled_from(["", "", "--ignore x", "--spellings keep", "--features id,y", "--label town"]),
)
def test_what_classify_writes_is_accepted(tables, has_categories, usual, unusual):
    write(tables, has_categories)
    options = f"{' '.join(usual)} {unusual} {'--categorical' * has_categories}"
    made = invoke(f"classify t.csv q.csv --neighbors -o a.csv --certificates c.json {options}")
    assume(made.exit_code == 0)
    printed = invoke(made.stderr.partition("To check: verified-knn ")[2])
    assert printed.exit_code == 0, printed.output
    assert "nothing was checked" not in printed.stderr
    assert made.stderr.splitlines()[-2] in printed.stderr  # the hash of the data
    assert unusual or is_accepted()


TRAIN = "id,x,y,town,label\n7,0.1,5,Ely,a\n8,0.3,?,Weston,b\n9,0.2,6,WESTON,a\n3,0.4,9,Weston,b\n"
QUERIES = "id,x,y,town,label\n1,0.2,6,Ely,a\n2,0.4,7,weston,b\n"
OPTIONS = "-k 2 --scale minmax --missing median --categorical --on-tie lowest"


@pytest.fixture
def honest(run):
    run(f"classify t.csv q.csv {OPTIONS} -o a.csv --certificates c.json", t=TRAIN, q=QUERIES)
    assert is_accepted()
    return json.loads(Path("c.json").read_text())


def test_no_edit_of_a_field_changes_what_is_accepted(run):
    first_query = "".join(QUERIES.splitlines(keepends=True)[:2])
    run(f"classify t.csv q.csv {OPTIONS} -o a.csv --certificates c.json", t=TRAIN, q=first_query)
    [certificate] = json.loads(Path("c.json").read_text())
    for path, forged in forgeries(certificate):
        Path("c.json").write_text(json.dumps(forged))
        # A recorded table that does not fit gives way to the usual one, which the verdict states.
        is_harmless = path[1:2] in [("table",), ("reported_distances",)]
        assert not is_accepted() or is_harmless, path


@pytest.mark.parametrize("name", ["t.csv", "q.csv", "a.csv"])
def test_no_edit_of_a_cell_or_a_row_is_passed_over(honest, name):
    original = list(csv.reader(io.StringIO(Path(name).read_text())))
    texts = ["", "a", "b", "Ely", "0.2", "6", "0", "true", "false", '{"b": 2}', "label", "x"]
    edits = [
        [*original[:i], [*row[:j], text, *row[j + 1 :]], *original[i + 1 :]]
        for i, row in enumerate(original)
        for j in range(len(row))
        for text in texts
        if text != row[j]
    ]
    edits += [[*original[:i], *original[i + 1 :]] for i in range(len(original))]
    edits += [[*original, row] for row in original] + [[["row", "label"], ["0", "b"], *original]]
    accepted = 0
    for rows in edits:
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows(rows)
        if name == "a.csv" and rows[0] != original[0]:  # a renamed column is named as unchecked
            verdict = invoke(CHECK)
            assert verdict.exit_code or "nothing was checked in" in verdict.stderr or "" in rows[0]
        else:
            accepted += is_accepted()
    assert accepted < len(edits) / 3
