"""Settings that specs/ and tests/ share."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED_DATA = Path(__file__).resolve().parent.parent / "shared" / "data"

# Otherwise the engine's path would depend on the cache and the clock. It is set before the engine
# is imported, and in the environment, so that every thread and subprocess has it.
os.environ.setdefault("VERIFIED_KNN_COMPILE", "always")
# The workers already fill the cores, so the libraries' own threads would only compete with them.
for threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(threads, "1")

# No deadlines: a first call may compile a kernel, and speed belongs in benchmarks/.
common = settings(
    deadline=None, database=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow]
)
settings.register_profile("quick", common, max_examples=100)
settings.register_profile("thorough", common, max_examples=2000)
settings.load_profile("quick")


def pytest_collection_finish():
    """Spare the garbage collector from visiting the imported libraries and the tests again."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of reference data that lies beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the reference data, ../shared/data, is not beside this checkout")
    return SHARED_DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has Coq, the peers and the reference data, so a skip there would hide a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip in CI. {report.longrepr[2]}"
    return report
