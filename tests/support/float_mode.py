"""Changing how the processor rounds, as another library might."""

import ctypes
import ctypes.util
import platform
from contextlib import contextmanager

import pytest

# Which word of glibc's fenv_t is the control register, and its bits for each mode.
WORD, MODES = {
    "x86_64": (7, {"flush": 0x8040, "results": 0x8000, "up": 0x4000, "down": 0x2000}),
    "aarch64": (0, {"flush": 1 << 24, "results": 1 << 24, "up": 1 << 22, "down": 2 << 22}),
}.get(platform.machine(), (None, None))
needs_glibc = pytest.mark.skipif(
    MODES is None or platform.libc_ver()[0] != "glibc", reason="the mode is set through glibc"
)


@contextmanager
def mode(name):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    before, changed = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    libm.fegetenv(changed)
    changed[WORD] |= MODES[name]
    libm.fesetenv(changed)
    try:
        yield
    finally:
        libm.fesetenv(before)
