"""Programs, pickles and certificates from a release keep working.

Each folder here was made by that commit's own code, through `record.py`.
"""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

from tests.release import surface
from verified_knn.spec.certificates import TrainingData, check, parse

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/names.json"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def recorded(file):
    """Each entry of this file in each release, as test parameters."""
    return [
        pytest.param(release, name, entry, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, entry in json.loads((release / file).read_text()).items()
    ]


def assert_same_calls_work(old, new):
    """Each parameter keeps its name, place and default, and an added one can be left out."""
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        assert name in by_name
        new_place, new_kind, new_default = by_name.pop(name)
        assert new_kind == kind or new_kind == "POSITIONAL_OR_KEYWORD"
        assert new_place == place or kind not in POSITIONAL
        assert new_default == default or default == "required"
    for name, (_, kind, default) in by_name.items():
        assert default != "required" or kind.startswith("VAR_"), name


def assert_holds(old, new, where=""):
    """`new` is `old`, but that a dictionary may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where}/{key} is gone"
            assert_holds(value, new[key], f"{where}/{key}")
    elif isinstance(old, list):
        for place, (before, now) in enumerate(zip(old, new, strict=True)):
            assert_holds(before, now, f"{where}/{place}")
    else:
        assert new == old, where


def test_the_first_release_is_recorded():
    assert "5b90cb1" in [release.name for release in RELEASES]


@pytest.mark.parametrize(
    "new",
    [
        lambda a, c=1, *, k=2: None,
        lambda b, a=1, *, k=2: None,
        lambda a, b=0, *, k=2: None,
        lambda a, *, b=1, k=2: None,
        lambda a, b=1, *, k=2, needed: None,
    ],
)
def test_a_broken_signature_is_noticed(new):
    old = surface.parameters(lambda a, b=1, *, k=2: None)
    assert_same_calls_work(old, surface.parameters(lambda a=0, b=1, c=3, k=2: None))
    with pytest.raises(AssertionError):
        assert_same_calls_work(old, surface.parameters(new))


@pytest.mark.parametrize(("release", "path", "old"), recorded("names.json"))
def test_a_name_takes_the_same_arguments(release, path, old):
    thing = surface.resolve(path)
    new = surface.describe(thing)
    assert old.keys() <= new.keys()
    assert_same_calls_work(old.get("parameters", []), new.get("parameters", []))
    assert set(old.get("bases", [])) <= {kind.__name__ for kind in getattr(thing, "__mro__", [])}
    assert set(old.get("fields", [])) <= set(new.get("fields", []))
    for name, parameters in old.get("members", {}).items():
        member = getattr(thing, name)
        if parameters is not None:
            assert_same_calls_work(parameters, surface.parameters(member))


@pytest.mark.parametrize(("release", "command", "old"), recorded("commands.json"))
def test_a_command_takes_the_same_flags(release, command, old):
    new = surface.commands()[command]
    for before, now in zip(old["arguments"], new["arguments"], strict=True):
        assert now in (before, before | {"required": False})  # every old call still works
    for flag, before in old["options"].items():
        now = new["options"].pop(flag)
        assert set(before["choices"]) <= set(now["choices"]), flag
        assert now | {"choices": before["choices"]} == before, flag
    assert not any(option["required"] for option in new["options"].values())


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_outputs_have_the_same_columns(release, tmp_path):
    old, new = json.loads((release / "columns.json").read_text()), surface.output_columns(tmp_path)
    assert set(old.pop("conform")) <= set(new["conform"])
    for command, columns in old.items():
        assert new[command][: len(columns)] == columns


@pytest.mark.parametrize(("release", "name", "old"), recorded("models.json"))
def test_a_pickle_opens_whole(release, name, old):
    model = pickle.loads((release / "models.pickle").read_bytes())[name]
    assert_holds(old, surface.behaviour(model))
    assert_holds(old, surface.behaviour(pickle.loads(pickle.dumps(model))))


@pytest.mark.parametrize(
    "path",
    [path for release in RELEASES for path in sorted(release.glob("certificates/*.json"))],
    ids=lambda path: f"{path.parents[1].name}-{path.stem}",
)
def test_certificates_still_check(path, tmp_path):
    train = path.with_name(f"{path.name.partition('.')[0]}.csv")
    certificates = parse(path.read_bytes())
    count = len(certificates)
    assert f"{count} of {count} " in surface.run(f"check '{train}' '{path}'", tmp_path).output
    if path.stem.endswith(".python"):
        table = pd.read_csv(train, dtype=object)
        X = table.iloc[:, :-1].map(float).astype(certificates[0]["data"]["numbers"])
        data = TrainingData.from_arrays(X, table["label"])
        assert all(check(certificate, data) for certificate in certificates)
