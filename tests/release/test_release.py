"""Programs that follow a release's user docs keep working, and what they stored opens whole.

Each folder here was made by that commit's own code. `record.py` describes its files, and
`breaks.py` lists the deliberate departures.
"""

import io
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
from scipy.sparse import csr_array

from tests.release import differences, surface
from tests.release.breaks import DELIBERATE_BREAKS, NEEDED_OPTIONS
from tests.release.stored import check_stored
from verified_knn.spec.certificates import TrainingData, check, parse

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/names.json"))
# The versions of each format that a release wrote.
FORMATS = {
    "5b90cb1": {"certificate": {1}, "pickle": {1}, "report": {1}},
    "d092fed": {"certificate": {1, 2, 3, 4}, "pickle": {1, 2, 3}, "report": {1}, "vectors": {1}},
}


def read(path):
    return json.loads(path.read_text())


def records(file):
    """Return the content of this file in each release."""
    return [read(release / file) for release in RELEASES]


def assert_just_the_declared_breaks(kind, found):
    """Assert that the lines `found` are those that `breaks.py` lists under `kind`."""
    found, declared = set(found), set(DELIBERATE_BREAKS[kind])
    undeclared = [f"not declared: {line}" for line in sorted(found - declared)]
    outdated = [f"declared, but not found: {line}" for line in sorted(declared - found)]
    assert found == declared, "\n".join([f"See {kind!r} in breaks.py.", *undeclared, *outdated])


def test_the_documented_names_take_the_same_arguments():
    found = [line for old in records("names.json") for line in differences.in_names(old)]
    assert_just_the_declared_breaks("names", found)


def test_the_commands_take_the_same_options():
    new = surface.commands()
    found = [line for old in records("commands.json") for line in differences.in_commands(old, new)]
    assert_just_the_declared_breaks("commands", found)


def test_the_outputs_have_the_same_columns_and_fields(tmp_path):
    columns, kit = surface.output_columns(tmp_path), surface.kit_formats(tmp_path)
    found = []
    for release in RELEASES:
        found += differences.in_columns(read(release / "columns.json"), columns)
        found += differences.in_kit_formats(read(release / "kit.json"), kit)
    assert_just_the_declared_breaks("outputs", found)


@pytest.mark.parametrize(
    ("path", "name", "old"),
    [
        pytest.param(path, name, old, id=f"{release.name}-{name}")
        for release in RELEASES
        for path in sorted(release.glob("*.pickle"))
        for name, old in read(path.with_suffix(".json")).items()
    ],
)
def test_a_pickle_opens_whole(path, name, old):
    opened = pickle.loads(path.read_bytes())[name]
    for value in opened, pickle.loads(pickle.dumps(opened)):
        assert list(differences.in_stored_object(old, value, DELIBERATE_BREAKS["names"])) == []


def read_arrays(path, dtype, decimals=None, sparse=False):
    """Return the rows of a CSV file, whose last column is `label`, as a user's `TrainingData`."""
    table = pd.read_csv(path, dtype=object)
    X = table.drop(columns="label").map(float).to_numpy(dtype)
    return TrainingData.from_arrays(csr_array(X) if sparse else X, table["label"], decimals)


@pytest.mark.parametrize(
    ("path", "how"),
    [
        pytest.param(release / "certificates" / name, how, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, how in read(release / "checks.json").items()
    ],
)
def test_certificates_still_check(path, how):
    certificates = parse(path.read_bytes())
    result, option = check_stored(release := path.parents[1].name, path.name)
    assert option == NEEDED_OPTIONS.get(f"{release}/{path.name}")
    assert f"{len(certificates)} of {len(certificates)} " in result.output
    if "arrays" in how:
        data = read_arrays(path.with_name(how["train"]), **how["arrays"])
        assert all(check(certificate, data) for certificate in certificates)


def stored_certificates(release):
    """Return every certificate in a release's folder."""
    paths = sorted(release.glob("certificates/*.json"))
    assert {path.name for path in paths} == set(read(release / "checks.json"))
    contents = map(read, paths)
    return [one for it in contents for one in (it if isinstance(it, list) else [it])]


def stored_objects(path):
    """Return the class and the format of each object of ours in a pickle, without loading it.

    The class is its name, and the format is None if the object's state has no such number.
    """
    found = set()

    class StandIn:
        def __new__(cls, *fields):
            found.add((cls.__name__, None))
            return super().__new__(cls)

        def __setstate__(self, state):
            if isinstance(state, dict) and "format" in state:
                found.add((type(self).__name__, state["format"]))

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("verified_knn"):
                return type(name, (StandIn,), {})
            assert module.partition(".")[0] in ("numpy", "fractions"), "a third party's object"
            return super().find_class(module, name)

    Reader(io.BytesIO(path.read_bytes())).load()
    return found


@pytest.mark.parametrize("name", sorted({*FORMATS, *(release.name for release in RELEASES)}))
def test_a_record_has_every_version_of_every_format(name):
    release = Path(__file__).with_name(name)
    objects = stored_objects(release / "models.pickle")
    found = {
        "certificate": {certificate["version"] for certificate in stored_certificates(release)},
        "pickle": {number for _, number in objects if number is not None},
        **{format: {it["version"]} for format, it in read(release / "kit.json").items()},
    }
    assert found == FORMATS[name]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_record_has_a_pickle_of_every_index_estimator_and_attack(release):
    """The sharded index and classifier are left out, since they refuse to be pickled."""
    documented = {
        path.partition(":")[2]
        for path, entry in read(release / "names.json").items()
        if {"query", "fit"} & {*entry.get("methods", []), *entry.get("members", [])}
        or "run" in entry.get("members", [])
    }
    stored = {name for name, _ in stored_objects(release / "models.pickle")}
    assert "KNNIndex" in documented
    assert documented - stored <= {"ShardedKNNIndex", "ShardedKNNClassifier"}


def test_the_records_have_every_form_of_certificate():
    certificates = [one for release in RELEASES for one in stored_certificates(release)]
    claims = [certificate["claim"] for certificate in certificates]
    preparations = [it["preparation"] for it in certificates if "preparation" in it]
    steps = [step for claim in claims for step in claim.get("proof", [])]

    def values(key, entries):
        return {entry[key] for entry in entries if key in entry}

    assert {(it["kind"], it["version"]) for it in certificates} >= {
        *(("prediction", version) for version in (1, 2, 3)),
        *(("radius", version) for version in (1, 2, 4)),
        *(("pruning", version) for version in (1, 2)),
    }
    readings = {"as-written", "int64-float64", "float64", "float32", "float16"}
    assert values("numbers", [it["data"] for it in certificates]) >= readings
    assert values("metric", claims) >= {"euclidean", "manhattan", "chebyshev", "hamming", "cosine"}
    assert values("weights", claims) >= {"uniform", "distance"}
    assert values("norm", claims) >= {"l1", "l2", "linf"}
    assert values("reported_rounding", claims) >= {"up", "near"}
    assert values("left_out", claims) > {None}
    assert values("scale", preparations) >= {"standard", "minmax"}
    assert values("missing", preparations) >= {"drop", "median"}
    assert any(preparation.get("categories") for preparation in preparations)
    assert any("columns" in preparation for preparation in preparations)  # a pipeline's
    assert any("raw" in certificate for certificate in certificates)
    assert any(isinstance(claim.get("query"), dict) for claim in claims)  # a sparse one
    step_names = {step if isinstance(step, str) else next(iter(step)) for step in steps}
    assert step_names >= {"split", "focus", "screen", "count", "conflict"}
