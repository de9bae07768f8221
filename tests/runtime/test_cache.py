"""The cache of compiled code may be shared, damaged or full."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

import verified_knn
from tests.support.processes import output, run
from verified_knn._runtime import jit
from verified_knn._runtime.cache import _CheckedFile

ONE_KERNEL = """
import numpy as np
from verified_knn.engine.table.scaling import survey as kernel
in_range = [kernel(np.full((3, 1), size)) > 0 for size in (1.0, 1e-300)]
print(*in_range, len(kernel.stats.cache_misses))
"""
ANOTHER_SIGNATURE = "kernel(np.ones((3, 2, 1)))"
COMPILED, LOADED = "True False 1", "True False 0"


def test_two_kinds_of_processor_share_a_cache(tmp_path):
    code = """
import llvmlite.binding as llvm, numpy as np
features = llvm.get_host_cpu_features()
features["avx512bw"] = {}
llvm.get_host_cpu_features = lambda: features
from verified_knn import KNNIndex
from verified_knn.engine.filters.scan import _scan
X, Q = np.split(np.random.default_rng(0).normal(size=(550, 17)), [500])
rows = KNNIndex(X, algorithm="brute").query(Q)[1][:, 0]
right = rows == ((Q[:, None] - X) ** 2).sum(axis=2).argmin(axis=1)
print(right.sum(), len(_scan.stats.cache_hits))
"""
    assert output(code.format(True), tmp_path, NUMBA_CPU_NAME="generic") == "50 0"
    assert output(code.format(False), tmp_path, NUMBA_CPU_NAME="generic") == "50 1"


def test_only_the_compiler_module_asks_about_the_machine():
    """A constant taken from the machine anywhere else would be frozen in, and not in the key."""
    for path in Path(verified_knn.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if "@kernel" in source or "@inline" in source:
            assert not any(word in source for word in ("get_host", "environ", "platform")), path


@pytest.fixture(scope="module")
def sound_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    assert output(ONE_KERNEL, cache) == COMPILED
    return cache


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbi", lambda content: content[:40] + bytes(40) + content[80:]),
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nbc", lambda content: content[:300] + bytes(512) + content[812:]),
    ],
)
def test_a_damaged_file_is_compiled_again_once(sound_cache, tmp_path, pattern, damage):
    shutil.copytree(sound_cache, tmp_path, dirs_exist_ok=True)
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert output(ONE_KERNEL, tmp_path) == COMPILED
    assert output(ONE_KERNEL, tmp_path) == LOADED


def test_code_saved_under_another_key_is_not_run(sound_cache, tmp_path):
    """Two processes that save at once can pick the same file name."""
    shutil.copytree(sound_cache, tmp_path, dirs_exist_ok=True)
    output(ONE_KERNEL + ANOTHER_SIGNATURE, tmp_path)
    first, second = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(second, first)
    assert output(ONE_KERNEL, tmp_path) == COMPILED


def test_a_full_disk_costs_only_the_cache(tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert output(no_room + ONE_KERNEL, tmp_path, PYTHONDONTWRITEBYTECODE="1") == COMPILED
    assert output(ONE_KERNEL, tmp_path) == COMPILED


def test_a_change_to_any_code_of_the_engine_renews_a_kernel_but_a_remark_does_not(tmp_path):
    package = tmp_path / "verified_knn"
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(verified_knn.__file__).parent, package, ignore=skip)
    [constants] = package.rglob("error_bounds.py")

    def after(old, new):
        source = constants.read_text(encoding="utf-8")
        assert old in source
        constants.write_text(source.replace(old, new, 1), encoding="utf-8")
        return output(ONE_KERNEL, tmp_path / "cache", tmp_path, PYTHONDONTWRITEBYTECODE="1")

    addition = 'def _colour():\n    """A docstring."""\n    return "#fff"  # a comment\n'
    assert after("import math\n", f"import math\n{addition}") == COMPILED
    reworded = 'def _colour():\n    """It\'s\n\n    "new"."""\n    # It\'s.\n    return "#fff"\n'
    assert after(addition, reworded) == LOADED
    assert after("#fff", "#000") == COMPILED
    assert after("2.0**-400", "2.0**-1000") == "True True 1"


@pytest.mark.parametrize(
    "change",
    [
        # A private name is gone.
        "import numba.core.ccallback, numba.core.caching as it; del it.FunctionCache",
        # The cache reads its files another way, which passes over the checks.
        "import numba.core.caching as it; it.Cache.load_overload = lambda *_: 'unchecked code'",
    ],
)
def test_a_change_to_numbas_cache_costs_only_the_cache(sound_cache, tmp_path, change):
    shutil.copytree(sound_cache, tmp_path, dirs_exist_ok=True)
    assert output(change + ONE_KERNEL, tmp_path) == COMPILED


def test_code_from_other_sources_is_not_run_whatever_numba_names_its_files():
    entries = {}
    file = SimpleNamespace(load=entries.get, save=entries.__setitem__)
    _CheckedFile(file, "kernel_before").save("key", "code")
    assert _CheckedFile(file, "kernel_before").load("key") == "code"
    assert _CheckedFile(file, "kernel_after").load("key") is None


def test_a_numba_that_cannot_compile_a_kernel_is_named(monkeypatch):
    monkeypatch.setitem(jit._OPTIONS, "_an_option_that_is_gone", False)
    with pytest.raises(RuntimeError, match=f"could not compile .* numba {numba.__version__}"):
        jit.kernel(lambda: 0)()


def test_only_a_terminal_is_told_of_compiling_and_only_once(tmp_path):
    on_terminal = "import sys; sys.stderr.isatty = lambda: True" + ONE_KERNEL + ANOTHER_SIGNATURE
    assert run(ONE_KERNEL, tmp_path / "piped").stderr == ""
    assert run(on_terminal, tmp_path).stderr.count("verified-knn is compiling") == 1
    assert run(on_terminal, tmp_path).stderr == ""
