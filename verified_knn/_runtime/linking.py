"""Compile a kernel and the helpers that it calls as one unit.

numba would optimise each helper by itself and make machine code of it, only to do so twice more
inside every caller. That doubles the time of a compilation. As a private part of its kernel, a
helper is also spared the arguments that it does not use.
"""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class KernelCompiler(Compiler):
    """numba's own pipeline, for a kernel whose helpers are private to it."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _KernelCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # numba makes so many objects that collecting them takes a tenth of its time
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


def register_helper(function: Callable[..., Any], is_inlined: bool) -> None:
    """Tell numba how to type a call of this function, and how to emit one."""

    def signature(template: Any, arguments: Any, keywords: Any) -> Any:
        return _translate(function, is_inlined, *map(types.unliteral, arguments)).signature

    def emit(context: Any, builder: Any, called: Any, values: Any) -> Any:
        helper = _translate(function, is_inlined, *called.args)
        context.add_linking_libs([helper.library])
        return context.call_internal(builder, helper.fndesc, helper.signature, values)

    members = {"key": staticmethod(function), "generic": signature}
    infer_global(function, types.Function(type("Helper", (AbstractTemplate,), members)))
    lower_builtin(function, types.VarArg(types.Any))(emit)


@cache
def _translate(function: Callable[..., Any], is_inlined: bool, *arguments: Any) -> Any:
    """Translate a helper into LLVM's language, for arguments of these types."""
    flags, typing, target = Flags(), cpu_target.typing_context, cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", is_inlined
    code = _HelperCode(target.codegen(), function.__qualname__)
    return compile_extra(typing, target, function, arguments, None, flags, {}, library=code)


class _Code(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Skip the passes over each function, which those over the whole kernel repeat."""
        module.data_layout = self._codegen._data_layout


class _HelperCode(_Code):
    """A helper's code is only linked into kernels, so it is neither optimised nor assembled."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCode(_Code):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:  # as every helper has been linked
                function.linkage = Linkage.internal
        super()._optimize_final_module()
