"""The role of each column of a training file. The options decide first, and then the content."""

from collections.abc import Sequence

from attrs import field, frozen

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.columns.header import require_header
from verified_knn.cli.input.columns.identifiers import (
    holds_row_names,
    is_named_like_an_id,
    names_each_row,
    why_an_identifier,
    why_useless,
)
from verified_knn.cli.input.columns.label import SURE, choose_label, choose_target, label_likeness
from verified_knn.cli.input.columns.names import Names, require_distinct_names
from verified_knn.cli.input.columns.profile import ColumnProfile, profiles_of
from verified_knn.cli.input.formats.delimited import DelimitedSheet
from verified_knn.cli.input.formats.libsvm import LibsvmSheet
from verified_knn.cli.input.layout import EVERY_TEXT_COLUMN, Layout
from verified_knn.cli.input.sheet import RowBlock, Sheet
from verified_knn.cli.terminal import counted, note

_MOST_FEATURES_SHOWN = 40


@frozen
class Roles:
    """Columns by their place in the sheet. Only queries may lack a label.

    Attributes:
        doubts: For the summary, where they are not lost above the results.
        texts: For a numeric feature that plainly holds text, the row and text of such a cell.
        booleans: The numeric features whose true and false count as 1 and 0.
    """

    numeric: list[int]
    categorical: list[int]
    label: int | None
    ids: list[int]
    doubts: list[str] = field(factory=list)
    texts: dict[int, tuple[int, str]] = field(factory=dict)
    booleans: frozenset[int] = frozenset()

    @property
    def features(self) -> list[int]:
        return self.numeric + self.categorical


@frozen
class _Asked:
    """The columns that the options name."""

    label: int | None
    ignored: list[int]
    ids: list[int]
    features: list[int]
    categorical: list[int]


def assign_roles(sheet: Sheet, blocks: Sequence[RowBlock], layout: Layout) -> Roles:
    if isinstance(sheet, LibsvmSheet):
        return _libsvm_roles(sheet, layout)
    profiles = profiles_of(sheet, blocks)
    if isinstance(sheet, DelimitedSheet) and layout.header is None:
        require_header(sheet, profiles)
    asked = _asked(sheet, layout)
    taken = {*asked.ignored, *asked.ids}
    used = [
        each for each in profiles if each.column not in taken and _is_in_use(sheet, each, asked)
    ]
    if len(used) < 2:
        raise _too_few_columns(sheet)
    require_distinct_names(sheet, (each.column for each in used if each.name))

    spoken_for = {asked.label, *asked.features, *asked.categorical}
    free = [each for each in used if each.column not in spoken_for]
    ids = _identifiers(sheet, free, spare=len(used) - 2)
    free = [each for each in free if each not in ids]
    label, doubts = _label(sheet, free, layout) if asked.label is None else (asked.label, [])

    left_out = {}
    for each in free:
        if each.column == label or asked.features:
            continue
        if why := why_useless(each):
            left_out[each] = why
        elif names_each_row(each):
            what = "dates that seldom repeat" if each.holds_dates else "text that seldom repeats"
            ids[each] = f"holds {what}, like an identifier"
        elif is_named_like_an_id(each.name):
            doubts.append(
                f"Column {quoted(each.name)} is named like an identifier, but its values repeat, "
                "so it is a feature. To leave it out, name it with --id or --ignore."
            )
        elif each is free[0] and len(used) > 2 and each.may_number_the_rows:
            doubts.append(
                f"Column {quoted(each.name)} is a feature, but its values never repeat, as if they "
                "numbered the rows. To leave it out, name it with --id or --ignore."
            )
    for each, why in (ids | left_out).items():
        name = quoted(each.name) if each.name else each.column + 1
        note(
            f"{sheet.path}: column {name} {why}, so it is no feature. "
            "To use it, list it in --features."
        )

    wanted = set(asked.features or (each.column for each in used)) | set(asked.categorical)
    wanted -= {label, *(each.column for each in ids | left_out)}
    features = [each for each in used if each.column in wanted]
    if not features:
        raise _too_few_columns(sheet)
    categorical = _categorical(sheet, features, asked, layout)
    numeric = [each for each in features if each.column not in categorical]
    return Roles(
        [each.column for each in numeric],
        sorted(categorical),
        label,
        [*asked.ids, *(each.column for each in ids)],
        doubts,
        {each.column: each.first_text() for each in numeric if _holds_categories(each)},
        frozenset(each.column for each in numeric if each.is_boolean),
    )


def _asked(sheet: Sheet, layout: Layout) -> _Asked:
    names = Names(sheet)
    label = None if layout.label is None else names.one(layout.label, "--label")
    typed = {
        "--ignore": layout.ignore,
        "--id": layout.ids,
        "--features": layout.features,
        "--categorical": [text for text in layout.categorical if text != EVERY_TEXT_COLUMN],
    }
    lists = {option: names.many(texts, option) for option, texts in typed.items()}
    ignored, ids, features, categorical = (
        [column for column in columns if column != label] for columns in lists.values()
    )
    for option in ("--features", "--categorical"):
        if both := sorted(set(lists[option]) & {label, *ids, *ignored}):
            raise InputError(
                f"{option} names {listed([sheet.names[column] for column in both])}, and so does "
                "--label, --id or --ignore. Give each column one role."
            )
    return _Asked(label, ignored, ids, features, categorical)


