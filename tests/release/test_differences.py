"""The comparisons with a release notice each kind of break, and let additions pass."""

from types import SimpleNamespace

import pytest

from tests.release import differences, surface


@pytest.mark.parametrize(
    ("new", "lines"),
    [
        (lambda a=0, b=1, c=3, k=2: None, []),
        (lambda a, c=1, *, k=2: None, ["f(b) is gone"]),
        (lambda a, b=0, *, k=2: None, ["f(b): default was 1, and is 0"]),
        (lambda a, c=0, b=1, *, k=2: None, ["f(b) was in place 1, and is in place 2"]),
        (lambda a, *, b=1, k=2: None, ["f(b) was POSITIONAL_OR_KEYWORD, and is KEYWORD_ONLY"]),
        (lambda a, b=1, *, k=2, needed: None, ["f(needed) is new and required"]),
    ],
)
def test_a_changed_signature(new, lines):
    old = surface.parameters(lambda a, b=1, *, k=2: None)
    assert list(differences.in_parameters("f", old, surface.parameters(new))) == lines


@pytest.mark.parametrize(
    ("new", "lines"),
    [
        (lambda renamed, k=7: None, []),
        (lambda a, k: None, ["f(k): default was optional, and is required"]),
    ],
)
def test_a_name_or_a_default_that_the_docs_did_not_show_may_change(new, lines):
    old = surface.parameters(lambda a, /, *, k=...: None)
    assert list(differences.in_parameters("f", old, surface.parameters(new))) == lines


def test_a_lost_name_base_or_member():
    index, model = "verified_knn:KNNIndex", "verified_knn:VerifiedKNNRegressor"
    names = {
        "verified_knn.nowhere:thing": {},
        index: {"also": [model], "bases": ["tuple"], "methods": {"ask": []}, "members": ["size"]},
        model: {"members": ["targets_", "weights_"]},
    }
    assert list(differences.in_names(names)) == [
        "verified_knn.nowhere:thing is gone",
        f"{model} is no longer {index}",
        f"{index} is no longer a subclass of tuple",
        f"{index}.ask is gone",
        f"{index}.size is gone",
        f"{model}.weights_ is gone",
    ]


ARGUMENT = {"required": True, "nargs": 1}
OPTION = {"required": False, "multiple": False, "choices": ["l1", "l2"], "default": "l2"}


@pytest.mark.parametrize(
    ("arguments", "options", "lines"),
    [
        ([ARGUMENT | {"required": False}], {"-n": OPTION, "-m": OPTION}, []),
        ([ARGUMENT], {"-n": OPTION | {"choices": ["l1", "l2", "linf"]}}, []),
        ([ARGUMENT], {"-n": OPTION | {"choices": ["l2"]}}, ["go -n no longer takes l1"]),
        ([ARGUMENT], {"-n": OPTION | {"default": "l1"}}, ["go -n: default was l2, and is l1"]),
        ([ARGUMENT], {"-n": OPTION, "-m": {"required": True}}, ["go -m is new and required"]),
        ([ARGUMENT, ARGUMENT], {"-n": OPTION}, ["go requires another argument"]),
        ([], {}, ["go argument 1 is gone", "go -n is gone"]),
    ],
)
def test_a_changed_command(arguments, options, lines):
    old = {"go": {"arguments": [ARGUMENT], "options": {"-n": OPTION}}}
    new = {"go": {"arguments": arguments, "options": options}}
    assert list(differences.in_commands(old, new)) == lines


def test_columns_may_only_be_added_at_the_end():
    old = {"classify": ["row", "label"], "audit": ["row", "label"]}
    new = {"classify": ["row", "label", "votes"], "audit": ["row", "id", "label"]}
    assert list(differences.in_columns(old, new)) == [
        "audit: columns were row,label, and are row,id,label"
    ]


def test_a_changed_format_of_the_kit():
    old = {"report": {"version": 1, "fields": ["/seed", "/notes"]}}
    new = {"report": {"version": 2, "fields": ["/seed", "/remarks"]}}
    assert list(differences.in_kit_formats(old, new)) == [
        "conform report: version was 1, and is 2",
        "conform report: /notes is gone",
    ]


def test_a_stored_object_that_opens_changed():
    old = {"ids": [0, 2], "shape": [2, 1], "gap_": 0}
    opened = SimpleNamespace(ids=[0, 1], shape=(2,), added=True)
    excused = ["types:SimpleNamespace.gap_ is gone"]
    assert list(differences.in_stored_object(old, opened, excused)) == [
        ".ids[1] was 2, and is 1",
        ".shape was [2, 1], and is (2,)",
    ]
    with pytest.raises(AttributeError, match="gap_"):
        list(differences.in_stored_object(old, opened))
