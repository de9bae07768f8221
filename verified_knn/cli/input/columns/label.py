"""The label is the last column, unless that cannot be so. A doubt is never passed over."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.columns.identifiers import holds_remarks, names_each_row
from verified_knn.cli.input.columns.names import words_of
from verified_knn.cli.input.columns.profile import ENOUGH_ROWS, MOST_CLASSES, ColumnProfile
from verified_knn.cli.input.sheet import Sheet

_SURE_NAMES = {"label", "labels", "class", "classes", "target", "outcome", "response"}
_LIKELY_NAMES = {
    *("y", "category", "type", "kind", "species", "variety", "cultivar", "diagnosis", "digit"),
    *("letter", "quality", "result", "survived"),
}
UNNAMED, LIKELY, SURE = range(3)
_MOSTLY = 0.9
_LONG_SERIES, _IN_A_SERIES = 4, "is one of a numbered series"


class LabelChoice(NamedTuple):
    """`reason` says why it is not the last column, and `doubt` why it may be the wrong one."""

    profile: ColumnProfile
    reason: str | None = None
    doubt: str | None = None


@cache
def label_likeness(name: str) -> int:
    """`SURE`, `LIKELY` or `UNNAMED`.

    >>> [label_likeness(name) for name in ("Class", "class label", "wine_type", "Pclass", "y2")]
    [2, 2, 1, 0, 0]
    """
    words = [word for word in words_of(name) if word not in ("name", "id", "code", "value")]
    if words and set(words) <= _SURE_NAMES:
        return SURE
    alone = words == ["y"] or "y" not in words
    return LIKELY if words and alone and words[-1] in _SURE_NAMES | _LIKELY_NAMES else UNNAMED


def choose_label(
    sheet: Sheet, candidates: Sequence[ColumnProfile], text_is_a_feature: bool
) -> LabelChoice:
    """With `text_is_a_feature`, being text is no reason to take a column for the label."""
    *others, last = candidates
    if not others:
        return LabelChoice(last)
    if why := _why_no_label(others, last):
        choice = choose_label(sheet, others, text_is_a_feature)
        return choice._replace(reason=choice.reason or f"comes before the last column, which {why}")
    if last.has_text or not last.counts:
        return _when_last_is_text(sheet, others, last, text_is_a_feature)
    named = _named_like_a_label(others)
    if text_is_a_feature:
        others = [each for each in others if not each.has_text or _is_rival(each, last)]
    choice = _when_last_is_numeric(sheet, others, last) if others else LabelChoice(last)
    texts = [each for each in named if each.has_text]
    if texts and choice == LabelChoice(last) and not label_likeness(last.name):
        return LabelChoice(last, doubt=f"{quoted(texts[0].name)} is named like a label")
    return choice


def choose_target(candidates: Sequence[ColumnProfile]) -> LabelChoice:
    """For regression: the last column of numbers, unless another is plainly named as the target."""
    numeric = [each for each in candidates if each.counts and not each.has_text]
    *others, last = numeric or candidates
    named = [each for each in others if label_likeness(each.name) == SURE]
    if len(named) == 1 and not label_likeness(last.name):
        return LabelChoice(named[0], "is named like a target, and the last column is not")
    return LabelChoice(last, None if last is candidates[-1] else "is the last column of numbers")


def _why_no_label(others: Sequence[ColumnProfile], last: ColumnProfile) -> str | None:
    """For a last column of text that seems to have been added after the label."""
    if holds_remarks(last):
        return "holds remarks"
    likeness, before = label_likeness(last.name), others[-1]
    if last.holds_dates and not likeness and (names_each_row(last) or _named_like_a_label(others)):
        return "holds dates"
    if (last.counts and not last.has_text) or likeness == SURE or last.only_value is None:
        return None
    if likeness and not last.counts:
        return None  # the label, left empty
    plausible = last.counts and len(before.cells) >= ENOUGH_ROWS and before.looks_like_classes
    rivalled = _text_columns(others) or (
        not likeness and (plausible or _named_like_a_label(others))
    )
    return "has a single value" if rivalled else None


def _when_last_is_text(
    sheet: Sheet, others: Sequence[ColumnProfile], last: ColumnProfile, text_is_a_feature: bool
) -> LabelChoice:
    named = _named_like_a_label(others)
    if named and not label_likeness(last.name):
        if len(named) == 1 and (text_is_a_feature or names_each_row(last) or _text_columns(others)):
            return LabelChoice(named[0], "is named like a label, and the last column is not")
        return LabelChoice(last, doubt=f"{quoted(named[0].name)} is named like a label")
    if not sheet.has_names and _text_columns(others[:1]):
        return LabelChoice(last, doubt="the first column holds text too")
    return LabelChoice(last)


def _is_rival(text: ColumnProfile, last: ColumnProfile) -> bool:
    likeness = label_likeness(text.name)
    return likeness == SURE or (likeness == LIKELY and last.looks_like_a_measurement)


def _when_last_is_numeric(
    sheet: Sheet, others: Sequence[ColumnProfile], last: ColumnProfile
) -> LabelChoice:
    named, likeness = _named_like_a_label(others), label_likeness(last.name)
    objection = _objection(sheet, others, last, rivalled=bool(named))
    if likeness == SURE or (likeness and not objection):
        return LabelChoice(last, doubt=objection and f"it {objection}")

    texts = [
        each
        for each in _text_columns(others)
        if not each.is_boolean or objection or each in named or each is others[0]
    ]
    if len(texts) == 1:
        [text] = texts
        if objection or text in named or not _stands_out_as_classes(last, others, text):
            return LabelChoice(text, "is the only column of text")
        raise _ambiguous(
            sheet,
            f"{quoted(text.name)} is the only column of text, and the last, {quoted(last.name)}, "
            "looks like classes too",
            f" If {quoted(text.name)} is a feature, pass --categorical instead.",
        )
    if objection and len(named) == 1:
        return LabelChoice(named[0], f"is named like a label, and the last column {objection}")
    if objection:
        return _first_in_place_of_last(sheet, others, last, objection)
    if named and (label_likeness(named[0].name) == SURE or named[0] is others[0]):
        return LabelChoice(last, doubt=f"{quoted(named[0].name)} is named like a label")
    return _last_despite_first(sheet, others[0], last)


def _objection(
    sheet: Sheet, others: Sequence[ColumnProfile], last: ColumnProfile, rivalled: bool
) -> str | None:
    """Why the last column cannot be the label. Less will do when another is named like one."""
    if last.only_value is not None:
        return "has a single value"
    if last.looks_like_a_measurement:
        return "looks like a measurement"
    stem = _stem(last.name)
    series = [each for each in others if _stem(each.name) == stem]
    ends_a_series = sheet.has_names and others[-1] in series and others[0] not in series
    first_will_do = len(series) >= _LONG_SERIES and others[0].looks_like_classes
    if ends_a_series and (rivalled or first_will_do):
        return _IN_A_SERIES
    if not rivalled:
        return None
    many = len(last.counts) > MOST_CLASSES and not label_likeness(last.name)
    if many or (last.has_fractions and len(last.numbers) == len(last.counts)):
        return "looks like a measurement"
    return None


def _first_in_place_of_last(
    sheet: Sheet, others: Sequence[ColumnProfile], last: ColumnProfile, objection: str
) -> LabelChoice:
    """No column is named like a label, or several are."""
    first, single = others[0], last.only_value is not None
    rivals = _named_like_a_label(others) or [
        each for each in others if each.looks_like_classes or each in _text_columns([each])
    ]
    if single and (len(last.cells) < ENOUGH_ROWS or first not in rivals):
        return LabelChoice(last)  # a file with one class, which the summary warns of
    if last.is_whole and not rivals:  # many classes may have long codes
        return LabelChoice(last, doubt=f"it {objection}")
    is_a_pixel = objection == _IN_A_SERIES or (
        single and (not sheet.has_names or _is_numbered(last))
    )
    if rivals == [first] or (is_a_pixel and first in rivals):
        return LabelChoice(first, f"looks like classes, and the last column {objection}")
    alike = f", while {listed([each.name for each in rivals])} may hold classes" if rivals else ""
    raise _ambiguous(
        sheet,
        f"the last column, {quoted(last.name)}, {objection}{alike}",
        "" if single else " To predict a number, pass --regress.",
    )


def _last_despite_first(sheet: Sheet, first: ColumnProfile, last: ColumnProfile) -> LabelChoice:
    """The last column may hold classes, but the first may be more like them."""
    if not (first.looks_like_classes and len(first.cells) >= ENOUGH_ROWS):
        return LabelChoice(last)
    lopsided = _commonest_share(last) >= _MOSTLY > _commonest_share(first)
    if last.looks_like_classes and not lopsided:
        doubt = None if sheet.has_names else "the first column looks like classes too"
        return LabelChoice(last, doubt=doubt)
    cause = f"{quoted(first.name)} looks more like classes"
    # Names such as V1 and V65 say no more than none.
    if sheet.has_names and not (lopsided and _stem(first.name) == _stem(last.name)):
        return LabelChoice(last, doubt=cause)
    raise _ambiguous(sheet, f"column {cause} than the last, {quoted(last.name)}")


def _named_like_a_label(profiles: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Those with the surest names, of the columns whose cells could be classes."""
    named = [
        each
        for each in profiles
        if label_likeness(each.name)
        and each.only_value is None
        and (
            each.has_text
            or each.looks_like_classes
            or (each.is_whole and label_likeness(each.name) == SURE)
        )
    ]
    return [each for each in named if label_likeness(each.name) == SURE] or named


