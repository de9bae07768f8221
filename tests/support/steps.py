"""Call the engine's steps from Python, which only compiled code can do."""

import numba

from verified_knn._runtime.linking import KernelCompiler

# numba's own pipeline leaves a step as a weak symbol. That resolves to a kernel's private copy if
# one is loaded, which may take other arguments, and the call crashes.
njit = numba.njit(pipeline_class=KernelCompiler)
