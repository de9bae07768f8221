"""What users can see of verified-knn, as plain data: parameters, options, outputs and answers.

`record.py` writes this down for a release, and `test_release.py` compares today's code with it.
"""

import csv
import inspect
import json
import pkgutil
import shlex
import shutil
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from click.testing import CliRunner

from verified_knn.cli import main

ROOT = Path(__file__).parents[2]
SHOWN_DEFAULTS = (type(None), bool, int, float, str, tuple)

QUERIES = np.array([[0.1, 0.2], [0.5, 0.5], [0.9, 0.4], [0.3, 0.8], [0.6, 0.1]])
# The methods that a stored model is asked, each with the arguments that follow the queries.
QUESTIONS = {
    "query": (3,),
    "predict": (),
    "predict_proba": (),
    "predict_or_abstain": (),
    "kneighbors": (),
    "radius_neighbors": (),
    "transform": (),
}

CSV_COMMANDS = {
    "classify": "classify iris_train.csv iris_test.csv",
    "classify --neighbors": "classify iris_train.csv iris_test.csv --neighbors",
    "classify --on-tie": "classify iris_train.csv iris_test.csv --on-tie lowest",
    "classify --regress": "classify iris_train.csv iris_test.csv --regress --ignore species",
    "audit": "audit moons_train.csv moons_test.csv",
    "harden": "harden moons_train.csv -r 0.1",
}
# The kit's report has findings only if the implementation is wrong, as this one is.
WRONG_ADAPTER = """
def knn(X, y, Q, K, metric):
    return {"neighbors": [list(range(K))] * len(Q)}
"""


def resolve(path):
    """Return the object that `module:name` imports."""
    return pkgutil.resolve_name(path)


def parameters(function):
    """List each parameter as its name, its kind and its default.

    The default is "required" if there is none, and "optional" if it is no plain value.
    """
    signature = inspect.signature(function)
    return [[p.name, p.kind.name, _default(p)] for p in signature.parameters.values()]


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    return repr(parameter.default) if isinstance(parameter.default, SHOWN_DEFAULTS) else "optional"


def commands():
    """Describe what each command's `--help` lists: its arguments, and its options by spelling."""
    described = {}
    for name, command in main.commands.items():
        arguments, options = [], {}
        for parameter in command.params:
            info = parameter.to_info_dict()
            entry = {key: info[key] for key in ("required", "nargs", "multiple")}
            if info["param_type_name"] == "argument":
                arguments.append(entry)
            elif not info["hidden"]:
                entry["is_flag"] = info["is_flag"]
                entry["choices"] = list(info["type"].get("choices", []))
                is_plain = isinstance(info["default"], int | float | str) and not info["is_flag"]
                entry["default"] = info["default"] if is_plain else None
                options |= dict.fromkeys([*info["opts"], *info["secondary_opts"]], entry)
        described[name] = {"arguments": arguments, "options": options}
    return described


def run(line, folder, status=0):
    """Run a command line in `folder`, and return click's result. It must exit with `status`."""
    with chdir(folder):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, f"{line}\n{result.output}"
    return result


def output_columns(folder):
    """Run each of `CSV_COMMANDS` in `folder`, and return the columns of the file that it writes."""
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    columns = {}
    for name, line in CSV_COMMANDS.items():
        run(f"{line} -o out.csv", folder)
        columns[name] = next(csv.reader((folder / "out.csv").read_text().splitlines()))
    return columns


def kit_formats(folder):
    """Return the version and the fields of the conformance kit's report and test vectors."""
    (folder / "first_rows.py").write_text(WRONG_ADAPTER)
    conform = "conform --tier small --cases 6"
    report = run(f"{conform} first_rows:knn --json", folder, status=1).stdout
    run(f"{conform} --export vectors.json", folder)
    written = {
        "report": json.loads(report),
        "vectors": json.loads((folder / "vectors.json").read_text()),
    }
    return {
        name: {"version": content["version"], "fields": sorted(set(_field_paths(content)))}
        for name, content in written.items()
    }


def _field_paths(value, path=""):
    """Yield a path such as `/cases/K` for each key in nested JSON. A list adds nothing to it."""
    if isinstance(value, list):
        for item in value:
            yield from _field_paths(item, path)
    elif isinstance(value, dict):
        for key, child in value.items():
            yield f"{path}/{key}"
            yield from _field_paths(child, f"{path}/{key}")


def observe(thing, name):
    """Return the attribute `name` of `thing` or, for one of `QUESTIONS`, that method's answer.

    The name "class" gives the name of its class.
    """
    if name == "class":
        return type(thing).__name__
    if name not in QUESTIONS:
        return getattr(thing, name)
    with warnings.catch_warnings(action="ignore"):
        return getattr(thing, name)(_queries_for(thing), *QUESTIONS[name])


def _queries_for(model):
    """Return `QUERIES` in the form on which `model` was fitted.

    A model of precomputed distances gets None, for leave-one-out, which reads the stored ones.
    """
    if hasattr(model, "feature_names_in_"):
        return pd.DataFrame(QUERIES, columns=model.feature_names_in_)
    if hasattr(model, "get_params") and model.get_params().get("metric") == "precomputed":
        return None
    return QUERIES


def items_of(value):
    """List what an array, a sparse matrix, a sequence or a dict holds, or else return None."""
    if scipy.sparse.issparse(value):
        return value.toarray().tolist()
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return list(value.items())
    return list(value) if isinstance(value, list | tuple) else None


def plain(value):
    """Return a single number, label or setting as it is recorded in JSON."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return f"{value:.12g}"  # a mean or a share may differ in its last bit between machines
    return value if isinstance(value, bool | int | str | None) else str(value)
