"""How a command refuses: one line on standard error, and exit status 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import click

from verified_knn._text.words import listed as listed
from verified_knn._text.words import quoted as quoted


class InputError(click.ClickException):
    """A file or an option that the command cannot use."""

    exit_code = 2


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
    except ValueError as error:
        raise InputError(str(error)) from error
