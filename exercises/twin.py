"""Write the twin: the student gets a Coq definition and the first lines of its Python."""

import ast
import inspect
import reprlib
import sys
from types import FunctionType
from typing import Any, NoReturn

from attrs import frozen
from hypothesis import given
from hypothesis.strategies import SearchStrategy

from exercises.exercise import NoMarks
from exercises.running import GRADING, commented, described, docstring, load, replaced, time_limit
from tests.support.sources import declarations


def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
    raise RuntimeError("the project's own twin is switched off while yours runs")


def comparable(value: Any) -> Any:
    """Coq has one kind of list, so a student's list is as good as our tuple."""
    return tuple(map(comparable, value)) if isinstance(value, list | tuple) else value


@frozen
class Twin:
    """`function` is the project's twin, which is itself tested against Coq."""

    function: FunctionType
    arguments: SearchStrategy[tuple[Any, ...]]
    hint: str
    points: int = 2

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def file(self) -> str:
        return f"{self.name}.py"

    @property
    def task(self) -> str:
        return f"Write the Python twin of `{self.name}`. {self.hint}"

    def with_function(self, code: str) -> str:
        shown = [each for each in declarations() if each.name in (self.name, f"{self.name}_loop")]
        coq = "\n\n".join(each.comment + each.sentence for each in shown)
        heading = docstring(self.task, "It must return what the Coq below returns.")
        return f"{heading}\n{self.imports()}\n{commented(coq)}\n\n{code}"

    def imports(self) -> str:
        """The names that the project's twin uses and does not define itself."""
        tree = ast.parse(inspect.getsource(self.function))
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        module = ast.parse(inspect.getsource(sys.modules[self.function.__module__]))
        origins = {
            alias.name: node.module
            for node in module.body
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        lines = (
            f"from {origins.get(name, self.function.__module__)} import {name}\n"
            for name in used & self.function.__globals__.keys() - {self.name}
        )
        return "".join(sorted(lines))

    def blank(self) -> str:
        source = inspect.getsource(self.function)
        first = ast.parse(source).body[0].body[0]
        last_kept = first.end_lineno if self.function.__doc__ else first.lineno - 1
        kept = "".join(source.splitlines(keepends=True)[:last_kept])
        return self.with_function(f"{kept}    raise NotImplementedError\n")

    def solution(self) -> str:
        return self.with_function(inspect.getsource(self.function))

    def check(self, answer: str) -> str:
        @GRADING
        @given(self.arguments)
        def compare(arguments: tuple[Any, ...]) -> None:
            expected = self.function(*arguments)
            try:
                with replaced(self.function, refuse):
                    result = twin(*arguments)
            except Exception as error:
                fault = f"raises an error.\n{described(error, self.file)}"
            else:
                if comparable(result) == comparable(expected):
                    return
                fault = f"gives {reprlib.repr(result)}, and not {expected!r}."
            shown = ", ".join(getattr(each, "__name__", repr(each)) for each in arguments)
            faults.append(f"{self.name}({shown}) {fault}")

        faults: list[str] = []
        with time_limit():
            twin = load(self.file, answer).get(self.name)
            if not callable(twin):
                raise NoMarks(f"It has no function {self.name}.")
            compare()
        if faults:
            raise NoMarks(min(faults, key=len))
        return "It agrees with the project's twin on every input tried."
