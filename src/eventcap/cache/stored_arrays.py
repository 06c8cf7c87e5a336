"""Finding the arrays in other tools' feature files: HDF5, NumPy's and PyTorch's."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO

import h5py
import numpy as np
from numpy.lib import format as npy

from eventcap.core.errors import EventcapError
from eventcap.core.ids import strip_extension

MAX_VALUES = 2**30
"""In one video's array. Ten hours at 30 rows a second and 768 wide are within it."""
EXPORT_MARK = "eventcap_recipe"
"""The attribute by which `export-features` signs a file."""

_NUMPY_SUFFIXES = (".npy", ".npz")
ARRAY_SUFFIXES = (*_NUMPY_SUFFIXES, ".pt", ".pth")
READ_ERRORS = (OSError, ValueError, LookupError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class StoredArray:
    """One array, not yet read. `name` is its video as spelt there; `key` tells it from that video's other arrays.

    `shape` is None if even the header is damaged. Only an export states a `duration`.
    """

    name: str
    key: str
    place: str
    shape: tuple[int, ...] | None
    read: Callable[[], np.ndarray]
    duration: float | None = None
    transposed: bool = False
    file: Path | None = None

    @property
    def matrix(self) -> tuple[int, int] | None:
        """(rows, width), ignoring spare axes of length one, as in (rows, width, 1, 1)."""
        axes = list(self.shape or ())
        while len(axes) > 2 and 1 in axes:
            axes.remove(1)
        if len(axes) != 2 or not all(axes):
            return None
        return (axes[1], axes[0]) if self.transposed else (axes[0], axes[1])

    def load(self) -> np.ndarray:
        """The (rows, width) values. float16 stays float16, and all else becomes float32."""
        if self.shape is not None and self.matrix is None:
            raise EventcapError(f"{self.place}: the shape is {self.shape}, and features must be (rows, width).")
        stored = self.numbers()
        rows, width = self.matrix or stored.shape
        values = stored.reshape(width, rows).T if self.transposed else stored.reshape(rows, width)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(values, np.float16 if stored.dtype.name == "float16" else np.float32)

    def numbers(self) -> np.ndarray:
        """The values as they are stored."""
        if math.prod(self.shape or ()) > MAX_VALUES:
            raise EventcapError(f"{self.place}: the shape {self.shape} is past the limit of {MAX_VALUES:,} values.")
        try:
            stored = np.asarray(self.read())
        except READ_ERRORS as error:
            raise EventcapError(f"{self.place}: damaged, or not an array of numbers ({error}).") from error
        if stored.dtype.kind not in "fiub":
            raise EventcapError(f"{self.place}: the values are {stored.dtype}, not real numbers.")
        return stored


@contextmanager
def open_arrays(path: Path) -> Iterator[tuple[list[StoredArray], float | None]]:
    """The arrays, and their rate if eventcap exported them."""
    if not path.exists():
        raise EventcapError(f"{path}: no such file or folder.")
    if path.is_dir() or path.suffix.lower() in ARRAY_SUFFIXES:
        found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
        files = [file for file in found if file.suffix.lower() in ARRAY_SUFFIXES and not file.is_dir()]
        arrays = [array for file in files if file.suffix.lower() in _NUMPY_SUFFIXES for array in _numpy_arrays(file)]
        if tensor_files := [file for file in files if file.suffix.lower() not in _NUMPY_SUFFIXES]:
            from eventcap.cache.tensor_files import tensor_arrays

            arrays += tensor_arrays(tensor_files)
        yield arrays, None
    else:
        try:
            file = h5py.File(path, "r", locking=False)
        except OSError as error:
            raise EventcapError(f"{path}: not a whole HDF5 file, nor a folder of arrays ({error}).") from error
        with file:
            yield _hdf5_arrays(file, path), float(file.attrs["fps"]) if EXPORT_MARK in file.attrs else None


def _hdf5_arrays(file: h5py.File, path: Path) -> list[StoredArray]:
    arrays = []
    exported = EXPORT_MARK in file.attrs
    try:
        for name, item in file.items():
            members = dict(item.items()) if isinstance(item, h5py.Group) else {}
            for key, member in (members or {"": item}).items():
                inner = f"{name}/{key}" if key else name
                shape = None if member is None else getattr(member, "shape", None) or ()  # None: a broken link
                read = partial(lambda place: file[place][()], inner)  # by name, as an open dataset keeps a cache
                duration = float(member.attrs["duration"]) if exported and shape else None
                video = member.attrs.get("video_id") if exported and shape else None  # a name cannot hold its slash
                arrays.append(
                    StoredArray(video or strip_extension(name), key, f"{path}, {inner}", shape, read, duration)
                )
    except READ_ERRORS as error:
        raise EventcapError(f"{path}: the HDF5 file is damaged ({error}).") from error
    return arrays


def _numpy_arrays(file: Path) -> list[StoredArray]:
    members = []
    if file.suffix.lower() == ".npz":
        with suppress(*READ_ERRORS), zipfile.ZipFile(file) as archive:
            members = archive.namelist()
    # An archive with no members to list is taken for one array, so that it fails when it is read, alone.
    return [_numpy_array(file, member) for member in members or [""]]


def _numpy_array(file: Path, member: str) -> StoredArray:
    def opened() -> IO[bytes]:
        if not member:
            return file.open("rb")
        with zipfile.ZipFile(file) as archive:
            return archive.open(member)  # which keeps the file open until it is closed itself

    def read() -> np.ndarray:
        with opened() as stored:
            return npy.read_array(stored, allow_pickle=False)

    shape = None
    with suppress(*READ_ERRORS), opened() as stored:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stored) == (1, 0) else npy.read_array_header_2_0
        shape = read_header(stored)[0]
    place = f"{file}, {strip_extension(member)}" if member else str(file)
    return StoredArray(strip_extension(file.name), strip_extension(member), place, shape, read, file=file)
