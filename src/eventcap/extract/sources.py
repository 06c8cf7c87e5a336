"""Finding the arrays in other tools' feature files: HDF5, and folders of `.npy` or `.npz`."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from eventcap.core.errors import EventcapError
from eventcap.core.ids import strip_extension

MAX_VALUES = 2**30
"""In one video's array. Ten hours at 30 rows a second and 768 wide are within it."""
NUMPY_SUFFIXES = (".npy", ".npz")
EXPORT_MARK = "eventcap_recipe"
"""The attribute by which `export-features` signs a file."""

_READ_ERRORS = (OSError, ValueError, EOFError, KeyError, MemoryError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class StoredArray:
    """One array, not yet read. `name` is its video as spelt there; `key` tells it from that video's other arrays."""

    name: str
    key: str
    place: str
    loader: Callable[[], np.ndarray]

    def load(self) -> np.ndarray:
        try:
            return self.loader()
        except _READ_ERRORS as error:
            raise EventcapError(f"{self.place}: damaged, or not an array of numbers ({error}).") from error


@dataclass(frozen=True)
class Source:
    """`fps` is known only for a file that eventcap exported."""

    arrays: list[StoredArray]
    fps: float | None = None


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    if not path.exists():
        raise EventcapError(f"{path}: no such file or folder.")
    if path.is_dir():
        files = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() in NUMPY_SUFFIXES]
        yield Source([array for file in files for array in _numpy_arrays(file)])
    elif path.suffix.lower() in NUMPY_SUFFIXES:
        yield Source(_numpy_arrays(path))
    else:
        try:
            file = h5py.File(path, "r", locking=False)
        except OSError as error:
            raise EventcapError(f"{path}: not an HDF5 file or a folder of .npy or .npz files ({error}).") from error
        with file:
            yield Source(_hdf5_arrays(file, path), float(file.attrs["fps"]) if EXPORT_MARK in file.attrs else None)


def _hdf5_arrays(file: h5py.File, path: Path) -> list[StoredArray]:
    arrays = []
    try:
        for name, item in file.items():
            members = item.items() if isinstance(item, h5py.Group) else [("", item)]
            for key, member in members:
                if not isinstance(member, h5py.Group):
                    inner = f"{name}/{key}" if key else name
                    loader = partial(_read_dataset, file, inner)
                    arrays.append(StoredArray(strip_extension(name), key, f"{path}, {inner}", loader))
    except (*_READ_ERRORS, RuntimeError) as error:
        raise EventcapError(f"{path}: the HDF5 file is damaged ({error}).") from error
    return arrays


def _read_dataset(file: h5py.File, name: str) -> np.ndarray:
    return _read_within_limit(file[name])


def _read_within_limit(lazy: h5py.Dataset | np.ndarray) -> np.ndarray:
    if (lazy.size or 0) > MAX_VALUES:
        raise ValueError(f"its shape {lazy.shape} is past the limit of {MAX_VALUES:,} values")
    return np.array(lazy)


def _numpy_arrays(file: Path) -> list[StoredArray]:
    name = strip_extension(file.name)
    if file.suffix.lower() == ".npy":
        return [StoredArray(name, "", str(file), lambda: _read_within_limit(np.lib.format.open_memmap(file, "r")))]
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.namelist()
    except _READ_ERRORS:
        members = [""]  # so that it fails when it is read, alone
    return [StoredArray(name, strip_extension(m), str(file), partial(_read_member, file, m)) for m in members]


def _read_member(file: Path, member: str) -> np.ndarray:
    with zipfile.ZipFile(file) as archive, archive.open(member) as stored:
        if archive.getinfo(member).file_size > 4 * MAX_VALUES:
            raise ValueError(f"it unpacks to more than the limit of {4 * MAX_VALUES >> 30} GiB")
        return np.lib.format.read_array(stored)
