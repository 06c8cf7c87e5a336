"""Finding the videos that a command names, and telling whether one has changed."""

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import VIDEO_EXTENSIONS, IdMatcher, strip_extension
from eventcap.core.progress import log

NUMBERED_IMAGE = re.compile(r"(?!\.)(.*?)(\d{1,18})\.(?:jpe?g|png|bmp|webp|tiff?)", re.IGNORECASE)
SAMPLES, SAMPLE_BYTES = 8, 4096


class VideoError(EventcapError):
    """One video cannot be read. The others can go on."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        return "{}: {}.".format(*self.args)


class FaultError(EventcapError):
    """Something is wrong with eventcap, its installation or the machine. No file is to blame, and the job stops."""

    def __str__(self) -> str:
        return f"{self.args[0]}. This is a fault of eventcap, its installation or this machine, and not of your files."


@dataclass(frozen=True)
class Source:
    """A video file, or a folder of numbered frames taken at `frame_rate` a second."""

    path: Path
    frame_rate: float | None = None

    def identity(self) -> str:
        """Size and sampled content, so that a moved or touched video is still the same one."""
        try:
            if not self.path.is_dir():
                return _sampled(self.path)
            frames = self.frame_files()
            sampled = "".join(_sampled(frames[place]) for place in _spread(len(frames) - 1))
            return f"{len(frames)}@{self.frame_rate:g}:{hashlib.sha256(sampled.encode()).hexdigest()[:32]}"
        except OSError as error:
            raise VideoError(self.path, f"cannot be read ({error.strerror})") from error

    def frame_files(self) -> list[Path]:
        """A folder's frames in order. A gap is refused, because it would shift every later frame."""
        if self.frame_rate is None:
            raise VideoError(self.path, "a folder of frames needs --frame-rate, the number of frames a second")
        frames = _numbered(path.name for path in self.path.iterdir())
        if not frames:
            raise VideoError(self.path, "the folder holds no numbered frames")
        pairs = list(pairwise(frames))
        step = min((after[0] - before[0] for before, after in pairs), default=1)
        for (number, name), (next_number, next_name) in pairs:
            if next_number == number:
                raise VideoError(self.path, f"{name} and {next_name} have the same number")
            if next_number - number != step:
                raise VideoError(self.path, f"frames are missing between {name} and {next_name}")
        return [self.path / name for _, name in frames]


def find_sources(
    paths: Sequence[Path], frame_rate: float | None = None, annotated: Iterable[str] | None = None
) -> dict[str, Source]:
    """The videos in `paths`, by id. With `annotated` ids, only those, under the annotated spelling."""
    matcher = None if annotated is None else IdMatcher(annotated)
    found: dict[str, Path] = {}
    unmatched = []
    clashes = []
    for path, is_folder in _search(paths):
        own_id = path.name if is_folder else strip_extension(path.name)
        video_id = matcher.match(path.name) if matcher else own_id
        if video_id is None:
            unmatched.append(path.name)
        elif found.setdefault(video_id, path) != path and found[video_id].resolve() != path.resolve():
            clashes.append(f"'{video_id}' is both {found[video_id]} and {path}")
    if clashes:
        raise EventcapError(f"Two videos cannot share an id: {listed(clashes)}. Rename or remove one of each pair.")
    if unmatched:
        log.warning("Skipping %d that match no annotated video: %s", len(unmatched), listed(unmatched))
    if not found:
        kind = "annotated videos" if unmatched else "video files or folders of numbered frames"
        raise EventcapError(f"Found no {kind} in {listed(map(str, paths))}.")
    return {video_id: Source(path, frame_rate) for video_id, path in found.items()}


def shard_of(video_id: str, count: int) -> int:
    """The same on every machine, whichever other videos it sees."""
    return int.from_bytes(hashlib.sha256(os.fsencode(video_id)).digest()[:8]) % count


def _search(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each video's absolute path, and whether it is a folder of frames."""
    visited: set[Path] = set()
    for path in paths:
        if path.is_dir():
            yield from _walk(path.resolve() if path.name in ("", "..") else path.absolute(), visited)
        elif not path.exists():
            raise EventcapError(f"{path}: no such file or folder.")
        elif _is_video(path.name):
            yield path.absolute(), False
        else:
            log.warning("Skipping %s: its extension is not a video's.", path)


def _walk(top: Path, visited: set[Path]) -> Iterator[tuple[Path, bool]]:
    def unreadable(error: OSError) -> None:
        log.warning("Skipping %s: %s.", error.filename, error.strerror)

    for name, subfolders, files in os.walk(top, onerror=unreadable, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited:
            subfolders.clear()
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(subfolder for subfolder in subfolders if not subfolder.startswith("."))
        videos = sorted(file for file in files if _is_video(file) and not file.startswith("."))
        yield from ((folder / video, False) for video in videos)
        # Pictures beside videos are thumbnails, and one picture alone is a cover.
        if not videos and len(_numbered(files)) > 1:
            yield folder, True


def _is_video(name: str) -> bool:
    return Path(name).suffix.lower() in VIDEO_EXTENSIONS


def _numbered(names: Iterable[str]) -> list[tuple[int, str]]:
    """The longest series of images whose names differ only in a final number, in order."""
    series = defaultdict(list)
    for name in names:
        if match := NUMBERED_IMAGE.fullmatch(name):
            series[match[1]].append((int(match[2]), name))
    return max(map(sorted, series.values()), key=lambda frames: (len(frames), frames[0]), default=[])


def _sampled(path: Path) -> str:
    facts = path.stat()
    if not stat.S_ISREG(facts.st_mode):
        raise VideoError(path, "it is a pipe or a device, not a file, so reading it could wait for ever")
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        for offset in _spread(max(0, facts.st_size - SAMPLE_BYTES)):
            file.seek(offset)
            digest.update(file.read(SAMPLE_BYTES))
    return f"{facts.st_size}:{digest.hexdigest()[:32]}"


def _spread(last: int) -> list[int]:
    return sorted({last * sample // (SAMPLES - 1) for sample in range(SAMPLES)})
