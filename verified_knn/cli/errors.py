"""How a command refuses: one message on standard error, and exit status 2."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import click
from click.core import ParameterSource

from verified_knn._text.words import listed as listed
from verified_knn._text.words import quoted as quoted
from verified_knn.tables.options import Changes, TableError

ARGUMENTS = "verified_knn.arguments"  # the key under which click's context has the command line
_NEGATIONS = {"header": "--no-header", "decimal_comma": "--decimal-point"}


class InputError(click.ClickException):
    """A file or an option that the command cannot use."""

    exit_code = 2


def is_default(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.DEFAULT


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"This needs {module}, which comes with the `{extra}` extra. "
            f"In a checkout of verified-knn, run: pip install '.[{extra}]'"
        )


@contextmanager
def library_refusals() -> Iterator[None]:
    """The library refuses bad input with a message meant for users, so show it as one."""
    try:
        yield
    except TableError as error:
        context = click.get_current_context()
        offered = {parameter.name for parameter in context.command.params}
        error.suggestions = [each for each in error.suggestions if each.keys() <= offered]
        spelled = error.with_lines(lambda changes: _command(context.meta[ARGUMENTS], changes))
        raise InputError(str(spelled)) from error
    except ValueError as error:
        raise InputError(str(error)) from error


def as_arguments(options: Changes) -> list[str]:
    """The words of a command line that give these options."""
    words = []
    for name, value in options.items():
        flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words.append(flag if value else _NEGATIONS[name])
        else:
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            words += [flag, {" ": "space", "\t": "tab"}.get(text, text)]
    return words


def _command(arguments: list[str], changes: Changes) -> str:
    """The command as it was typed, with more options. Of two values, the later counts."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words = ["verified-knn", *arguments[:end], *as_arguments(changes), *arguments[end:]]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
