"""Make a release's certificates, of every kind and form, beside the files that they are about.

The files of one case share a name: NAME.json holds the certificates, and NAME.answers.csv the
table that came with them.
"""

import gzip
import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from tests.release import surface
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import audit, defenses, robustness_radius
from verified_knn.spec import exact_rows
from verified_knn.spec.certificates import TrainingData, certify_predictions

ROWS = 16  # each table has three more, which are its queries
_random = np.random.default_rng(2)
X = _random.integers(1, 100, (ROWS + 3, 2)) / 100
y = np.where(X.sum(axis=1) + _random.normal(0, 0.2, len(X)) > 1, "high", "low")
DECIMALS = pd.DataFrame(X, columns=["width", "height"])
COLOURS = _random.choice(["red", "green", "blue"], len(X))
WIDE = np.zeros((len(X), 300))  # wide enough for the command line to keep it sparse
WIDE[:, [0, 7, 150, 299]] = _random.integers(0, 4, (len(X), 4)) / 2

# Each case is a command, a training file, the options that `check` needs too, and the others.
COMMAND_CASES = {
    "prediction": ("classify", "decimals.csv", "", "-k 4 --neighbors"),
    "settled-ties": ("classify", "grid.csv", "", "-k 2 --metric chebyshev --on-tie nearest"),
    "weighted": ("classify", "doubles.csv", "", "--weights distance"),
    "weighted-manhattan": ("classify", "decimals.csv", "", "--weights distance --metric manhattan"),
    "cosine": ("classify", "decimals.csv", "", "--metric cosine"),
    "weighted-cosine": ("classify", "doubles.csv", "", "--metric cosine --weights distance"),
    "hamming": ("classify", "grid.csv", "", "--metric hamming"),
    "timestamps": ("classify", "timestamps.csv", "", "-k 3"),
    "libsvm": ("classify", "wide.libsvm", "", "-k 3"),
    "libsvm-cosine": ("classify", "wide.libsvm", "", "-k 3 --metric cosine"),
    "standard": ("classify", "decimals.csv", "", "--scale standard"),
    "minmax": ("classify", "decimals.csv", "--scale minmax", ""),
    "standard-doubles": ("classify", "doubles.csv", "", "--scale standard"),
    "drop": ("classify", "gaps.csv", "", "--missing drop"),
    "median": ("classify", "gaps.csv", "", "--missing median --scale minmax"),
    "categorical": ("classify", "colours.csv", "", "--categorical colour"),
    "all-categorical": ("classify", "colours.csv", "--categorical", "--scale standard"),
    "found-identifiers": ("classify", "identifiers.csv", "", "--neighbors"),
    "found-label": ("classify", "label-first.csv", "", ""),
    "named-columns": ("classify", "survey.csv", "--label group --id code --ignore 5", ""),
    "named-features": ("classify", "survey.csv", "--label 2 --features width,height", ""),
    "no-header": ("classify", "bare.txt", "--no-header --delimiter space", ""),
    "european": ("classify", "european.csv", "--encoding cp1252 --decimal-comma --skip-rows 1", ""),
    "arff": ("classify", "colours.arff", "", ""),
    "parquet": ("classify", "singles.parquet", "", ""),
    "npy": ("classify", "matrix.npy", "", ""),
    "gzip": ("classify", "decimals.csv.gz", "", ""),
    "radius": ("audit", "decimals.csv", "", ""),
    "radius-bounded": ("audit", "doubles.csv", "", "--norm linf --bounds 0 1"),
    "radius-identifiers": ("audit", "identifiers.csv", "", "--norm l1"),
    "radius-median": ("audit", "gaps.csv", "", "--missing median"),
    "radius-categorical": ("audit", "colours.csv", "", "--categorical colour"),
    "radius-libsvm": ("audit", "narrow.libsvm", "", ""),
    "radius-frozen": ("audit", "decimals.csv", "", "--freeze height"),
    "radius-3nn": ("audit", "decimals.csv", "", "-k 3"),
    "radius-5nn": ("audit", "grid.csv", "", "-k 5 --norm linf"),
    "radius-tied": ("audit", "grid.csv", "", "-k 2"),
    "radius-manhattan": ("audit", "decimals.csv", "", "-k 3 --metric manhattan --norm l1"),
    "radius-chebyshev": ("audit", "decimals.csv", "", "--metric chebyshev --norm linf"),
    "radius-tolerances": ("audit", "decimals.csv", "", "-k 3 --tolerance width=.1 --tolerance 5%"),
    "radius-standard": ("audit", "decimals.csv", "", "-k 3 --scale standard --bound 0:"),
    "radius-minmax": ("audit", "colours.arff", "", "--scale minmax --tolerance 0.1 --step 0.01"),
    "pruning": ("harden", "decimals.csv", "", "-r 0.1"),
    "pruning-three-classes": ("harden", "grid.csv", "", "-r 1 --norm l1"),
    "pruning-identifiers": ("harden", "identifiers.csv", "", "-r 0.1 --norm l2"),
    "pruning-standard": ("harden", "decimals.csv", "", "-r 0.3 --scale standard"),
    "pruning-drop": ("harden", "gaps.csv", "", "-r 0.1 --missing drop"),
    "pruning-arff": ("harden", "colours.arff", "", "-r 0.2"),
}