def _is_in_use(sheet: Sheet, profile: ColumnProfile, asked: _Asked) -> bool:
    if profile.name or profile.column in (asked.label, *asked.features, *asked.categorical):
        return True
    is_stray = not holds_row_names(profile, sheet)
    if profile.only_value == "" or (is_stray and asked.features):
        return False
    if is_stray:
        raise InputError(
            f"{sheet.header_place()}: column {profile.column + 1} has values but no name. "
            f"Name it, or pass --ignore {profile.column + 1}."
        )
    return True


def _identifiers(
    sheet: Sheet, free: Sequence[ColumnProfile], spare: int
) -> dict[ColumnProfile, str]:
    """With the reason for each. A label and one feature are always left."""
    found: dict[ColumnProfile, str] = {}
    for position, each in enumerate(free):
        likeness, is_index = label_likeness(each.name), each.column in sheet.index
        if likeness == SURE or (likeness and is_index) or (each.name and len(found) >= spare):
            continue
        # A last column that counts may be one class for each row, unless its name says otherwise.
        if each is free[-1] and each.column and not (is_index or is_named_like_an_id(each.name)):
            continue
        if why := why_an_identifier(each, sheet, leads=each.column == position == len(found)):
            found[each] = why
    return found


def _label(sheet: Sheet, free: Sequence[ColumnProfile], layout: Layout) -> tuple[int, list[str]]:
    if not free:
        raise InputError(f"{sheet.path} has no column left for the label. Name it with --label.")
    if free[-1].column in sheet.nominal and not layout.regress:  # as Weka takes it
        return free[-1].column, []
    profile, reason, doubt = (
        choose_target(free)
        if layout.regress
        else choose_label(sheet, free, EVERY_TEXT_COLUMN in layout.categorical)
    )
    name = quoted(profile.name)
    if reason:
        note(
            f"{sheet.path}: the label is column {name}, which {reason}. "
            "To take another, name it with --label."
        )
    warning = f"The label is column {name}, but {doubt}. Name the label with --label to be sure."
    return profile.column, [warning] if doubt else []


def _categorical(
    sheet: Sheet, features: Sequence[ColumnProfile], asked: _Asked, layout: Layout
) -> set[int]:
    every = EVERY_TEXT_COLUMN in layout.categorical
    found = (x for x in features if x.column in sheet.nominal or (every and _holds_categories(x)))
    return {each.column for each in found} | set(asked.categorical)


def _holds_categories(profile: ColumnProfile) -> bool:
    return profile.has_text and not profile.is_boolean


def _libsvm_roles(sheet: LibsvmSheet, layout: Layout) -> Roles:
    if layout.label not in (None, "label") or layout.ids or layout.categorical:
        raise InputError(
            f"{sheet.path} is a LIBSVM file, which has its label first and only numbers after it. "
            "Leave out --label, --id and --categorical."
        )
    features = list(range(1, len(sheet.names)))
    if layout.features or layout.ignore:
        column_of = {str(index): column for column, index in enumerate(sheet.indices, 1)}
        named, ignored = (
            {_libsvm_column(sheet, column_of, part) for text in typed for part in text.split(",")}
            for typed in (layout.features, layout.ignore)
        )
        features = sorted((named or set(features)) - ignored)
    if not features:
        raise _too_few_columns(sheet)
    return Roles(features, [], 0, [])


def _libsvm_column(sheet: Sheet, column_of: dict[str, int], index: str) -> int:
    if index.strip() not in column_of:
        raise InputError(f"{sheet.path} has no index {quoted(index)}. List its indices one by one.")
    return column_of[index.strip()]


def _too_few_columns(sheet: Sheet) -> InputError:
    advice = (
        " Columns are separated by commas, semicolons, tabs or |, or by spaces between numbers. "
        "Name another separator with --delimiter, as in --delimiter space."
    )
    return InputError(
        f"{sheet.path} needs a feature column and a label column, but has {listed(sheet.names)}."
        + (advice if len(sheet.names) < 2 else " Too many of them are left out.")
    )


def describe(sheet: Sheet, roles: Roles, rows: int, classes: int | None) -> str:
    """The summary's line on a training file. `classes` is `None` for a numeric target."""
    assert roles.label is not None
    label = "the target" if classes is None else counted(classes, "class", "classes")
    names = [sheet.names[column] for column in sorted(roles.features)]
    shown = listed(names, _MOST_FEATURES_SHOWN)
    if len(names) > _MOST_FEATURES_SHOWN:
        shown = f"{listed(names[:3])}, ..., {listed(names[-2:])}"
    others = sorted(set(range(len(sheet.names))) - {roles.label, *roles.features})
    left_out = listed([sheet.names[j] or str(j + 1) for j in others], _MOST_FEATURES_SHOWN)
    return (
        f"{counted(rows, 'row')}, {counted(len(names), 'feature')}, {label} in column "
        f"{quoted(sheet.names[roles.label])}. Features: {shown}"
        + (f". Not used: {left_out}" if others else "")
    )
