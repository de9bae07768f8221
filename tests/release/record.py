"""Write down what a release offers, for `test_release.py` to hold later commits to.

    python -m tests.release.record COMMIT

It runs that commit's own code, and fills the folder of that name beside this file. A recorded
folder is never edited or made again: users hold programs, pickles and certificates like these.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import tempfile
import warnings
from fractions import Fraction
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

import verified_knn
from tests.release import surface
from verified_knn import KNNIndex, VerifiedKNNClassifier, VerifiedKNNRegressor
from verified_knn.robustness import attacks, defenses, robustness_radius
from verified_knn.spec.certificates import TrainingData

EXPORTING = [
    *("", ".engine", ".estimators", ".reference", ".spec", ".spec.certificates", ".plotting"),
    *(".robustness", ".robustness.radius", ".robustness.attacks", ".robustness.defenses"),
    ".conformance",
]
# The names that the docs use and no `__all__` lists.
DOCUMENTED = {
    "": ["__version__"],
    ".cli": ["main"],
    ".conformance.strategies": ["cases"],
    ".reference.box": ["bb_split", "bb_unbounded", "closest_edge_point"],
    ".reference.quick_select": ["quick_select"],
    ".reference.search": ["far_first", "near_first"],
    ".robustness.measures": [
        *("Bracket", "accuracy_under_attack", "astuteness", "correctly_classified"),
        *("empirical_robustness", "robustness"),
    ],
    ".spec.violation": ["Violation"],
}

random = np.random.default_rng(0)
X = random.integers(0, 100, (30, 2)) / 100
y = np.where(X.sum(axis=1) + random.normal(0, 0.1, 30) > 1, "high", "low")
FRAME = pd.DataFrame(X, columns=["width", "height"])
TIMES = 1_700_000_000 * 10**9 + np.arange(30)


def names():
    exported = {module: import_module(f"verified_knn{module}").__all__ for module in EXPORTING}
    paths = [
        f"verified_knn{module}:{name}"
        for listing in (exported, DOCUMENTED)
        for module, names in listing.items()
        for name in names
    ]
    return {path: surface.describe(surface.resolve(path)) for path in paths}


def models():
    every_attack = [
        *(attacks.Direct(2), attacks.KernelSubstitute(), attacks.HardLabel(2)),
        *(attacks.RegionBased(5), attacks.BlackBoxKernel(X), attacks.BlackBoxNet(X, epochs=1)),
    ]
    three_nn = VerifiedKNNClassifier(3)
    return {
        "index": KNNIndex(X, "manhattan", 2, algorithm="brute"),
        "index of decimals": KNNIndex(FRAME.astype("float32"), algorithm="kd_tree", decimals=2),
        "index of long integers": KNNIndex(FRAME.assign(width=TIMES), algorithm="brute"),
        "classifier": VerifiedKNNClassifier(2, on_tie="abstain", abstain="?").fit(FRAME, y),
        "weighted classifier": VerifiedKNNClassifier(weights="distance", p=1, decimals=2).fit(X, y),
        "unfitted classifier": VerifiedKNNClassifier(7, metric="chebyshev", leaf_size=4),
        "regressor": VerifiedKNNRegressor(3, weights="distance").fit(X, X**2),
        "pruned": defenses.PrunedClassifier(three_nn, r=Fraction(1, 10), decimals=2).fit(FRAME, y),
        "r-optimal": defenses.ROptimalClassifier(0.1).fit(X, y),
        "confident label": defenses.ConfidentLabel(0.1).fit(X, y),
        "robust nn": defenses.RobustNN(r=0.1).fit(X, y),
        "large k": defenses.LargeKClassifier().fit(X, y),
        "adversarial training": defenses.AdversarialTraining(three_nn).fit(X, y),
        "atnn": defenses.ATNN(0.05).fit(X, y),
        "atnn all": defenses.ATNNAll(attacks=every_attack).fit(X, y),
        "unfitted with other attacks": defenses.ATNNAll(
            attacks=[attacks.PapernotTree(), attacks.ProjectedGradient()]
        ),
    }


def write_certificates(folder, scratch):
    """NAME.csv holds the training data of each NAME.*.json."""
    tables = {
        "decimals": FRAME,
        "doubles": FRAME / 3,
        "singles": (FRAME / 3).astype("float32"),
        "halves": FRAME.astype("float16"),
        "timestamps": FRAME.assign(width=TIMES + 10**6 * np.arange(30)),
    }
    for name, table in tables.items():
        table.assign(label=y).to_csv(folder / f"{name}.csv", index=False)
    for name in ("decimals", "doubles", "timestamps"):
        train = folder / f"{name}.csv"
        (scratch / "test.csv").write_text("".join(train.read_text().splitlines(True)[:3]))
        for kind, line in {
            "prediction": f"classify {train} test.csv -k 4",
            "weighted": f"classify {train} test.csv --weights distance --metric manhattan",
            "radius": f"audit {train} test.csv --norm linf",
            "pruning": f"harden {train} -r 0.05",
        }.items():
            surface.run(f"{line} --certificates issued.json", scratch)
            shutil.copy(scratch / "issued.json", folder / f"{name}.{kind}.json")
    for name in ("doubles", "singles", "halves"):
        table = tables[name]
        nearest = VerifiedKNNClassifier(1).fit(table, y)
        weighted = VerifiedKNNClassifier(4, weights="distance").fit(table, y)
        issued = [
            *weighted.certify(None)[:2],
            *robustness_radius(nearest, table[:2], "l1", bounds=(0, 1), certify=True).certificates,
            defenses.prune(table, y, 0.05, "l2").certificate(TrainingData.from_arrays(table, y)),
        ]
        (folder / f"{name}.python.json").write_text(json.dumps(issued) + "\n")


def write_json(path, entries):
    """One entry a line."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(folder, scratch):
    (folder / "certificates").mkdir(parents=True)
    write_json(folder / "names.json", names())
    write_json(folder / "commands.json", surface.commands())
    write_json(folder / "columns.json", surface.output_columns(scratch))
    made = models()
    (folder / "models.pickle").write_bytes(pickle.dumps(made))
    write_json(folder / "models.json", {name: surface.behaviour(it) for name, it in made.items()})
    write_certificates(folder / "certificates", scratch)


def main(commit):
    source = os.environ.get("RELEASE_SOURCE")
    with tempfile.TemporaryDirectory() as scratch:
        if source:
            assert Path(verified_knn.__file__).is_relative_to(source)
            with warnings.catch_warnings(action="ignore"):
                record(Path(__file__).with_name(commit), Path(scratch))
            return
        # Start again, with that commit's package ahead of this checkout's.
        archive = Path(scratch, "release.tar")
        subprocess.run(["git", "archive", "-o", archive, commit, "verified_knn"], check=True)
        with tarfile.open(archive) as files:
            files.extractall(scratch, filter="data")
        paths = {"RELEASE_SOURCE": scratch, "PYTHONPATH": f"{scratch}{os.pathsep}{surface.ROOT}"}
        again = [sys.executable, "-P", "-m", "tests.release.record", commit]
        subprocess.run(again, env=os.environ | paths, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
