"""What the options say about the files."""

from attrs import frozen


@frozen
class Layout:
    """A list of columns is kept as it was typed, since only a file's names can split it."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    encoding: str = "utf-8"
    decimal_comma: bool = False
    ids: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    header: bool | None = None  # None: the first row is the header, unless it looks like data
    delimiter: str | None = None
    skip_rows: int = 0
    regress: bool = False
    scale: str | None = None
    missing: str | None = None
    categorical: tuple[str, ...] = ()


EVERY_TEXT_COLUMN = "*"  # what `--categorical` means when it is given no list
