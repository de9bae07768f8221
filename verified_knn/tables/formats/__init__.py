"""One module for each format. A file's first bytes say which it has, whatever its name."""

import re

from verified_knn.tables.formats.delimited import DelimitedSheet
from verified_knn.tables.options import TableError, TableOptions
from verified_knn.tables.sheet import Sheet
from verified_knn.tables.source import BYTE_ORDER_MARK, Source

_START_SIZE = 2**16
_ARFF = re.compile(r"(?:\s|%.*+)*+@relation\s", re.IGNORECASE)
# Comments and rows of zeros, then a label and its first pair of index and value.
_LIBSVM = re.compile(
    r"(?:\s|#.*+|[-+.\d]++[ \t]*+\r?\n)*+[-+.,\deE]++[ \t]++(?:qid:\d++[ \t]++)?"
    r"\d++:[-+.\deE]++(?:[ \t]++\d++:|[ \t]*+(?:[#\r\n]|$))"
)
_WORKBOOK = re.compile(rb"(?s)PK\x03\x04.*(?:xl/|\[Content_Types\]|opendocument)|\xd0\xcf\x11\xe0")
_NOT_READ = {
    rb"(?s)PK\x03\x04.*\.npy": "a NumPy .npz archive",
    rb"PK\x03\x04": "a ZIP archive",
    rb"(?s).{257}ustar(?:\0|  \0)": "a tar archive",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"\x89HDF": "an HDF5 file",
    rb"CDF[\1\2\5]": "a NetCDF file",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff": "an Arrow or Feather file",
    rb"ORC[\0-\x08\n\x11]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x80[\2-\5]": "a Python pickle",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>|[nqrs][\1\2]\x01\0": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60": "a SAS file",
    rb"\0\0[\x08-\x0e][\1-\4]\0": "an IDX file",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[': "JSON",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)": "XML or HTML",
}


def open_sheet(source: Source, options: TableOptions) -> Sheet:
    """Open a source in the format that its first bytes show, or raise a `TableError`.

    A format's module is imported only when it is needed, to keep a small run quick.
    """
    start = source.start(_START_SIZE)
    if (start.startswith(b"PAR1") and b"\0" in start) or start.startswith(b"\x93NUMPY"):
        from verified_knn.tables.formats.binary import NpySheet, ParquetSheet

        return ParquetSheet(source) if start.startswith(b"PAR1") else NpySheet(source)
    if _WORKBOOK.match(start):
        from verified_knn.tables.formats.workbook import WorkbookSheet

        return WorkbookSheet(source, options)
    for pattern, kind in _NOT_READ.items():
        if re.match(pattern, start):
            raise TableError(
                f"{source.path} is {kind}, which is not read. Save the table as CSV, or as "
                "an Excel workbook, Parquet, .npy, ARFF or LIBSVM."
            )
    with source.text(options.encoding) as file:
        text = file.read(_START_SIZE).removeprefix(BYTE_ORDER_MARK)
    if _ARFF.match(text):
        from verified_knn.tables.formats.arff import ArffSheet

        return ArffSheet(source, options.encoding)
    if options.delimiter is None and _LIBSVM.match(text):
        from verified_knn.tables.formats.libsvm import LibsvmSheet

        return LibsvmSheet(source, options.encoding)
    return DelimitedSheet(source, options)
