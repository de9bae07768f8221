"""Run Python in a new process, which has loaded no kernel yet."""

import os
import subprocess
import sys

from tests.support.sources import ROOT


def run(code, cache, cwd=ROOT, **variables):
    """`cache` is its folder of compiled code, and `variables` are added to its environment."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), **variables}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd)


def output(code, cache, cwd=ROOT, **variables):
    done = run(code, cache, cwd, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
