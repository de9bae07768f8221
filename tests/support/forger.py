"""Someone who wants another answer, and writes true certificates of a model that gives it.

The forger reads the files as its own description says, and finds the answers by brute force.
"""

import csv
import json
import re
import shlex
from collections import Counter
from pathlib import Path

from verified_knn import spec
from verified_knn.check.reader import read_file, read_training
from verified_knn.spec.certificates import RawRow, certify_predictions, record_preparation
from verified_knn.spec.certificates.model import StatedModel
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.spec.certificates.table import NUMERIC
from verified_knn.spec.certificates.weighted import weighted_determined, weighted_vote
from verified_knn.spec.certificates.writing import (
    JsonList,
    record_columns,
    with_model,
    write_table,
)
from verified_knn.tables.source import Source


def forge(model: StatedModel, names=("t.csv", "q.csv")):
    """Write c.json and a.csv for a model of the training file. Both files have the same columns."""
    table, recipe = model.table, model.recipe
    train, queries = (read_file(Source(Path(name)), table) for name in names)
    fitted, data = read_training(train, table, recipe, 0).data.prepared(recipe)
    numbers = [
        list(map(queries.numbers(column, True).get, queries.cells(column)))
        for column in table.having(*NUMERIC)
    ]
    texts = list(map(queries.texts, table.having("category")))
    model = model._replace(classes=tuple(c for c in model.classes if c in data.codes))

    certificates, answers = [], [["row", "label", "votes", "determined"]]
    for row in range(queries.size):
        cells = [None if x[row] is None else spec.exact(x[row]) for x in numbers]
        raw = RawRow(cells, [column[row] for column in texts])
        if recipe.missing == "drop" and (None in cells or not MISSING.isdisjoint(raw.texts)):
            continue
        certificate, leaders = _true_certificate(model, data, fitted.apply(raw))
        if recipe.columns:
            certificate = record_columns(certificate, recipe, raw)
        elif not recipe.is_empty:
            certificate = record_preparation(certificate, data, fitted, raw)
        ties = {"on_tie": model.on_tie, "classes": list(model.classes)}
        certificates.append(with_model(certificate, table=write_table(table), **ties))
        claim = certificate["claim"]
        votes = json.dumps(Counter(data.labels[i] for i in claim["rows"]))
        answers.append([row, model.answer(leaders) or "", votes, claim["determined"]])
    Path("c.json").write_text("".join(JsonList().lines(certificates)))
    with open("a.csv", "w", newline="") as file:
        csv.writer(file).writerows(answers)


def _true_certificate(model, data, point):
    """Return it with the classes that lead the vote, by their nearest rows."""
    distances = data.oracle(model.metric).distances(point)
    rows, is_weighted = spec.first_rows(distances, model.k), model.weights == "distance"

    def vote(classes):
        voters = [row for row in rows if data.labels[row] in classes]
        if is_weighted:
            return weighted_vote(distances, data.labels, voters)
        return spec.vote(data.labels[row] for row in voters)

    voters = dict.fromkeys(data.labels[row] for row in rows)
    is_determined = (
        weighted_determined(distances, data.labels, rows)
        if is_weighted
        else spec.determined(distances, data.labels, model.k)
    )
    answer = {"neighbors": [rows], "labels": [vote(voters)], "determined": [is_determined]}
    [made] = certify_predictions(
        data, [point], metric=model.metric, weights=model.weights, **answer
    )
    return made, [a for a in voters if all(vote({a, b}) in (a, None) for b in voters)]


def stated_options(verdict):
    """The options of `classify` that a person would take from the words of a verdict."""

    def names(pattern):
        found = re.search(pattern, verdict)
        return ",".join(re.findall(r"""['"]([^'"]+)['"]""", found[1])) if found else ""

    k, metric, weights = re.search(r"k = (\d+), (\w+), (\w+) weights\.", verdict).groups()
    options = ["-k", k, "--metric", metric, "--weights", weights]
    options += ["--label", names(r"in column (.*?)\. "), "--features", names(r"Features: (.*?')\.")]
    if categorical := names(r"Preparation: .*one-hot (.*?\")\."):
        options += ["--categorical", categorical]
    phrases = {
        "goes to the first tied class": "--on-tie lowest",
        "with the nearest row": "--on-tie nearest",
        "standard scaling": "--scale standard",
        "minmax scaling": "--scale minmax",
        "medians filled in": "--missing median",
        "incomplete rows dropped": "--missing drop",
    }
    return " ".join([shlex.join(options), *(x for words, x in phrases.items() if words in verdict)])
