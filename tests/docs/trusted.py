"""The code that a valid verdict rests on, with its size, for docs/explanation/trust.md."""

from tests.support.sources import ROOT

# What is trusted, for which verdicts, and its files.
TRUSTED = [
    ("what the theorems say", "every verdict", ["coq_reference/checker/Claims.v"]),
    (
        "the printer from Coq to Python, and Python's stand-ins for Coq's integers and lists",
        "every verdict",
        [
            "coq_reference/checker/ExtractPython.v",
            "coq_reference/checker/print_python.py",
            "verified_knn/spec/proved/primitives.py",
            "verified_knn/spec/proved/values.py",
        ],
    ),
    (
        "parsing the certificate, and wording the verdict or the rejection",
        "every verdict",
        [
            f"verified_knn/spec/certificates/{name}.py"
            for name in (
                *("checker", "envelope", "fields"),
                *("prediction", "reported", "pruning"),
                *("bracket", "radius", "vote_radius"),
            )
        ],
    ),
    (
        "turning the data into integers, and hashing it",
        "every verdict",
        [
            *(
                f"verified_knn/spec/certificates/{name}.py"
                for name in ("arrays", "data", "records")
            ),
            "verified_knn/spec/certificates/readings.py",
            *(f"verified_knn/spec/{name}.py" for name in ("embedding", "points")),
        ],
    ),
    (
        "filling in, scaling and encoding the raw cells",
        "prepared data",
        [
            f"verified_knn/spec/certificates/{name}.py"
            for name in ("preparation", "columns", "replay")
        ],
    ),
    (
        "carrying a bracket back through the scaling",
        "radii in raw units",
        ["verified_knn/spec/certificates/raw_units.py"],
    ),
    (
        "comparing sums of square roots",
        "Euclidean and cosine votes under distance weights",
        [
            "verified_knn/spec/certificates/weighted.py",
            *(f"verified_knn/spec/{name}.py" for name in ("distances", "surds", "votes")),
        ],
    ),
    ("reading files, in every format", "the command line", ["verified_knn/tables/"]),
    (
        "comparing files with certificates",
        "`--queries`, `--answers`",
        ["verified_knn/cli/coverage/"],
    ),
]
# The rest of verified_knn/spec/. None of it can make a false claim pass.
NOT_TRUSTED = {
    "generated.py": "is printed from the proved code",
    "layout.py": "gives a hint, and the theorems hold for every hint",
    "writing.py": "writes certificates",
    **dict.fromkeys(["nearest.py", "oracle.py", "text.py", "violation.py"], "explains rejections"),
    "theorems.py": "serves the conformance kit",
    "__init__.py": "lists names",
}


def files_of(names):
    paths = (ROOT / name for name in names)
    return [file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])]


def trusted_table():
    lines = ["| hand-written part | trusted for | files | lines |", "|---|---|---|---|"]
    for part, verdicts, names in TRUSTED:
        size = sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files_of(names))
        shown = (name.removeprefix("verified_knn/") for name in names)
        short = ", ".join(f"`{name.rpartition('/')[2] or name}`" for name in shown)
        lines.append(f"| {part} | {verdicts} | {short} | {round(size, -1):,} |")
    return "\n" + "\n".join(lines) + "\n\n"
