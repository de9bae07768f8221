"""Run the tests on one mutant, quickly.

Each run is a fork of a process that has loaded the libraries but none of our code. It runs only
the tests that reach the changed line, and stops at the first failure.
"""

import multiprocessing
import os
import resource
import signal
import sys
from collections import defaultdict
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path

import pytest
from hypothesis import Phase, settings

from tests.mutation.kernels import reuse_kernels

OPTIONS = ["-x", "-q", "--tb=line", "--assert=plain", "-p", "no:cacheprovider"]
LIBRARIES = [
    *("attrs", "click", "joblib", "numpy.random", "rich.progress", "rich.table"),
    *("numba", "pandas", "scipy.optimize", "sklearn.ensemble", "sklearn.neural_network"),
]
TOO_SLOW = "a time limit"
NOTHING_FAILED = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


class Survey:
    """A pytest plugin that records which tests reach each line, and how long they take."""

    def __init__(self, files):
        self.files = {str(file.resolve()): file for file in files}
        self.reached = defaultdict(set)
        self.seconds = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        lines = set()

        def trace(frame, event, argument):
            if frame.f_code.co_filename not in self.files:
                return None
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return trace

        start = os.times().user
        sys.settrace(trace if self.files else None)
        try:
            return (yield)
        finally:
            sys.settrace(None)
            self.seconds[item.nodeid] = os.times().user - start
            for name, line in lines:
                self.reached[self.files[name], line].add(item.nodeid)
                self.reached[self.files[name], None].add(item.nodeid)


class Trial:
    """A pytest plugin that runs the tests in the order given, and notes the first to fail."""

    def __init__(self, seconds, spare):
        self.seconds, self.spare = seconds, spare
        self.killer = None

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self):
        settings.register_profile("trial", settings(), phases=[Phase.explicit, Phase.generate])
        settings.load_profile("trial")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        by_name = {item.nodeid: item for item in items}
        items[:] = [by_name[test] for test in self.seconds if test in by_name]

    def pytest_runtest_setup(self, item):
        # This counts CPU time, and its signal ends the process.
        signal.setitimer(signal.ITIMER_VIRTUAL, self.spare + 3 * self.seconds[item.nodeid])

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.killer = report.nodeid


class Bench:
    """The tests of `suite`, ready to be tried on mutants of `files` in the current folder.

    For the engine, `kernels` names those that each mutant has to compile anew. Compiled lines
    cannot be traced, so all the tests of the suite run then.
    """

    def __init__(self, files, suite, kernels=None):
        for library in LIBRARIES:
            import_module(library)
        import_module("numba").njit(lambda: 0)()  # so that no fork has to start the compiler
        self.kernels = kernels
        self.reached, self.seconds = in_a_fork(survey, files, suite, kernels)
        self.last_killer = None

    def killer(self, file, mutant):
        """The first test to fail on the mutant, or `None` if it survives."""
        original = file.read_text()
        Path(cache_from_source(file)).unlink(missing_ok=True)
        file.write_text(mutant.source)
        try:
            for batch in self.batches(file, mutant.line):
                seconds = {test: self.seconds[test] for test in batch}
                if batch and (killer := in_a_fork(trial, seconds, self.kernels)):
                    self.last_killer = killer
                    return killer
        finally:
            file.write_text(original)
        return None

    def batches(self, file, line):
        """The tests to run, in one list for each fork. The last mutant's killer goes first."""
        if self.kernels is not None:  # a second fork would compile again
            return [sorted(self.seconds, key=lambda test: test != self.last_killer)]
        # A line that runs only on import may matter to any test, but first to those of its file.
        tests = self.reached.get((file, line)) or self.seconds
        of_file = self.reached[file, None]
        ordered = sorted(tests, key=lambda test: (test not in of_file, self.seconds[test], test))
        likely = [self.last_killer] if self.last_killer in tests else []
        return [likely, [test for test in ordered if test not in likely]]


def survey(files, suite, kernels):
    if kernels is not None:
        reuse_kernels()
    plugin = Survey(files if kernels is None else [])
    if pytest.main([*OPTIONS, *suite], [plugin]) != pytest.ExitCode.OK:
        raise SystemExit("The tests must pass before any mutant is tried.")
    if not Path(sys.modules["verified_knn"].__file__).is_relative_to(Path.cwd()):
        raise SystemExit("The tests did not run the scratch copy of the code.")
    return plugin.reached, plugin.seconds


def trial(seconds, kernels):
    sys.dont_write_bytecode = True
    if kernels is not None:
        reuse_kernels(kernels)
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.setitimer(signal.ITIMER_VIRTUAL, 20)
    plugin = Trial(seconds, spare=10 if kernels is None else 40)
    files = dict.fromkeys(test.partition("::")[0] for test in seconds)
    if pytest.main([*OPTIONS, *files], [plugin]) in NOTHING_FAILED:
        return None
    return plugin.killer or "an import"


def in_a_fork(job, *arguments):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(job(*arguments)))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode == -signal.SIGVTALRM:
            return TOO_SLOW
        if process.exitcode in (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT):
            return "a crash"  # kernels do not check their indices
        raise SystemExit(f"A test run ended with status {process.exitcode}.") from None
    finally:
        process.join()
