"""The row rule: which moments each row sees, gathered in one pass over the video for all streams."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from av.video.reformatter import VideoReformatter

from eventcap.video.pictures import View
from eventcap.video.readers import open_reader
from eventcap.video.sources import Source, VideoError

MOST_ROWS = 1_000_000
"""Eleven days at one row a second. More means a broken timestamp, or a slip in --fps or --frame-rate."""


@dataclass(frozen=True)
class Sampling:
    """Streams begun before version 0.3 have neither a player's clock nor its colours, and go on without."""

    view: View
    fps: float
    players_clock: bool = True
    players_colours: bool = True

    def rows(self, duration: float) -> int:
        return max(1, round(duration * self.fps))

    def seconds(self, duration: float) -> np.ndarray:
        """(rows, frames): each row's moments, centred on the middle of its span."""
        middles = (np.arange(self.rows(duration)) + 0.5) / self.fps
        offsets = (np.arange(self.view.frames) - (self.view.frames - 1) / 2) * self.view.seconds_apart
        return middles[:, None] + offsets


@dataclass(frozen=True)
class Opened:
    """Comes before a video's rows, with each stream's duration."""

    durations: dict[str, float]


@dataclass(frozen=True)
class Flaw:
    """Something is wrong with the file, which can be used all the same."""

    text: str


@dataclass(frozen=True)
class RowPixels:
    """The input for one row: (frames, size, size, 3) uint8."""

    stream: str
    row: int
    pixels: np.ndarray


def decode_rows(
    source: Source, streams: Mapping[str, Sampling], threads: int = 1, alive: Callable[[], None] = lambda: None
) -> Iterator[Opened | Flaw | RowPixels]:
    """Yield `Opened`, then each row of each stream as soon as its last frame has been decoded."""
    reader = open_reader(source, threads, alive)
    clocks = {
        name: reader.players_clock if one.players_clock else reader.pictures_clock for name, one in streams.items()
    }
    for name, clock in clocks.items():
        rows = streams[name].rows(clock.duration)
        if rows > MOST_ROWS:
            raise VideoError(
                source.path, f"its {clock.duration:.0f} s would give {rows} rows; the limit is {MOST_ROWS}"
            )
    yield Opened({name: clock.duration for name, clock in clocks.items()})

    names = list(streams)
    moments = [streams[name].seconds(clock.duration) - clock.picture_start for name, clock in clocks.items()]
    seconds = np.concatenate([times.ravel() for times in moments])
    stream_of = np.repeat(np.arange(len(names)), [times.size for times in moments])
    row_of = np.concatenate([np.arange(len(times)).repeat(times.shape[1]) for times in moments])
    order = np.argsort(seconds, kind="stable")

    scalers = {name: VideoReformatter() for name in names}  # one each, as it keeps its filters between frames
    unfinished: dict[tuple[str, int], list[np.ndarray]] = defaultdict(list)
    flaws_told = 0
    for moment, picture in zip(order, reader.pictures(seconds[order]), strict=True):
        yield from map(Flaw, reader.flaws[flaws_told:])
        flaws_told = len(reader.flaws)
        name = names[stream_of[moment]]
        row = int(row_of[moment])
        view = streams[name].view
        coloured = replace(picture, players_colours=streams[name].players_colours)
        unfinished[name, row].append(view.crop(coloured, scalers[name]))
        if len(unfinished[name, row]) == view.frames:
            yield RowPixels(name, row, np.stack(unfinished.pop((name, row))))
