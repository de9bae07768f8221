"""The code that a valid verdict rests on, with its size, for docs/explanation/trust.md.

It is found by running `check` on stored certificates of every kind and format, and noting each file
in which a function is called. What runs only on behalf of a module in `GUESSERS` is left out.
"""

import ast
import json
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.release.stored import check_stored
from tests.release.surface import run
from tests.support.sources import ROOT

PACKAGE = ROOT / "verified_knn"
RELEASE = "d092fed"
# These offer readings, claims and hints to be checked, or withhold a verdict.
GUESSERS = (
    *("check/proposals.py", "check/search.py", "check/expectations.py"),
    *("spec/certificates/older.py", "spec/proved/layout.py"),
)
# A verdict uses what these return, whoever called them.
RELIED_ON = ("check/reader.py", "spec/certificates/model.py")
GENERATED = "spec/proved/generated.py"

NOT_RUN = {
    "what the theorems say": ["coq_reference/checker/Claims.v"],
    "the printer from Coq to Python": [
        "coq_reference/checker/ExtractPython.v",
        "coq_reference/checker/print_python.py",
    ],
}
# Each file that runs belongs to the first part that has the start of its path.
PARTS = {
    "Python's stand-ins for Coq's integers and lists": ["spec/proved/"],
    "turning the data into integers, preparing it, and hashing it": [
        *(f"spec/certificates/{name}.py" for name in ("data", "readings")),
        *(f"spec/certificates/{name}.py" for name in ("preparation", "columns")),
        *("spec/embedding.py", "spec/points.py"),
    ],
    "carrying a bracket back through a scaling": ["spec/certificates/raw_units.py"],
    "settling a vote under distance weights, and finding the classes that lead a vote": [
        *("spec/certificates/weighted.py", "spec/distances.py", "spec/surds.py"),
        *("spec/votes.py", "spec/nearest.py"),
    ],
    "parsing a certificate, and saying what it shows": ["spec/"],
    "the command's options, its status and its text": ["cli/", "_text/", "tables/options.py"],
    "reading CSV files, comparing them with the certificates, and stating the model": [
        *("check/", "tables/")
    ],
}


def files_run(checks):
    """Return the paths within the package of the files that these functions' verdicts rest on."""
    found, start = set(), len(str(PACKAGE)) + 1

    def note(frame, event, _):
        path = frame.f_code.co_filename
        if event != "call" or not path.startswith(str(PACKAGE)) or path[start:] in found:
            return
        while frame and not frame.f_code.co_filename.endswith(RELIED_ON):
            if frame.f_code.co_filename.endswith(GUESSERS):
                return
            if frame.f_code.co_name == "<module>" and str(PACKAGE) in frame.f_code.co_filename:
                return  # an import
            frame = frame.f_back
        found.add(path[start:])

    sys.setprofile(note)
    try:
        for check in checks:
            check()
    finally:
        sys.setprofile(None)
    return found - {GENERATED}


@cache
def trusted_parts():
    """Return the files of each part, by its name."""
    checks = json.loads((ROOT / "tests/release" / RELEASE / "checks.json").read_text())
    runs = {partial(check_stored, RELEASE, name): how["train"] for name, how in checks.items()}
    with TemporaryDirectory() as folder:
        runs |= more_checks(Path(folder))
        for_csv = files_run(each for each, train in runs.items() if ".csv" in train)
        others = files_run(each for each, train in runs.items() if ".csv" not in train)
    parts = {part: [ROOT / name for name in names] for part, names in NOT_RUN.items()}
    parts |= {part: [] for part in PARTS}
    for name in sorted(for_csv):
        part = next(part for part, starts in PARTS.items() if name.startswith(tuple(starts)))
        parts[part].append(PACKAGE / name)
    parts["reading any other format"] = [PACKAGE / name for name in sorted(others - for_csv)]
    return parts


def more_checks(folder):
    """Return checks of what no release stored: a workbook, and weighted votes at distance 0."""
    table = pd.DataFrame({"x": [0, 0, 0, 0, 1], "label": list("abbab")})
    table.to_csv(folder / "t.csv", index=False)
    table.to_excel(folder / "t.xlsx", index=False, engine="xlsxwriter")
    vote = "-k 2 --weights distance --on-tie nearest"
    run(f"classify t.csv t.csv {vote} --neighbors -o a.csv --certificates c.json", folder)
    line = "check {} c.json --queries t.csv --answers a.csv"
    return {partial(run, line.format(name), folder): name for name in ("t.csv", "t.xlsx")}


def size_of(files):
    return sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files)


def libraries_of(files):
    """Return the packages beyond Python's own that these files import."""
    trees = (ast.parse(file.read_text(encoding="utf-8")) for file in files if file.suffix == ".py")
    modules = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules.add((getattr(node, "module", None) or node.names[0].name).partition(".")[0])
    return sorted(modules - sys.stdlib_module_names - {"verified_knn"})


def trusted_table():
    lines = ["| hand-written part | files | libraries | lines |", "|---|---|---|---|"]
    for part, files in trusted_parts().items():
        names = ", ".join(f"`{file.parent.name}/{file.name}`" for file in files)
        libraries = ", ".join(libraries_of(files))
        lines.append(f"| {part} | {names} | {libraries} | {round(size_of(files), -1):,} |")
    return "\n" + "\n".join(lines) + "\n\n"
