"""Compare today's code with the record of a release.

Each function yields one line for each way in which a program that followed that release's user docs
could stop working. What has only been added is no difference.
"""

import inspect
import warnings
from functools import cache

import numpy as np
import pandas as pd

from tests.release import surface
from verified_knn.spec import Violation

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def in_names(names):
    """Yield the differences from the entries of a `names.json`."""
    for path, entry in names.items():
        thing = _imported(path)
        for place in [path, *entry.get("also", [])]:
            if _imported(place) is None:
                yield f"{place} is gone"
            elif thing is not None and _imported(place) is not thing:
                yield f"{place} is no longer {path}"
        if thing is not None:
            yield from in_one_name(path, entry, thing)


def _imported(path):
    try:
        return surface.resolve(path)
    except (ImportError, AttributeError):
        return None


def in_one_name(path, entry, thing):
    """Yield the differences of a function or a class from its entry in a `names.json`."""
    if "parameters" in entry:
        yield from in_parameters(path, entry["parameters"], surface.parameters(thing))
    for base in entry.get("bases", []):
        if base not in [kind.__name__ for kind in inspect.getmro(thing)]:
            yield f"{path} is no longer a subclass of {base}"
    for name, old in entry.get("methods", {}).items():
        if hasattr(thing, name):
            new = surface.parameters(getattr(thing, name))
            yield from in_parameters(f"{path}.{name}", old, new)
        else:
            yield f"{path}.{name} is gone"
    for name in entry.get("members", []):
        if not _has_member(thing, name):
            yield f"{path}.{name} is gone"


def _has_member(kind, name):
    """Tell whether a class declares this member, or else an instance of it has it."""
    annotated = any(name in inspect.get_annotations(base) for base in inspect.getmro(kind))
    is_fitted_state = hasattr(kind, "fit") and name.endswith("_")
    if is_fitted_state:  # a declaration would not show that `fit` sets it
        return hasattr(_fitted(kind), name)
    if kind is Violation:
        return hasattr(Violation("clause", "reason"), name)
    return hasattr(kind, name) or annotated


@cache
def _fitted(kind):
    """Return an estimator of this class with its defaults, fitted on a small data frame."""
    X, y = pd.DataFrame(surface.QUERIES, columns=["width", "height"]), np.array([0, 0, 1, 1, 0])
    if kind.__name__.startswith("Sharded"):
        import dask.array  # here, because loading it is slow

        X = dask.array.from_array(surface.QUERIES)
    with warnings.catch_warnings(action="ignore"):
        return kind().fit(X, y)


def in_parameters(path, old, new):
    """Yield the differences between two results of `surface.parameters`.

    Each parameter must keep its name, its place and its default, as far as a caller could use them.
    One that was added must be optional.
    """
    unmatched = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        by_place = kind == "POSITIONAL_ONLY" and place < len(new)
        now = unmatched.pop(new[place][0] if by_place else name, None)
        if now is None:
            yield f"{path}({name}) is gone"
            continue
        new_place, new_kind, new_default = now
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{path}({name}) was {kind}, and is {new_kind}"
        elif kind in POSITIONAL and new_place != place:
            yield f"{path}({name}) was in place {place}, and is in place {new_place}"
        is_still_optional = default == "optional" and new_default != "required"
        if default not in ("required", new_default) and not is_still_optional:
            yield f"{path}({name}): default was {default}, and is {new_default}"
    for name, (_, kind, default) in unmatched.items():
        if default == "required" and not kind.startswith("VAR_"):
            yield f"{path}({name}) is new and required"


def in_commands(old, new):
    """Yield the differences between two results of `surface.commands`."""
    for command, before in old.items():
        if command not in new:
            yield f"{command} is gone"
            continue
        arguments, options = new[command]["arguments"], new[command]["options"]
        for place, argument in enumerate(before["arguments"]):
            now = arguments[place] if place < len(arguments) else None
            yield from _in_one_option(f"{command} argument {place + 1}", argument, now)
        for flag, option in before["options"].items():
            yield from _in_one_option(f"{command} {flag}", option, options.get(flag))
        if any(argument["required"] for argument in arguments[len(before["arguments"]) :]):
            yield f"{command} requires another argument"
        for flag, option in options.items():
            if option["required"] and flag not in before["options"]:
                yield f"{command} {flag} is new and required"


def _in_one_option(name, old, new):
    """Yield the differences of an option or an argument. `new` is None if it is gone."""
    if new is None:
        yield f"{name} is gone"
        return
    for key, before in old.items():
        if key == "choices":
            yield from (f"{name} no longer takes {it}" for it in before if it not in new[key])
        elif new[key] != before and not (key == "required" and before):
            yield f"{name}: {key} was {before}, and is {new[key]}"


def in_columns(old, new):
    """Yield the differences between two results of `surface.output_columns`."""
    for command, columns in old.items():
        if new[command][: len(columns)] != columns:
            before, now = ",".join(columns), ",".join(new[command])
            yield f"{command}: columns were {before}, and are {now}"


def in_kit_formats(old, new):
    """Yield the differences between two results of `surface.kit_formats`."""
    for name, before in old.items():
        now = new[name]
        if now["version"] != before["version"]:
            yield f"conform {name}: version was {before['version']}, and is {now['version']}"
        for field in before["fields"]:
            if field not in now["fields"]:
                yield f"conform {name}: {field} is gone"


def in_stored_object(old, value, excused=(), where=""):
    """Yield the differences of an unpickled `value` from its record, `old`.

    A dict in the record stands for an object. `excused` holds the lines of the declared breaks in
    names: an attribute that one of them takes away is not looked for.
    """
    if isinstance(old, dict):
        owner = type(value).__name__
        for name, before in old.items():
            removals = (f":{owner}.{name} is gone", f":{owner}({name}) is gone")
            if not any(line.endswith(removals) for line in excused):
                now = surface.observe(value, name)
                yield from in_stored_object(before, now, excused, f"{where}.{name}")
    elif isinstance(old, list):
        items = surface.items_of(value)
        if items is None or len(items) != len(old):
            yield f"{where} was {old}, and is {value}"
            return
        for place, (before, now) in enumerate(zip(old, items, strict=True)):
            yield from in_stored_object(before, now, excused, f"{where}[{place}]")
    elif surface.plain(value) != old:
        yield f"{where} was {old}, and is {value}"
