"""The row rule: which moments each row sees, gathered in one pass over the video for all streams."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from av.video.reformatter import VideoReformatter

from eventcap.video.pictures import View
from eventcap.video.readers import open_reader
from eventcap.video.sources import Source, VideoError

MOST_ROWS = 1_000_000
"""Eleven days at one row a second. More means a broken timestamp, or a slip in --fps or --frame-rate."""


@dataclass(frozen=True)
class Sampling:
    view: View
    fps: float

    def rows(self, duration: float) -> int:
        return max(1, round(duration * self.fps))

    def seconds(self, duration: float) -> np.ndarray:
        """(rows, frames): each row's moments, centred on the middle of its span."""
        middles = (np.arange(self.rows(duration)) + 0.5) / self.fps
        offsets = (np.arange(self.view.frames) - (self.view.frames - 1) / 2) * self.view.seconds_apart
        return middles[:, None] + offsets


@dataclass(frozen=True)
class Opened:
    """Comes before a video's samples."""

    duration: float


@dataclass(frozen=True)
class RowPixels:
    """The input for one row: (frames, size, size, 3) uint8."""

    stream: str
    row: int
    pixels: np.ndarray


def decode_rows(
    source: Source, streams: Mapping[str, Sampling], threads: int = 1, alive: Callable[[], None] = lambda: None
) -> Iterator[Opened | RowPixels]:
    """Yield `Opened`, then each row of each stream as soon as its last frame has been decoded."""
    reader = open_reader(source, threads, alive)
    rows = max(sampling.rows(reader.duration) for sampling in streams.values())
    if rows > MOST_ROWS:
        raise VideoError(source.path, f"its {reader.duration:.0f} s would give {rows} rows; the limit is {MOST_ROWS}")
    yield Opened(reader.duration)

    names = list(streams)
    moments = [streams[name].seconds(reader.duration) for name in names]
    seconds = np.concatenate([times.ravel() for times in moments])
    stream_of = np.repeat(np.arange(len(names)), [times.size for times in moments])
    row_of = np.concatenate([np.arange(len(times)).repeat(times.shape[1]) for times in moments])
    order = np.argsort(seconds, kind="stable")

    scalers = {name: VideoReformatter() for name in names}  # one each, as it keeps its filters between frames
    unfinished: dict[tuple[str, int], list[np.ndarray]] = defaultdict(list)
    for moment, picture in zip(order, reader.pictures(seconds[order]), strict=True):
        name = names[stream_of[moment]]
        row = int(row_of[moment])
        view = streams[name].view
        unfinished[name, row].append(view.crop(picture, scalers[name]))
        if len(unfinished[name, row]) == view.frames:
            yield RowPixels(name, row, np.stack(unfinished.pop((name, row))))
