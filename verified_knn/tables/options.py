"""The options that describe a table, and the refusals that say which ones to add."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any, NamedTuple, TypeVar

from attrs import evolve, fields, frozen

EVERY_TEXT_COLUMN = "*"  # what `categorical` holds when it is given no list
SPELLINGS = ("merge", "keep")
LAYOUT = ("header", "delimiter", "skip_rows", "sheet", "encoding", "decimal_comma")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_NEGATIONS = {"header": "--no-header", "decimal_comma": "--decimal-point"}
_MOST_SUGGESTIONS = 12

Changes = dict[str, Any]
Result = TypeVar("Result")


@frozen
class TableOptions:
    """The keywords of `read_table`. `None` or an empty tuple leaves a choice to the file.

    A list of columns is kept as it was typed, since only a file's names can split it.
    """

    header: bool | None = None
    delimiter: str | None = None
    skip_rows: int = 0
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal_comma: bool | None = None
    label: str | None = None
    regress: bool = False
    features: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    spellings: str | None = None
    missing: str | None = None
    scale: str | None = None

    def given(self) -> Changes:
        """Return the options that differ from their defaults, by name."""
        values = ((each, getattr(self, each.name)) for each in fields(TableOptions))
        return {each.name: value for each, value in values if value != each.default}

    def with_changes(self, changes: Changes) -> "TableOptions":
        """Return a copy with `changes`, which extend a list of columns and replace the rest."""
        return evolve(self, **_merged({name: getattr(self, name) for name in changes}, changes))


def separator_of(typed: str) -> str:
    """Return the character that a value of --delimiter stands for, or raise `ValueError`."""
    character = _SEPARATORS.get(typed.lower(), typed)
    if len(character) != 1 or character in '"\r\n':
        raise ValueError(
            "The delimiter must be one character other than a quote, 'tab' or 'space'."
        )
    return character


def as_arguments(options: Changes) -> list[str]:
    """Return the command-line arguments that give these options."""
    arguments = []
    for name, value in options.items():
        flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            arguments.append(flag if value else _NEGATIONS[name])
        else:
            texts = value if isinstance(value, tuple) else [str(value)]
            # A name that has a comma can be told from a list only when it stands alone.
            for text in texts if any("," in x for x in texts) else [",".join(texts)]:
                text = {" ": "space", "\t": "tab"}.get(text, text)
                arguments += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return arguments


class Fault(NamedTuple):
    """Something wrong with a file. Each answer is a change to the options that mends it.

    Several answers are a question. With none, the file itself must be corrected.
    """

    message: str
    answers: Sequence[Changes] = ()


class TableError(ValueError):
    """A file that cannot be read with the options given. The message names every cause.

    Attributes:
        suggestions: Dicts of further options for `read_table`, any one of which lets it read the
            file. If the file must be corrected, they are the options that it will need then.
    """

    def __init__(self, *faults: Fault | str, suggestions: Sequence[Changes] = ()) -> None:
        self.faults = [Fault(each) if isinstance(each, str) else each for each in faults]
        self.suggestions = list(suggestions)
        super().__init__("\n".join(fault.message for fault in self.faults))

    def with_lines(self, spell: Callable[[Changes], str]) -> "TableError":
        """Append each suggestion to the message, as `spell` writes it, and return the error."""
        if any(self.suggestions):
            run = "one of these" if len(self.suggestions) > 1 else "this"
            is_mended = all(fault.answers for fault in self.faults)
            lead = f"Run {run}:" if is_mended else f"Correct the file, and run {run}:"
            self.args = ("\n".join([str(self), lead, *map(spell, self.suggestions)]),)
        return self


def gathering_faults(job: Callable[[TableOptions], Result], options: TableOptions) -> Result:
    """Return `job(options)`, or raise one `TableError` with all that a second try needs.

    One fault can hide another, as a missing header hides a doubtful label. So a job that is refused
    is run again with each answer to its faults, until it succeeds or no option can help.
    """
    try:
        return job(options)
    except TableError as error:
        faults = error.faults
    outcomes = islice(_outcomes(job, options, {}, faults), _MOST_SUGGESTIONS)
    # Two questions may lead to the same options.
    tried = {repr(sorted(made.items())): (made, met) for made, met in outcomes}.values()
    mended = [(made, met) for made, met in tried if all(it.answers for it in met)] or list(tried)
    found = {fault.message: fault for _, some in mended for fault in some}
    raise TableError(*found.values(), suggestions=[changes for changes, _ in mended])


def _outcomes(
    job: Callable[[TableOptions], object], options: TableOptions, made: Changes, faults: list[Fault]
) -> Iterator[tuple[Changes, list[Fault]]]:
    """Yield the changes, and the faults met on the way, for each way of answering these faults."""
    questions = {repr(fault.answers): fault.answers for fault in faults if fault.answers}
    for answers in product(*questions.values()):
        if (changes := _merged(made, *answers)) == made:
            yield made, [Fault(fault.message) for fault in faults]
            continue
        try:
            job(options.with_changes(changes))
        except TableError as error:
            later = error.faults
        else:
            yield changes, faults
            continue
        answered = [fault for fault in faults if fault.answers]
        for more, others in _outcomes(job, options, changes, later):
            yield more, answered + others


def _merged(*changes: Changes) -> Changes:
    merged: Changes = {}
    for name, value in (item for each in changes for item in each.items()):
        is_list = isinstance(value, tuple)
        merged[name] = tuple(dict.fromkeys(merged.get(name, ()) + value)) if is_list else value
    return merged
