"""How a command refuses: one message on standard error, and exit status 2."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

import click
from click.core import ParameterSource

from verified_knn._text.words import command_line
from verified_knn._text.words import listed as listed
from verified_knn._text.words import quoted as quoted
from verified_knn.tables.options import TableError, as_arguments

ARGUMENTS = "verified_knn.arguments"  # the key under which click's context has the command line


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
    """Turn a `ValueError` from the library, whose message is for users, into an `InputError`."""
    try:
        yield
    except TableError as error:
        offered = {parameter.name for parameter in click.get_current_context().command.params}
        error.suggestions = [each for each in error.suggestions if each.keys() <= offered]
        spelled = error.with_lines(lambda changes: same_command(as_arguments(changes)))
        raise InputError(str(spelled)) from error
    except ValueError as error:
        raise InputError(str(error)) from error


def same_command(more: Sequence[str]) -> str:
    """Return the command line as typed, with `more` options added so that they take precedence."""
    arguments = click.get_current_context().meta[ARGUMENTS]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return command_line([*arguments[:end], *more, *arguments[end:]])
