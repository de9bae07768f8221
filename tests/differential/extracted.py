"""Our Coq, extracted to OCaml, as a function from a call to its result.

A call is a list such as ["plurality", [1, 2, 2]]. coq_reference/driver/main.ml reads them.
"""

import fcntl
import json
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.sources import COQ

DRIVER = COQ / "driver" / "run"


def missing_tools():
    if missing := [tool for tool in ("make", "coqc", "ocamlfind") if not shutil.which(tool)]:
        return missing
    query = subprocess.run(["ocamlfind", "query", "zarith"], capture_output=True)
    return ["Zarith"] if query.returncode else []


def to_line(value):
    return json.dumps(value, separators=(",", ":")) + "\n"


def make(*arguments):
    with (COQ / "Makefile").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers would build over each other
        return subprocess.run(["make", "-C", COQ, *arguments], capture_output=True, text=True)


def build():
    """Bring the driver up to date, so that an old build never stands in for the sources."""
    made = make("driver")
    if made.returncode:
        raise RuntimeError(f"The Coq does not build.\n{made.stdout}{made.stderr}")


@contextmanager
def running_coq():
    """Yield a function that answers one call at a time."""
    build()
    pipe = subprocess.PIPE
    with subprocess.Popen([DRIVER], stdin=pipe, stdout=pipe, stderr=pipe, text=True) as driver:

        def answer(call):
            driver.stdin.write(to_line(call))
            driver.stdin.flush()
            line = driver.stdout.readline()
            if not line:
                raise RuntimeError(f"The extracted Coq stopped on {call}: {driver.stderr.read()}")
            return json.loads(line)

        yield answer