def write_certificates(folder, scratch):
    """Fill `folder`, and return how each file of certificates in it is checked, by its name.

    An entry has `train`, the training file, and `options`, for the command `check`. If the
    certificates can also be checked in Python, `arrays` has the arguments of `read_arrays` in
    `test_release.py`.
    """
    with chdir(folder):
        for name, table in _tables().items():
            _write_table(table[:ROWS], Path(name))
            _write_table(table[ROWS:], Path(f"queries-{name}"))
        return dict(_issue_by_commands(scratch)) | dict(_issue_in_python())


def _tables():
    """Return each table by the name of its training file."""
    labelled = DECIMALS.assign(label=y)
    colours = DECIMALS.assign(colour=COLOURS, label=y)
    gaps = labelled.copy()
    gaps.loc[[2, ROWS], "width"] = gaps.loc[5, "label"] = np.nan
    grid = (DECIMALS * 5).astype(int).assign(label=COLOURS)
    times = 1_700_000_000 * 10**9 + 10**6 * np.arange(len(X)) ** 2 + 1
    codes = [f"s{row:02}" for row in range(len(X))]
    classes = (y == "high").astype(int)
    survey = {"code": codes, "group": classes, **DECIMALS, "weight": X.sum(axis=1).round(2)}
    return {
        "decimals.csv": labelled,
        "doubles.csv": (DECIMALS / 3).assign(label=y),
        "grid.csv": grid,
        "timestamps.csv": labelled.assign(width=times, height=DECIMALS["height"] / 3),
        "gaps.csv": gaps,
        "colours.csv": colours,
        "identifiers.csv": pd.DataFrame({"id": codes, **labelled}),
        "label-first.csv": pd.DataFrame({"class": classes, **DECIMALS}),
        "survey.csv": pd.DataFrame(survey),
        "european.csv": labelled.replace({"high": "élevé", "low": "bas"}),
        "bare.txt": labelled,
        "colours.arff": colours,
        "wide.libsvm": pd.DataFrame(WIDE).assign(label=classes),
        "narrow.libsvm": DECIMALS.assign(label=classes),
        "singles.parquet": DECIMALS.astype("float32").assign(label=y),
        "matrix.npy": DECIMALS.assign(label=classes),
        "decimals.csv.gz": labelled,
    }


def _write_table(table, path):
    """Write a data frame in the format that the file's name stands for."""
    if path.name.endswith("european.csv"):
        text = table.to_csv(index=False, sep=";", decimal=",")
        path.write_text(f"Mesures;;\n{text}", encoding="cp1252")
    elif path.suffix == ".txt":
        table.to_csv(path, index=False, header=False, sep=" ")
    elif path.suffix == ".arff":
        kinds = ["width numeric", "height numeric", "colour {red,green,blue}", "label {high,low}"]
        heading = ["@relation boxes", *(f"@attribute {kind}" for kind in kinds), "@data", ""]
        path.write_text("\n".join(heading) + table.to_csv(index=False, header=False))
    elif path.suffix == ".libsvm":
        with path.open("w") as file:
            for *row, label in table.itertuples(index=False):
                print(label, *(f"{i}:{x}" for i, x in enumerate(row, 1) if x), file=file)
    elif path.suffix == ".parquet":
        table.to_parquet(path, index=False)
    elif path.suffix == ".npy":
        np.save(path, table.to_numpy())
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(table.to_csv(index=False).encode(), mtime=0))
    else:
        table.to_csv(path, index=False)


def _issue_by_commands(scratch):
    """Run each of `COMMAND_CASES`, and yield its file's name with how it is checked."""
    for name, (command, train, shared, own) in COMMAND_CASES.items():
        queries, answers = f"queries-{train}", f"{name}.answers.csv"
        inputs = {
            "classify": queries,
            "audit": f"{queries} --report '{scratch}/audit.html'",
            "harden": "",
        }[command]
        outputs = f"-o {answers} --certificates {name}.json"
        surface.run(f"{command} {train} {inputs} {outputs} {own} {shared}", ".")
        covering = "" if command == "harden" else f"--queries {queries}"
        options = f"{covering} --answers {answers} {shared}".strip()
        yield f"{name}.json", {"train": train, "options": options}


def _issue_in_python():
    """Write the certificates that the library makes, and yield each file with how it is checked."""
    for name, (certificates, train, options, arrays) in _python_cases().items():
        Path(f"python-{name}.json").write_text(json.dumps(certificates) + "\n")
        entry = {"train": train, "options": options} | ({"arrays": arrays} if arrays else {})
        yield f"python-{name}.json", entry