def _text_columns(profiles: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    return [
        each
        for each in profiles
        if (each.has_text if label_likeness(each.name) else each.is_words)
        and (label_likeness(each.name) or not names_each_row(each))
        and (each.only_value is None or label_likeness(each.name) == SURE)
        and not holds_remarks(each)
    ]


def _stands_out_as_classes(
    last: ColumnProfile, others: Sequence[ColumnProfile], text: ColumnProfile
) -> bool:
    """Behind a first column of text, a last one of few values is no rival if most are like it."""
    if not last.looks_like_classes or len(last.counts) > MOST_CLASSES / 2:
        return False
    alike = sum(each.is_whole and len(each.counts) <= MOST_CLASSES for each in others)
    return text is not others[0] or 2 * alike < len(others)


def _stem(name: str) -> str:
    return "".join("#" if word.isdigit() else word for word in words_of(name))


def _is_numbered(profile: ColumnProfile) -> bool:
    return "#" in _stem(profile.name)


def _commonest_share(profile: ColumnProfile) -> float:
    return max(profile.counts.values()) / profile.present


def _ambiguous(sheet: Sheet, cause: str, advice: str = "") -> InputError:
    return InputError(
        f"{sheet.path}: it is not clear which column is the label: {cause}. "
        f"Name it with --label.{advice}"
    )
