"""A video's streams on one grid of rows, as the network takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eventcap.core.cache import FeatureCache, Features
from eventcap.core.records import Event
from eventcap.core.settings import NetworkSettings, TrainingSettings
from eventcap.dataset.coverage import CachedVideo


@dataclass(frozen=True)
class Grid:
    """`rows` equal spans of time that cover `seconds` from `start`."""

    start: float
    seconds: float
    rows: int
    interpolate: bool = False

    @classmethod
    def for_video(cls, duration: float, fps: float, settings: NetworkSettings) -> "Grid":
        """The whole video at `fps`, or at fewer rows if it is longer than the settings allow."""
        rows = max(1, round(duration * fps))
        if settings.resize_all:
            return cls(0.0, duration, settings.max_rows)
        if rows > settings.max_rows:
            return cls(0.0, duration, settings.max_rows, interpolate=True)
        return cls(0.0, rows / fps, rows)

    def varied(self, crop: float, stretch: float, random: np.random.Generator) -> "Grid":
        """A random part that leaves out at most the share `crop`, played up to `stretch` faster or slower."""
        kept = 1 - random.uniform(0, crop)
        rows = max(1, round(self.rows * kept * (1 + stretch) ** random.uniform(-1, 1)))
        start = self.start + random.uniform(0, 1 - kept) * self.seconds
        return replace(self, start=start, seconds=kept * self.seconds, rows=rows)

    def shows(self, event: Event) -> bool:
        return event.end >= max(event.start, self.start) and event.start <= self.start + self.seconds

    def resample(self, features: Features) -> np.ndarray:
        """The features at the middle of each row's span, by time: (rows, dim)."""
        values = features.values
        last = len(values) - 1
        position = (self.start + (np.arange(self.rows) + 0.5) * self.seconds / self.rows) * features.fps
        if not self.interpolate:
            return values[np.minimum(position.astype(int), last)]
        position = np.clip(position - 0.5, 0, last)
        before = position.astype(int)
        share = (position - before).astype(np.float32)[:, None]
        return values[before] * (1 - share) + values[np.minimum(before + 1, last)] * share

    def fractions(self, events: Sequence[Event]) -> np.ndarray:
        """Events as (events, 2) fractions of the grid: clipped to it, and at least one row long."""
        spans = (np.array([(event.start, event.end) for event in events]).reshape(-1, 2) - self.start) / self.seconds
        spans = spans.clip(0, 1)
        half = np.maximum(np.diff(spans, axis=1), 1 / self.rows) / 2
        centre = spans.mean(axis=1, keepdims=True).clip(half, 1 - half)
        return np.hstack([centre - half, centre + half]).astype(np.float32)


@dataclass(frozen=True)
class Sample:
    """One (rows, dim) array a stream, and the annotated events that the grid shows."""

    streams: tuple[np.ndarray, ...]
    grid: Grid
    duration: float
    events: tuple[Event, ...] = ()


def read_streams(cache: FeatureCache, cached: CachedVideo, streams: Sequence[str]) -> list[Features]:
    return [cache.read(stream, cached.cache_ids[stream]) for stream in streams]


def read_sample(cache: FeatureCache, cached: CachedVideo, settings: NetworkSettings) -> Sample:
    return make_sample(read_streams(cache, cached, settings.streams), cached.duration, settings, cached.video.events)


def make_sample(
    streams: Sequence[Features], duration: float, settings: NetworkSettings, events: Sequence[Event] = ()
) -> Sample:
    """The whole video, with its streams aligned at the rate of the fastest."""
    grid = Grid.for_video(duration, max(stream.fps for stream in streams), settings)
    return Sample(tuple(map(grid.resample, streams)), grid, duration, tuple(events))


def varied_sample(
    streams: Sequence[Features],
    cached: CachedVideo,
    grid: Grid,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> Sample:
    """What `grid` shows of a training video, cropped and stretched as the settings ask."""
    if settings.crop or settings.stretch:
        grid = grid.varied(settings.crop, settings.stretch, random)
    events = [event for event in cached.video.events if grid.shows(event)]
    if settings.max_sampled_events and len(events) > settings.max_sampled_events:
        events = [events[i] for i in sorted(random.choice(len(events), settings.max_sampled_events, replace=False))]
    return Sample(tuple(map(grid.resample, streams)), grid, cached.duration, tuple(events))
