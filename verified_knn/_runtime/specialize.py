"""Records that a kernel is compiled for, once for each.

A kernel takes one as an argument, and reads its numbers, its compiled functions and its inner
records as attributes. Each record has a numba type of its own, so all of that is settled when the
kernel is compiled. Keep them out of tuples, which numba would then inspect slowly at every call.
"""

from typing import Any

from numba import typeof, types
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from verified_knn._runtime.jit import needing_numbas_internals

with needing_numbas_internals():
    from numba.core.typing.templates import AttributeTemplate

# A type holds only its record's name, since it is pickled into the cache's key.
RECORDS: dict[str, "CompileTime"] = {}


class CompileTime:
    """The base of a frozen attrs class whose instances each have their own `name`."""

    name: str

    @property
    def key(self) -> str:
        """Its name in `RECORDS`."""
        return f"{type(self).__name__}({self.name})"

    def __attrs_post_init__(self) -> None:
        kind = _RecordType(self.key)
        RECORDS[kind.name] = self
        object.__setattr__(self, "_numba_type_", kind)


class _RecordType(types.Opaque):
    pass


register_model(_RecordType)(models.OpaqueModel)
# This is the public way to give a value its type. The attribute alone is numba's private shortcut.
typeof_impl.register(CompileTime)(lambda record, context: record._numba_type_)


@unbox(_RecordType)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, record: Any, unboxer: Any) -> Any:
    return NativeValue(unboxer.context.get_dummy_value())


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _RecordType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return self.context.resolve_value_type(getattr(RECORDS[kind.name], name))


@lower_getattr_generic(_RecordType)  # type: ignore[untyped-decorator]
def _attribute(context: Any, builder: Any, kind: Any, record: Any, name: str) -> Any:
    value = getattr(RECORDS[kind.name], name)
    if isinstance(value, int | float):
        return context.get_constant(typeof(value), value)
    return context.get_dummy_value()  # a function or a record is known by its type alone
