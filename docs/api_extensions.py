"""Griffe extensions, which prepare the docstrings and the classes for the API reference."""

import inspect
import re

import griffe

DOCTEST = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)
# The library makes these, and a user only receives them, so their constructors are not shown.
RETURNED = {
    *("Answer", "AttackResult", "ClassFigures", "Decisions", "DefenseScore", "Embedding"),
    *("Explanation", "Finding", "LabelTable", "Pruning", "Report", "Step", "Sweep", "Trial"),
}


class FenceDoctests(griffe.Extension):
    """Fence the doctests in docstrings, which Markdown would read as quotes."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)


class AttrsConstructors(griffe.Extension):
    """Add the `__init__` that attrs writes, which is not in the source that Griffe reads."""

    def on_class_members(self, *, cls, **_):
        is_attrs = any(it.callable_path.startswith("attrs.") for it in cls.decorators)
        if is_attrs and cls.name not in RETURNED and "__init__" not in cls.members:
            signature = inspect.signature(griffe.dynamic_import(cls.path).__init__)
            parameters = griffe.Parameters(*map(described, signature.parameters.values()))
            cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def described(parameter):
    default = None if parameter.default is parameter.empty else repr(parameter.default)
    kind = griffe.ParameterKind[parameter.kind.name.lower()]
    return griffe.Parameter(parameter.name, kind=kind, default=default)
