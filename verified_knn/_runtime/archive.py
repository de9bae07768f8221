"""A file of JSON documents whose arrays are mapped into memory, not read.

It is a ZIP archive without compression. Each array is a `.npy` member whose cells start on a cache
line. A value that JSON lacks is an object with a "type". Reading one runs no code from the file: it
can only name a `CompileTime` record, or a class that the caller has listed, whose fields are then
set without calling any of its methods.
"""

import json
import math
import mmap
import os
import shutil
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import attrs
import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import LINE, Array, pieces
from verified_knn._runtime.specialize import RECORDS, CompileTime

_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the sizes of a member's name and extras
_EXTRA, _PADDING_ID, _ZIP64_BYTES = struct.Struct("<HH"), 0xD935, 20


class _Mapping(mmap.mmap):
    """The bytes of an archive."""


def is_mapped(array: Array) -> bool:
    """Return whether the array lies in an archive, where it is constant and needs no copy."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, _Mapping)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` in one step, once it is whole on the disk."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot save to {path}, which exists and is not a regular file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: there is no folder {target.parent}.")
    draft = target.with_name(f".{target.name[:32]}.{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # not every system can flush a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class Writer:
    """Adds documents to an archive. Arrays with the same memory are stored once."""

    def __init__(self, archive: ZipFile, file: BinaryIO) -> None:
        self._archive, self._file = archive, file
        # Each array is kept beside its member's name, so that no other can take its address.
        self._members: dict[object, tuple[str, Array]] = {}

    def write(self, name: str, document: Any, classes: Iterable[type] = ()) -> None:
        """Write a document as the member `name`. It may hold instances of `classes`."""
        text = json.dumps(self._encode(document, tuple(classes)), allow_nan=False)
        self._archive.writestr(ZipInfo(name), text)

    def _encode(self, value: Any, classes: tuple[type, ...]) -> Any:
        encode = partial(self._encode, classes=classes)
        match value:
            case _ if type(value) in classes:
                fields = {name: encode(it) for name, it in _fields_of(value).items()}
                return _typed("instance", type(value).__name__, [*fields.items()])
            case CompileTime():
                return _typed("record", value.key)
            case np.ndarray():
                return self._encode_array(value)
            case np.dtype():
                return _typed("dtype", value.str)
            case np.number() | np.bool_():
                return _typed("scalar", value.dtype.str, value.tobytes().hex())
            case None | bool() | str():
                return value
            case int():
                return value if abs(value) <= 2**53 else _typed("int", hex(value))
            case float():
                return _typed("float", value.hex())
            case Fraction():
                return _typed("fraction", encode(value.numerator), encode(value.denominator))
            case list():
                return [*map(encode, value)]
            case tuple() if type(value) is tuple:
                return _typed("tuple", *map(encode, value))
            case dict() if all(isinstance(key, str) and key != "type" for key in value):
                return {key: encode(it) for key, it in value.items()}
            case dict():
                return _typed("dict", *([encode(key), encode(it)] for key, it in value.items()))
        raise TypeError(f"A file cannot hold {brief(value)}, which is a {type(value).__name__}.")

    def _encode_array(self, array: Array) -> Any:
        if array.dtype.type is np.longdouble:  # whose bits differ between processors
            return _typed("long doubles", *map(self._encode_array, _split_long_doubles(array)))
        is_whole = array.flags.c_contiguous
        key = (array.ctypes.data, array.nbytes) if is_whole else id(array)
        if key not in self._members:
            name = f"{len(self._members)}.{'json' if array.dtype == object else 'npy'}"
            self._members[key] = name, array
            if array.dtype == object:
                self.write(name, array.ravel().tolist())
            else:
                self._write_cells(name, array)
        if array.dtype == object:
            return _typed("numbers", self._members[key][0], array.shape)
        return _typed("array", self._members[key][0], array.dtype.str, array.shape)

    def _write_cells(self, name: str, array: Array) -> None:
        before = self._file.tell() + _LOCAL_HEADER.size + len(name) + _EXTRA.size + _ZIP64_BYTES
        member, padding = ZipInfo(name), -before % LINE
        member.extra = _EXTRA.pack(_PADDING_ID, padding) + bytes(padding)
        header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        with self._archive.open(member, "w", force_zip64=True) as out:
            np.lib.format.write_array_header_1_0(out, header)  # which fills whole lines
            cells = array.reshape(-1) if array.flags.c_contiguous else array
            for run in pieces(cells, 2**20):
                out.write(cells[run].tobytes())


class Reader:
    """Reads the documents of an archive. Their arrays stay valid after the file is closed."""

    def __init__(self, archive: ZipFile, file: BinaryIO) -> None:
        self._archive, self._bytes = archive, _map(file)
        self._numbers: dict[str, Array] = {}

    def read(self, name: str, classes: Iterable[type] = ()) -> Any:
        """Return the document `name`. Its own checksum is verified, but not its arrays'."""
        named = {it.__name__: it for it in classes}
        with self._open(name) as member:
            return json.load(member, object_hook=partial(self._decode, named))

    def verify(self) -> None:
        """Read every member, and raise `BadZipFile` if one does not match its checksum."""
        for name in self._archive.namelist():
            with self._open(name) as member:
                while member.read(2**20):
                    pass

    def _open(self, name: str) -> IO[bytes]:
        return self._archive.open(self._member(name))

    def _member(self, name: str) -> ZipInfo:
        if (member := self._archive.getinfo(name)).compress_type != ZIP_STORED:
            raise ValueError(f"its member {name} is compressed")
        return member

    def _decode(self, classes: dict[str, type], value: dict[str, Any]) -> Any:
        if "type" not in value:
            return value
        match [value["type"], *value["of"]]:
            case "instance", name, fields:
                return _instance(classes[name], dict(fields))
            case "record", key:
                return RECORDS[key]
            case "array", name, dtype, shape:
                return self._array(name, _numeric(dtype), shape)
            case "numbers", name, shape:
                if name not in self._numbers:
                    self._numbers[name] = np.array(self.read(name), object)
                return self._numbers[name].reshape(shape)
            case "long doubles", terms, exponents:
                return _join_long_doubles(terms, exponents)
            case "dtype", dtype:
                return np.dtype(dtype)
            case "scalar", dtype, digits:
                return np.frombuffer(bytes.fromhex(digits), _numeric(dtype))[0]
            case "int", digits:
                return int(digits, 16)
            case "float", digits:
                return float.fromhex(digits)
            case "fraction", numerator, denominator:
                return Fraction(numerator, denominator)
            case "tuple", *items:
                return tuple(items)
            case "dict", *pairs:
                return dict(pairs)
        raise ValueError(f"it has a value of the unknown type {brief(value['type'])}")

    def _array(self, name: str, dtype: np.dtype[Any], shape: list[int]) -> Array:
        member = self._member(name)
        sizes = _LOCAL_HEADER.unpack_from(self._bytes, member.header_offset)
        start = member.header_offset + _LOCAL_HEADER.size + sum(sizes)
        magic, header_size = struct.unpack_from("<8sH", self._bytes, start)
        first, stop = start + 10 + header_size, start + member.file_size
        if magic != b"\x93NUMPY\1\0" or stop - first != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"its member {name} is not an array of shape {tuple(shape)}")
        if first % LINE:
            raise ValueError(f"its member {name} has been moved")
        return np.ndarray(shape, dtype, self._bytes, first)