def _python_cases():
    """Return each case's certificates, training file, options for `check` and `arrays`, by name."""
    decimals, labels, queries = X[:ROWS], y[:ROWS], X[ROWS:]
    doubles, as_doubles = decimals / 3, {"dtype": "float64"}
    cases = {}

    for name, dtype in {"singles": "float32", "halves": "float16"}.items():
        rows = DECIMALS[:ROWS].astype(dtype)
        _write_table(rows.assign(label=labels), Path(f"{name}.csv"))
        cases[name] = _each_kind(rows, labels), f"{name}.csv", "", {"dtype": dtype}
    cases["doubles"] = _each_kind(doubles, labels), "doubles.csv", "", as_doubles
    as_written = _each_kind(decimals, labels, decimals=2)
    cases["decimals"] = as_written, "decimals.csv", "", as_doubles | {"decimals": 2}
    rounded = _each_kind(doubles.astype("float32"), labels)
    cases["rounded"] = rounded, "doubles.csv", "--allow-rounding", {"dtype": "float32"}

    times = _tables()["timestamps.csv"].drop(columns="label")
    mixed = VerifiedKNNClassifier(3).fit(times[:ROWS], labels).certify(times[ROWS:])
    cases["timestamps"] = mixed, "timestamps.csv", "--queries queries-timestamps.csv", None

    zeros = DECIMALS[:ROWS].where(decimals > 0.4, 0)
    _write_table(zeros.assign(label=labels), Path("zeros.csv"))
    sparse = csr_array(zeros)
    cosine = VerifiedKNNClassifier(3, metric="cosine").fit(sparse, labels)
    issued = [*cosine.certify(sparse[:2]), *cosine.certify(None)[:2]]
    issued += _of_another_classifier(sparse, labels, csr_array(queries), "euclidean")
    cases["sparse"] = issued, "zeros.csv", "", as_doubles | {"sparse": True}

    issued = _of_another_classifier(doubles, labels, queries, "manhattan")
    issued += _of_another_classifier(doubles, labels, queries, "cosine")
    cases["another-classifier"] = issued, "doubles.csv", "", as_doubles

    changed = VerifiedKNNClassifier(3).fit(np.vstack([queries, doubles[:9]]), [*y[ROWS:], *y[:9]])
    changed.partial_fit(doubles[9:], labels[9:]).forget([0, 1, 2])
    [alone] = changed.certify(queries[:1] / 3)  # a file may hold one certificate, and not a list
    cases["after-changes"] = alone, "doubles.csv", "", as_doubles

    issued = []
    for k, options in [
        (2, {"count_ties": False}),
        (3, {"norm": "l1", "scale": [1, 0.5], "steps": 0.001}),
        (1, {"bounds": (doubles[:2] - 1e-4, doubles[:2] + 1e-4)}),  # nothing flips in these
        (3, {"bounds": (doubles[:2] - 1e-4, doubles[:2] + 1e-4)}),
    ]:
        model = VerifiedKNNClassifier(k).fit(doubles, labels)
        issued += robustness_radius(model, doubles[:2], certify=True, **options).certificates
    cases["radii"] = issued, "doubles.csv", "", as_doubles

    scaled = make_pipeline(StandardScaler(), VerifiedKNNClassifier(3)).fit(DECIMALS[:ROWS], labels)
    rows = DECIMALS[ROWS:]
    audited = audit(scaled, rows, y[ROWS:], scale=0.05 * rows, bounds=(0, None), certify=True)
    audited.to_csv("python-pipeline.answers.csv")
    options = "--answers python-pipeline.answers.csv"
    cases["pipeline"] = audited.radii.certificates, "decimals.csv", options, None

    table = DECIMALS.assign(colour=COLOURS)
    columns = make_column_transformer(
        (OneHotEncoder(), ["colour"]), (MinMaxScaler(), ["width"]), (RobustScaler(), ["height"])
    )
    encoded = make_pipeline(columns, VerifiedKNNClassifier(1)).fit(table[:ROWS], labels)
    issued = robustness_radius(encoded, table[ROWS:], certify=True).certificates
    cases["pipeline-columns"] = issued, "colours.csv", "--queries queries-colours.csv", None
    return cases


def _each_kind(rows, labels, decimals=None):
    """Return certificates of leave-one-out, of 1-NN radii and of a pruning, on the same data."""
    weighted = VerifiedKNNClassifier(4, weights="distance", decimals=decimals).fit(rows, labels)
    nearest = VerifiedKNNClassifier(1, decimals=decimals).fit(rows, labels)
    pruning = defenses.prune(rows, labels, 0.05, "l2", decimals=decimals)
    return [
        *weighted.certify(None)[:2],
        *robustness_radius(nearest, rows[:2], "l1", bounds=(0, 1), certify=True).certificates,
        pruning.certificate(TrainingData.from_arrays(rows, labels, decimals)),
    ]


def _of_another_classifier(rows, labels, queries, metric):
    """Return certificates without reported distances, as `certify_predictions` writes them."""
    decisions = VerifiedKNNClassifier(3, metric=metric).fit(rows, labels).decide(queries)
    return certify_predictions(
        TrainingData.from_arrays(rows, labels),
        exact_rows(queries) if isinstance(queries, np.ndarray) else queries,
        metric=metric,
        weights="uniform",
        neighbors=decisions.neighbors.tolist(),
        labels=decisions.labels,
        determined=decisions.determined.tolist(),
    )
