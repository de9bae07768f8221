"""Find the planted bugs: the student writes a property, and the grader breaks the function."""

import ast
import inspect
from types import FunctionType

from attrs import frozen

from exercises.exercise import NoMarks
from exercises.running import (
    GRADING,
    commented,
    described,
    docstring,
    drawing,
    load,
    replaced,
    time_limit,
)
from tests.support.sources import Declaration, main_theorems
from tests.support.twins import find_property

EXAMPLES_FOR_A_BUG = 1000  # so that a sound property does not lose its marks to bad luck

BLANK = '''\
{heading}
from hypothesis import given
from hypothesis import strategies as st

{imports}

{statement}

@given(st.integers(0, 6))  # Draw inputs that meet the theorem's hypotheses.
def test_{theorem}(n):
    """Assert its conclusion."""
'''


@frozen
class PlantedBugs:
    """Each bug replaces a piece of `function`. The property of `theorem` in specs/ finds them all.

    `calls` has the functions that the property is likely to need.
    """

    function: FunctionType
    theorem: str
    bugs: list[tuple[str, str]]
    calls: list[FunctionType]
    hint: str
    points: int = 2

    @property
    def file(self) -> str:
        return f"test_{self.theorem}.py"

    @property
    def task(self) -> str:
        return (
            f"Find the {len(self.bugs)} bugs planted in `{self.function.__name__}`, by writing"
            f" `{self.theorem}` as a property. {self.hint}"
        )

    def statement(self) -> Declaration:
        return next(theorem for theorem in main_theorems() if theorem.name == self.theorem)

    def blank(self) -> str:
        rule = (
            "The grader runs each function here whose name starts with `test_`. They must pass on"
            " the real code, and one must fail for each bug. The bugs are planted one at a time."
        )
        imports = sorted(f"from {each.__module__} import {each.__name__}" for each in self.calls)
        return BLANK.format(
            heading=docstring(self.task, rule),
            imports="\n".join(imports),
            statement=commented(self.statement().comment + self.statement().sentence),
            theorem=self.theorem,
        )

    def solution(self) -> str:
        """The property's file in specs/, without the other properties."""
        path, test = find_property(self.statement())
        module = ast.parse(path.read_text(encoding="utf-8"))
        module.body = [
            node
            for node in module.body
            if not (name := getattr(node, "name", "")).startswith("test_") or name == test.name
        ]
        return ast.unparse(module) + "\n"

    def planted(self, old: str, new: str) -> FunctionType:
        source = inspect.getsource(self.function)
        if source.count(old) != 1:
            raise LookupError(f"{self.function.__name__} no longer has exactly one {old!r}.")
        namespace = dict(self.function.__globals__)
        exec(source.replace(old, new), namespace)
        return namespace[self.function.__name__]

    def failure(self, answer: str, examples: int) -> str | None:
        """How the student's properties fail, if they do."""
        with drawing(examples):
            defined = load(self.file, answer)
        tests = [test for name, test in defined.items() if name.startswith("test_")]
        if not tests:
            raise NoMarks("It has no function whose name starts with test_.")
        try:
            for test in tests:
                test()
        except Exception as error:
            return described(error, self.file)
        return None

    def check(self, answer: str) -> str:
        with time_limit():
            if failure := self.failure(answer, GRADING.max_examples):
                raise NoMarks(f"It fails on the real code.\n{failure}")
            found = 0
            for old, new in self.bugs:
                with replaced(self.function, self.planted(old, new)):
                    found += self.failure(answer, EXAMPLES_FOR_A_BUG) is not None
        if found < len(self.bugs):
            raise NoMarks(f"It finds {found} of the {len(self.bugs)} bugs.")
        bugs = "".join(f"\n`{new}` in place of `{old}`" for old, new in self.bugs)
        return f"It finds the bugs, which were:{bugs}"
