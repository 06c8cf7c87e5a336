"""The feature cache: `CACHE/<stream>/<video id>.h5`, one file a video, filled without locks."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

import h5py
import numpy as np

from eventcap.core.errors import EventcapError
from eventcap.core.files import atomic_path, write_text

FORMAT_VERSION = 1
CONCEPTS = "concepts"
"""The derived stream that `build-concepts` writes."""
PER_VIDEO = 0.0
"""The `fps` of a recipe whose videos each have their own rate: rows / duration."""
_NOT_IN_FILE_NAMES = set('/\\\0<>:"|?*' if os.name == "nt" else "/\\\0")


class DamagedEntryError(EventcapError):
    """A cached file cannot be read."""


@dataclass(frozen=True)
class Recipe:
    """All that decides a stream's values. `details` holds JSON values: weights by hash, preprocessing."""

    kind: Literal["backbone", "imported", "concepts"]
    fps: float
    dim: int
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # As JSON gives them back, so that a stored recipe equals the one that wrote it.
        object.__setattr__(self, "fps", float(self.fps))
        object.__setattr__(self, "details", json.loads(json.dumps(self.details)))

    def to_json(self) -> str:
        """The stored form. Its bytes name each stream's marker file, so they must never change."""
        stored = {"kind": self.kind, "fps": self.fps, "dim": self.dim, "details": self.details}
        return json.dumps(stored, sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Recipe":
        stored = json.loads(text)
        return cls(stored["kind"], stored["fps"], stored["dim"], stored["details"])

    def differences(self, other: "Recipe") -> str:
        """What changes from this recipe to the other, for a message."""
        old = self._facts()
        new = other._facts()
        return "; ".join(f"{k} is {old.get(k)}, not {new.get(k)}" for k in old | new if old.get(k) != new.get(k))

    def _facts(self) -> dict[str, object]:
        return {"the kind": self.kind, "fps": self.fps or "per-video", "the width": self.dim, **self.details}


@dataclass(frozen=True)
class Entry:
    """What a cached file says of itself. `source` identifies the content it was made from."""

    rows: int
    duration: float
    source: str
    recipe: Recipe


@dataclass(frozen=True)
class Features:
    """`values` is (rows, dim); row i stands for the seconds [i/fps, (i+1)/fps)."""

    values: np.ndarray
    fps: float
    duration: float
    first_row: int = 0  # of the video, if only a part was read


class FeatureCache:
    """Reads and writes one cache directory. Any number of processes may share it. It is also a path."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory)

    def __fspath__(self) -> str:
        return str(self.directory)

    def path(self, stream: str, video_id: str) -> Path:
        """An id such as `day1/clip` lies in a folder of its own."""
        if not all(map(_is_file_name, video_id.split("/"))):
            raise EventcapError(f"{video_id!r} cannot be a video id: it must be usable as a file name.")
        return self.stream_directory(stream) / f"{video_id}.h5"

    def stream_directory(self, stream: str) -> Path:
        if not _is_file_name(stream):
            raise EventcapError(f"{stream!r} cannot be a stream name: it must be usable as a file name.")
        return self.directory / stream

    def streams(self) -> list[str]:
        """The names of the streams that hold a video, sorted."""
        folders = self.directory.glob("[!.]*/")
        return sorted(folder.name for folder in folders if next(self._ids(folder.name), None))

    def videos(self, stream: str) -> list[str]:
        return sorted(self._ids(stream))

    def recipe(self, stream: str) -> Recipe:
        if recipe := self.held_recipe(stream):
            return recipe
        if damaged := next(self._ids(stream), None):
            return self.entry(stream, damaged).recipe
        held = f"It has: {', '.join(self.streams())}." if self.streams() else "Run extract or import-features first."
        raise EventcapError(f"{self.directory}: the cache has no stream '{stream}'. {held}")

    def held_recipe(self, stream: str) -> Recipe | None:
        """The stream's recipe, or None if it has no sound file. One damaged file does not block the rest."""
        for video_id in self._ids(stream):
            with suppress(DamagedEntryError):
                return self.entry(stream, video_id).recipe
        return None

    def source(self, stream: str, video_id: str) -> str | None:
        """`entry(...).source` at a fraction of the cost, or None if the video is absent or damaged and must be made."""
        # A rerun asks this of thousands of files, and h5py.File takes far longer to set up than HDF5 to read.
        source = np.empty((), h5py.string_dtype())
        access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        access.set_file_locking(False, ignore_when_disabled=False)
        try:
            file = h5py.h5f.open(os.fsencode(self.path(stream, video_id)), h5py.h5f.ACC_RDONLY, access)
            h5py.h5a.open(file, b"source").read(source)
            return str(source.item(), "utf-8")
        except (OSError, KeyError):
            return None

    def origin(self, stream: str, video_id: str) -> Path | None:
        """Where the video was when it was extracted, if the entry says."""
        with self._open(stream, video_id) as file:
            route = file.attrs.get("origin")
        return (
            Path(os.path.normpath(self.directory.absolute() / unquote(route, errors="surrogateescape")))
            if route
            else None
        )

    def entry(self, stream: str, video_id: str, expected: Recipe | None = None) -> Entry:
        """Refuses a recipe other than the `expected` one, as of a file that was copied from another cache."""
        with self._open(stream, video_id) as file:
            recipe = Recipe.from_json(file.attrs["recipe"])
            if expected and recipe != expected:
                raise EventcapError(
                    f"{file.filename}: made another way than other files of its stream "
                    f"({recipe.differences(expected)}). A stream cannot mix recipes."
                )
            return Entry(len(file["features"]), float(file.attrs["duration"]), str(file.attrs["source"]), recipe)

    def read(self, stream: str, video_id: str, seconds: tuple[float, float] | None = None) -> Features:
        """The whole video, or the rows around these `seconds` from its start."""
        with self._open(stream, video_id) as file:
            rows = file["features"]
            fps = float(file.attrs["fps"])
            first = min(max(0, int(seconds[0] * fps) - 1), len(rows) - 1) if seconds else 0
            stop = int(seconds[1] * fps) + 2 if seconds else None
            return Features(rows[first:stop], fps, float(file.attrs["duration"]), first)

    def check_recipe(self, stream: str, recipe: Recipe, held: Recipe | None = None) -> None:
        """Refuse a recipe other than the one `held`: by default, the one that the stream's videos were made with."""
        held = held or self.held_recipe(stream)
        folder = self.stream_directory(stream)
        # A job leaves its marker before its first file, so look for them in the other order.
        if not held and next(self._ids(stream), None) and not any(folder.glob(".recipe-*.json")):
            raise EventcapError(f"{folder}: it holds .h5 files that are not a stream's. Use another cache or name.")
        if held and held != recipe:
            raise EventcapError(
                f"{folder}: this stream was made another way ({held.differences(recipe)}). "
                "Use another cache, or delete that folder to start it again."
            )

    def check_replaceable(self, stream: str, video_id: str) -> None:
        """Refuse to write over another program's file, or over another video's where letter case is ignored."""
        path = self.path(stream, video_id)
        with suppress(OSError), h5py.File(path, "r", locking=False) as file:  # else absent, or damaged
            if "format_version" not in file.attrs:
                raise EventcapError(f"{path}: eventcap did not write this file. Move it out of the cache.")
            owner = file.attrs.get("video_id", video_id)
            if owner != video_id and owner.casefold() == video_id.casefold():
                raise EventcapError(f"{path}: this disk takes the ids '{video_id}' and '{owner}' for one file name.")

    def write(
        self,
        stream: str,
        video_id: str,
        values: np.ndarray,
        *,
        duration: float,
        source: str,
        recipe: Recipe,
        origin: Path | None = None,
    ) -> None:
        """Store a video's (rows, dim) features whole, or not at all."""
        target = self.path(stream, video_id)
        if not np.isfinite(values).all():
            raise EventcapError(f"{video_id}: the {stream} features hold NaN or infinite values.")
        self._claim(stream, recipe)
        self.check_replaceable(stream, video_id)
        fps = len(values) / duration if recipe.fps == PER_VIDEO else recipe.fps
        # Through a Python file, a full disk is a plain OSError and HDF5 takes no file lock.
        with atomic_path(target, tidy=False) as partial, partial.open("wb+") as raw, h5py.File(raw, "w") as file:
            file.create_dataset("features", data=values)
            file.attrs.update(format_version=FORMAT_VERSION, recipe=recipe.to_json(), source=source)
            file.attrs.update(fps=fps, duration=duration, video_id=video_id.encode(errors="replace").decode())
            if origin:
                with suppress(ValueError):  # on another Windows drive
                    file.attrs["origin"] = quote(os.path.relpath(origin, self.directory), errors="surrogateescape")

    def _claim(self, stream: str, recipe: Recipe) -> None:
        """Leave a marker, then look for others': of two jobs that start a stream at once, at most one goes on."""
        folder = self.stream_directory(stream)
        marker = folder / f".recipe-{hashlib.sha256(recipe.to_json().encode()).hexdigest()[:16]}.json"
        if marker.exists():
            return
        self.check_recipe(stream, recipe)
        write_text(marker, recipe.to_json())
        for rival in folder.glob(".recipe-*.json"):
            if rival != marker:
                marker.unlink(missing_ok=True)
                self.check_recipe(stream, recipe, held=Recipe.from_json(rival.read_bytes()))

    def _ids(self, stream: str) -> Iterator[str]:
        top = self.stream_directory(stream)
        for folder, subfolders, files in os.walk(top):
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(top).parts)
            if not prefix and not any(file.startswith(".recipe-") for file in files):
                subfolders.clear()  # no job has written here, so they are someone else's
            # "._name" files are what macOS leaves beside each file on a shared disk.
            yield from (prefix + file[:-3] for file in files if file.endswith(".h5") and not file.startswith("._"))

    @contextmanager
    def _open(self, stream: str, video_id: str) -> Iterator[h5py.File]:
        path = self.path(stream, video_id)
        if not path.is_file():
            raise EventcapError(f"{self.directory}: the stream '{stream}' has no video '{video_id}'.")
        try:
            with h5py.File(path, "r", locking=False) as file:
                if file.attrs["format_version"] > FORMAT_VERSION:
                    raise EventcapError(f"{path}: its cache format needs a newer eventcap.")
                yield file
        except (OSError, KeyError, json.JSONDecodeError) as error:
            raise DamagedEntryError(f"{path}: damaged, or not written by eventcap ({error}). Make it again.") from error


def describe_rate(fps: float) -> str:
    return "a rate of each video's own" if fps == PER_VIDEO else f"{fps:g} rows a second"


def _is_file_name(name: str) -> bool:
    return name not in ("", ".", "..") and _NOT_IN_FILE_NAMES.isdisjoint(name)
