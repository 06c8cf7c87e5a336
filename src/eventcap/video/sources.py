"""A video file or folder of frames, and telling whether it has changed."""

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from eventcap.core.errors import EventcapError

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
        frames = numbered_images(path.name for path in self.path.iterdir())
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


def shard_of(video_id: str, count: int) -> int:
    """The same on every machine, whichever other videos it sees."""
    return int.from_bytes(hashlib.sha256(os.fsencode(video_id)).digest()[:8]) % count


def numbered_images(names: Iterable[str]) -> list[tuple[int, str]]:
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
