"""One word in several spellings, and the order of labels."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.notation import looks_numeric, value_of


def folded(text: str) -> str:
    """Return a key that ignores a word's letter case, width, spacing and last full stop."""
    if text in MISSING or (not text[0].isalpha() and looks_numeric(text)):
        return f" {text}"  # which no word becomes: Na is sodium, and NA is missing
    return _plain(text).casefold() or text


def _plain(word: str) -> str:
    return " ".join(filter(None, unicodedata.normalize("NFKC", word).split(" "))).rstrip(".")


def natural_order(texts: Collection[str]) -> list[str]:
    """Sort by value if all are numbers, so that the lowest class is the one a library would take.

    >>> natural_order({"10", "9", "-1"}), natural_order({"10", "9", "b"})
    (['-1', '9', '10'], ['10', '9', 'b'])
    """
    as_text = sorted(texts)
    return sorted(as_text, key=value_of) if all(map(looks_numeric, texts)) else as_text


def usual_spellings(
    counts: Mapping[str, int], choice: str | None, is_declared: bool
) -> dict[str, str]:
    """Map each text to the commonest one with the same `folded` key, unless that is itself.

    `choice` is the option `spellings`. Without it, categories that a file declares stay apart.
    """
    if choice == "keep" or (choice is None and is_declared):
        return {}
    commonest: dict[str, str] = {}
    texts = sorted(counts, key=lambda text: (-counts[text], text))
    pairs = ((text, commonest.setdefault(folded(text), text)) for text in texts)
    return {text: usual for text, usual in pairs if text != usual}


def is_same_word(spellings: Collection[str]) -> bool:
    """Return whether these spellings are surely one word, as Weston and WESTON are.

    Codes such as a, A or AaBb may differ on purpose.
    """
    words = set(map(_plain, spellings))
    usual = (x in (x.lower(), x.upper(), x.title(), x.capitalize()) for x in words)
    is_a_word = len(min(words, key=len)) > 2 or folded(min(words)) in ("no", "ok")
    return len(words) == 1 or (is_a_word and all(usual))


class Spellings:
    """Maps a query's label or category to the one `known` text that it matches, or to itself.

    Numbers match by value. With `merges`, words match by their `folded` keys.
    """

    def __init__(self, known: Collection[str], merges: bool) -> None:
        self.known, self._merges = set(known), merges

    def __call__(self, text: str) -> str:
        alike = [] if text in self.known else self._alike.get(self._key(text), [])
        return alike[0] if len(alike) == 1 else text

    @cached_property
    def _alike(self) -> dict[object, list[str]]:
        alike = defaultdict(list)
        for text in self.known:
            alike[self._key(text)].append(text)
        return alike

    def _key(self, text: str) -> object:
        return value_of(text) if looks_numeric(text) else folded(text) if self._merges else text
