"""Columns that tell rows apart or comment on them, and so say nothing of their distances."""

import re
from itertools import islice

from verified_knn.cli.input.columns.names import words_of
from verified_knn.cli.input.columns.profile import ENOUGH_ROWS, ColumnProfile
from verified_knn.cli.input.sheet import Sheet
from verified_knn.spec.certificates.preparation import MISSING

_ID = re.compile(r"(.+ )?(id|uid|uuid|guid|identifier)|id .+|(row|user|sample|patient|customer)id")
# As pandas, R and spreadsheets name the column that they add.
_INDEX = re.compile(r"unnamed \d+( \d+)?|index( level \d+)?|idx|level 0|row ?(names?|num(ber)?)?|#")
_MAYBE_ID = re.compile(r"(.+ )?(no|nr|num|number|#|code|key|serial)|sample|instance|record|case")
_MAYBE_COUNTER = re.compile(r"[Xin]|(?i:obs(ervation)?|pid)|\.\.\.\d+")  # X and ...1 are R's
_REMARKS = re.compile(r"(remark|note|comment|description|memo)s?")
_LONG_CODE = 10_000


def is_named_like_an_id(name: str) -> bool:
    words = " ".join(words_of(name))
    return bool(_ID.fullmatch(words) or _INDEX.fullmatch(words))


def why_an_identifier(profile: ColumnProfile, sheet: Sheet, leads: bool) -> str | None:
    """`leads` says that no column but identifiers stands before it."""
    if profile.column in sheet.index:
        return "is the index that pandas saved"
    if holds_row_names(profile, sheet):
        return "has no name, as row names have none"
    enough = len(profile.cells) >= ENOUGH_ROWS
    if not profile.counts or (profile.has_fractions and not profile.has_text):
        return None
    if is_named_like_an_id(profile.name) and profile.is_distinct(0.6):
        return "is an identifier, by its name and content"
    if enough and profile.counts_the_rows:
        return "counts the rows"
    if not (enough and leads and profile.is_distinct(0.9)):
        return None
    if _MAYBE_ID.fullmatch(" ".join(words_of(profile.name))):
        return "is an identifier, by its name and content"
    plain_name = not sheet.has_names or _MAYBE_COUNTER.fullmatch(profile.name)
    if plain_name and profile.may_number_the_rows:
        return "numbers the rows"
    if (
        not sheet.has_names
        and profile.column == 0
        and profile.is_whole
        and min(profile.numbers.values()) >= 0
    ):
        typical = sorted(profile.numbers.values())[len(profile.numbers) // 2]
        return "looks like an identifier" if typical >= _LONG_CODE else None
    return None


def holds_row_names(profile: ColumnProfile, sheet: Sheet) -> bool:
    """pandas and R write them first and without a name. An index may have several levels."""
    return not profile.name and not any(islice(sheet.names, profile.column))


def names_each_row(profile: ColumnProfile) -> bool:
    """Whether it is text that seldom repeats, as names, file names and times are."""
    is_text = profile.is_words or profile.holds_dates
    return is_text and len(profile.cells) >= ENOUGH_ROWS and profile.is_distinct(0.75)


def holds_remarks(profile: ColumnProfile) -> bool:
    named = _REMARKS.fullmatch(" ".join(words_of(profile.name)))
    return bool(named) and (profile.has_text or not profile.counts)


def why_useless(profile: ColumnProfile) -> str | None:
    """For a column of text that is taken as categories only if it is named."""
    if profile.has_text or not profile.counts:
        if profile.only_value is not None:
            return "has no values" if profile.only_value in MISSING else "has one text in every row"
        if holds_remarks(profile):
            return "holds remarks"
        if profile.holds_dates and not names_each_row(profile):
            return "holds dates"
    return None