def _map(file: BinaryIO) -> _Mapping:
    """Map the file as copy-on-write, since kernels would be compiled anew for read-only arrays.

    Nothing writes to them, so the pages stay shared, and Linux is told to reserve no memory.
    """
    if sys.platform == "linux":
        flags = mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0x4000)  # named from Python 3.13
        return _Mapping(file.fileno(), 0, flags)
    return _Mapping(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _typed(name: str, *parts: Any) -> dict[str, Any]:
    return {"type": name, "of": parts}


def _numeric(name: str) -> np.dtype[Any]:
    if (dtype := np.dtype(name)).kind not in "biuf":
        raise ValueError(f"it has an array of {dtype}, which is not a type of number")
    return dtype


def _fields_of(instance: Any) -> dict[str, Any]:
    if isinstance(instance, tuple):
        return dict(zip(instance._fields, instance, strict=True))  # type: ignore[attr-defined]
    if attrs.has(type(instance)):
        return attrs.asdict(instance, recurse=False)
    return {**vars(instance)}  # a copy, since a search on another thread may add a cached field


def _instance(kind: type, fields: dict[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return kind(**fields)
    instance: Any = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def _split_long_doubles(array: Array) -> tuple[Array, Array]:
    """Split each value into three doubles and an exponent e: it is their sum times 2**e."""
    rest, exponents = np.frexp(array)
    terms = np.empty((3, *array.shape))
    for term in terms:
        term[...] = rest
        rest = rest - term
    return terms, exponents


def _join_long_doubles(terms: Array, exponents: Array) -> Array:
    """Undo `_split_long_doubles`. Return fractions if this processor's type is too short."""
    with np.errstate(all="ignore"):
        array = np.ldexp(np.copysign(terms.sum(axis=0, dtype=np.longdouble), terms[0]), exponents)
        if all(map(np.array_equal, _split_long_doubles(array), (terms, exponents))):
            return np.asarray(array)
    sums = np.asarray(np.frompyfunc(Fraction, 1, 1)(terms)).sum(axis=0)
    return np.asarray(sums * np.frompyfunc(Fraction(2).__pow__, 1, 1)(exponents))
