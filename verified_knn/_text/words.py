"""Counts and users' names within a sentence, and their files within a command."""

import os
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Return the text with its control characters escaped, since a terminal would obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(text: str) -> str:
    """Quote a user's text for a message, cut to 60 characters and with controls escaped."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def first_few(items: Sequence[Any], most: int = 6, spell: Callable[[Any], str] = str) -> str:
    """Join the first `most` items with commas, and count the rest.

    >>> first_few(range(9), 2)
    '0, 1 and 7 more'
    """
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(spell, items[:most])) + more


def listed(texts: Sequence[str], most: int = 6) -> str:
    return first_few(texts, most, quoted)


def command_line(arguments: Sequence[str]) -> str:
    """Return the `verified-knn` command with these arguments, quoted for this system's shell."""
    words = ["verified-knn", *arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def as_argument(path: str | os.PathLike[str]) -> str:
    """Spell a path so that no command takes it for an option."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") and text != "-" else text


def joined(phrases: Sequence[str]) -> str:
    """Join one or more phrases with commas and a last "and".

    >>> joined(["a"]), joined(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def grouped(texts: Iterable[tuple[str, str]], most: int = 5) -> str:
    """Describe pairs of a feature's name and a text, grouping the names that share a text.

    Empty texts are left out. At most `most` texts are shown, with `most` names each.

    >>> grouped([("a", "0.5"), ("b", ""), ("c", "0.5"), ("d", "2")])
    "0.5 for 'a', 'c'; 2 for 'd'"
    """
    groups = defaultdict(list)
    for name, text in texts:
        groups[text].append(name)
    if len(groups) == 1 and "" not in groups:
        [(text, names)] = groups.items()
        if len(names) > most:
            return f"{text} for all {len(names):,} features that may change"
    groups.pop("", None)
    parts = [f"{text} for {listed(names, most)}" for text, names in groups.items()]
    if others := sum(map(len, list(groups.values())[most:])):
        parts[most:] = [f"others for {counted(others, 'more feature')}"]
    return "; ".join(parts)
