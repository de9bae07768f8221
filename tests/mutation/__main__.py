"""Mutation testing: `python -m tests.mutation [FILE...]`.

It covers the mirror, the checkers, and the engine's error bounds and exact comparisons.
It works on a scratch copy of the checkout. The exit status is 0 only if every mutant is killed
or is listed, with its reason, in equivalents.toml.
"""

import os
import shutil
import sys
import tomllib
from collections import Counter
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.mutation import engine
from tests.mutation.kernels import pin_cache_key
from tests.mutation.mutants import mutants
from tests.mutation.trials import Bench

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
THEOREM_TESTS = (
    *("specs", "tests/reference", "tests/spec", "tests/differential/test_vectors.py"),
    "--ignore=tests/spec/certificates",
    *("-k", "not engine and not large_inputs"),  # slow, and they add nothing here
)
CERTIFICATE_TESTS = (
    "tests/spec/certificates",
    "tests/check",
    "tests/robustness/radius/test_certificates.py",
    "tests/robustness/defenses/test_certificate.py",
)
SUITES = {
    Path("verified_knn/reference"): THEOREM_TESTS,
    Path("verified_knn/spec"): THEOREM_TESTS,
    Path("verified_knn/spec/certificates"): CERTIFICATE_TESTS,
}


def equivalents():
    entries = tomllib.loads((HERE / "equivalents.toml").read_text())["equivalent"]
    return {(Path(e["file"]), e["line"], new) for e in entries for new in e["mutants"]}


def rounds(file):
    """The file's mutants, in lists that each come with the suite that should kill them."""
    if file in engine.TARGETS:
        return engine.rounds(file)
    return [(mutants(file.read_text()), (SUITES[file.parent], None))]


def try_mutants(files):
    """Print each unexplained survivor, and count what became of the mutants."""
    bench = cache(partial(Bench, files))
    explained = {entry for entry in equivalents() if entry[0] in files}
    unused = set(explained)
    fates = Counter()
    plan = [(file, found, suite) for file in files for found, suite in rounds(file)]
    for file, found, suite in plan:
        print(f"{file}: {len(found)} mutants", flush=True)
        for mutant in found:
            entry = (file, mutant.old, mutant.new)
            if killer := bench(*suite).killer(file, mutant):
                fates["killed by a test" if "::" in killer else f"killed by {killer}"] += 1
            elif entry in explained:
                fates["equivalent"] += 1
                unused.discard(entry)
            else:
                fates["survived"] += 1
                print(
                    f"  SURVIVED, line {mutant.line}: {mutant.old}\n    -> {mutant.new}", flush=True
                )
    for file, _, new in sorted(unused):
        print(f"Listed as equivalent, but killed or gone: {file}: {new}")
    return fates, unused


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(files):
    """Mutate FILES, by default all that are covered, and test each mutant."""
    known = sorted(path for folder in SUITES for path in (ROOT / folder).glob("*.py"))
    known += [ROOT / file for file in engine.TARGETS]
    paths = [file.resolve() for file in files] or known
    if unknown := set(paths) - set(known):
        raise click.UsageError(f"{min(unknown)} is not among the files that are mutated.")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ["VERIFIED_KNN_COMPILE"] = "always"
    os.environ.pop("CI", None)  # the copy has no reference data beside it, so one test skips
    with TemporaryDirectory() as scratch:
        copy = Path(scratch).resolve() / "checkout"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "site"))
        pin_cache_key(copy)
        sys.path.insert(0, str(copy))
        with chdir(copy):
            fates, unused = try_mutants([path.relative_to(ROOT) for path in paths])

    print(f"{fates.total()} mutants in {sum(os.times()[:4]):.0f} s of CPU")
    for fate, count in fates.most_common():
        print(f"{count:6}  {fate}")
    sys.exit(1 if fates["survived"] or unused else 0)


if __name__ == "__main__":
    main()
