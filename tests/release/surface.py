"""What users can see of verified-knn, as plain data: names, options, columns and answers.

`record.py` writes this down for a release, and `test_release.py` holds today's code to it.
"""

import csv
import inspect
import json
import shlex
import shutil
import warnings
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from click.testing import CliRunner

from verified_knn.cli import main

ROOT = Path(__file__).parents[2]
SPECIAL_METHODS = {"__contains__", "__getitem__", "__iter__", "__len__"}
SHOWN_DEFAULTS = (type(None), bool, int, float, str, tuple)


def resolve(path):
    """The object at `module:name`."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)


def describe(thing):
    """The parameters of a function, or those of a class and of its public members."""
    if not inspect.isclass(thing):
        return {"parameters": parameters(thing)} if callable(thing) else {}
    ours = [kind for kind in thing.__mro__ if kind.__module__.startswith("verified_knn")]
    names = {name for kind in ours for name in vars(kind) if not name.startswith("_")}
    names |= {name for kind in ours for name in vars(kind)} & SPECIAL_METHODS
    members = {name: getattr(thing, name) for name in sorted(names)}
    return {
        "parameters": parameters(thing),
        "bases": sorted({b.__name__ for kind in ours for b in kind.__bases__ if b not in ours}),
        "members": {
            name: parameters(member) if callable(member) else None
            for name, member in members.items()
            if not name.startswith("set_")  # scikit-learn makes these, differently by version
        },
        "fields": [field.name for field in attrs.fields(thing)] if attrs.has(thing) else [],
    }


def parameters(function):
    """Each parameter as its name, its kind and its default."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # an exception class with no __init__ of its own
        return []
    return [[p.name, p.kind.name, _default(p)] for p in signature.parameters.values()]


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    return repr(parameter.default) if isinstance(parameter.default, SHOWN_DEFAULTS) else "optional"


def commands():
    """Each command's arguments in order, and its options by every spelling."""
    described = {}
    for name, command in {"": main, **main.commands}.items():
        arguments, options = [], {}
        for parameter in command.params:
            info = parameter.to_info_dict()
            entry = {key: info[key] for key in ("required", "nargs", "multiple")}
            if info["param_type_name"] == "argument":
                arguments.append(entry)
                continue
            entry["is_flag"] = info["is_flag"]
            entry["choices"] = list(info["type"].get("choices", []))
            is_plain = isinstance(info["default"], int | float | str) and not info["is_flag"]
            entry["default"] = info["default"] if is_plain else None
            options |= dict.fromkeys(info["opts"], entry)
        described[name] = {"arguments": arguments, "options": options}
    return described


def run(line, folder):
    """Run a command line in `folder`, beside copies of the example files."""
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    with chdir(folder):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def output_columns(folder):
    """The columns of each CSV file that a command writes, and the keys of the kit's report."""
    lines = {
        "classify": "classify iris_train.csv iris_test.csv -o out.csv",
        "audit": "audit moons_train.csv moons_test.csv -o out.csv",
        "harden": "harden moons_train.csv -r 0.1 -o out.csv",
    }
    columns = {}
    for name, line in lines.items():
        run(line, folder)
        columns[name] = next(csv.reader((folder / "out.csv").read_text().splitlines()))
    report = run("conform reference --tier small --cases 30 --json", folder).stdout
    columns["conform"] = sorted(_key_paths(json.loads(report)))
    return columns


def _key_paths(value, path=""):
    for key, child in value.items() if isinstance(value, dict) else ():
        yield f"{path}/{key}"
        yield from _key_paths(child, f"{path}/{key}")


def behaviour(model):
    """An index's or an estimator's public state, and what it answers on a few queries."""
    queries = np.array([[0.1, 0.2], [0.5, 0.5], [0.9, 0.4], [0.3, 0.8], [0.6, 0.1]])
    if not hasattr(model, "predict"):
        settings = ["metric", "decimals", "algorithm", "n_jobs", "shape", "data"]
        state = {name: getattr(model, name) for name in settings}
        return _plain(state | {"query": model.query(queries, 3)})
    state = model.get_params(deep=False)
    state |= {name: value for name, value in vars(model).items() if _is_fitted_state(name)}
    if hasattr(model, "feature_names_in_"):
        queries = pd.DataFrame(queries, columns=model.feature_names_in_)
    with warnings.catch_warnings(action="ignore"):
        for method in ("predict", "predict_proba", "predict_or_abstain", "kneighbors"):
            if hasattr(model, method) and hasattr(model, "n_features_in_"):
                state[method] = getattr(model, method)(queries)
    return _plain(state)


def _is_fitted_state(name):
    return name.endswith("_") and not name.startswith("_")


def _plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if attrs.has(type(value)):
        return _plain({"class": type(value).__name__} | attrs.asdict(value))
    if hasattr(value, "predict") or hasattr(value, "query"):
        inner = behaviour(value)
        if hasattr(value, "query"):
            del inner["algorithm"]  # which "auto" chose, and may choose otherwise
        return {"class": type(value).__name__} | inner
    if isinstance(value, float):
        return f"{value:.12g}"  # a mean or a share may differ in its last bit between machines
    return value if isinstance(value, bool | int | str | None) else str(value)
