"""Write down what a release offers, for `test_release.py` to hold later commits to.

    python -m tests.release.record COMMIT

It runs that commit's own code and builds its docs, for which it needs the `test` and `docs` extras.
It fills the folder of that name beside this file:

| file | what it holds |
|---|---|
| `names.json` | the names, members and parameters that the user docs show |
| `commands.json` | each command's arguments and options |
| `columns.json` | the columns of the CSV files that the commands write |
| `kit.json` | the version and the documented fields of the conformance kit's two JSON formats |
| `models.pickle`, `results.pickle` | a dict of objects each |
| `models.json`, `results.json` | what a user can see of those objects |
| `certificates/`, `checks.json` | certificates with their data, and how each file is checked |

Stored pickles and certificates are never edited or made again, since users hold files like them.
"""

import json
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import verified_knn
from tests.release import record_pickles, surface
from tests.release.record_certificates import write_certificates
from tests.release.record_names import documented_names


def paths_under(parent, fields):
    """Return the path `parent/field` for each of the space-separated `fields`."""
    return [f"{parent}/{field}" for field in fields.split()]


CHECKS = "crash hang neighbors vote tied-vote row-order batch prefix lowest-row"
FINDING = "check tier family cause clause reason case distances squared snippet"
# The fields that the guide to the conformance kit lists.
KIT_FIELDS = {
    "report": [
        *paths_under("", "version target dtype seed conforms verdict notes untried"),
        *paths_under("/rounding", "format allowed"),
        *paths_under("/causes", "fault"),
        *paths_under("/checks", CHECKS),
        *paths_under("/checks/neighbors", "required judged/small failed/small"),
        *paths_under("/checks/neighbors/finding", FINDING),
        *paths_under("/families/small integers", FINDING),
    ],
    "vectors": [
        *paths_under("", "format version dtype seed allow_rounding"),
        *paths_under("/cases", "tier family metric dtype K X y Q"),
        *paths_under("/cases/expected", "neighbors label allowed_labels"),
        *paths_under("/cases/expected/allowed_neighbors", "must may"),
    ],
}


def write_json(path, entries):
    """Write a dict as JSON, with one entry on each line."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(folder, source, scratch):
    """Fill `folder` from the release that is imported, whose files are in `source`."""
    (folder / "certificates").mkdir(parents=True)
    names = documented_names(source, scratch)
    write_json(folder / "names.json", names)
    write_json(folder / "commands.json", surface.commands())
    write_json(folder / "columns.json", surface.output_columns(scratch))
    kit = surface.kit_formats(scratch)
    write_json(folder / "kit.json", {it: kit[it] | {"fields": KIT_FIELDS[it]} for it in kit})
    for stem, objects in ("models", record_pickles.models()), ("results", record_pickles.results()):
        (folder / f"{stem}.pickle").write_bytes(pickle.dumps(objects))
        seen = {name: record_pickles.behaviour(it, names) for name, it in objects.items()}
        write_json(folder / f"{stem}.json", seen)
    write_json(folder / "checks.json", write_certificates(folder / "certificates", scratch))


def main(commit):
    source = os.environ.get("RELEASE_SOURCE")
    with tempfile.TemporaryDirectory() as scratch:
        if source:
            assert Path(verified_knn.__file__).is_relative_to(source)
            with warnings.catch_warnings(action="ignore"):
                record(Path(__file__).with_name(commit), Path(source), Path(scratch))
            return
        # Start again, with that commit's package ahead of this checkout's.
        archive = Path(scratch, "release.tar")
        subprocess.run(["git", "archive", "-o", archive, commit, ":!tests"], check=True)
        with tarfile.open(archive) as files:
            files.extractall(scratch, filter="data")
        paths = {"RELEASE_SOURCE": scratch, "PYTHONPATH": f"{scratch}{os.pathsep}{surface.ROOT}"}
        again = [sys.executable, "-P", "-m", "tests.release.record", commit]
        subprocess.run(again, env=os.environ | paths, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
