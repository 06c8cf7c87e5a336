"""How a run looks at a video: in which windows, and with which values kept out."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eventcap.core.cache import FeatureCache, Features
from eventcap.core.records import Event
from eventcap.core.settings import NetworkSettings, TrainingSettings
from eventcap.dataset.batches.samples import Grid, Sample
from eventcap.dataset.coverage import CachedVideo


@dataclass(frozen=True)
class Footage:
    """A video's streams, unread. `read(start, end)` gives at least those seconds of each; `fps` is the fastest's."""

    read: Callable[[float, float], Sequence[Features]]
    duration: float
    fps: float
    events: tuple[Event, ...] = ()

    @classmethod
    def in_memory(cls, streams: Sequence[Features], events: Sequence[Event] = ()) -> "Footage":
        return cls(lambda *_: streams, streams[0].duration, max(stream.fps for stream in streams), tuple(events))

    @classmethod
    def cached(cls, cache: FeatureCache, cached: CachedVideo, streams: Sequence[str]) -> "Footage":
        def read(start: float, end: float) -> list[Features]:
            return [cache.read(stream, cached.cache_ids[stream], (start, end)) for stream in streams]

        events = tuple(event for event in cached.video.events if event.start <= event.end)  # the others say nothing
        return cls(read, cached.duration, max(cached.rates[stream] for stream in streams), events)


@dataclass(frozen=True)
class Excerpt:
    """One window of a training video. Most videos are one."""

    id: str
    footage: Footage
    window: Grid

    @property
    def events(self) -> tuple[Event, ...]:
        return tuple(filter(self.window.shows, self.footage.events))


@dataclass(frozen=True)
class Sampler:
    settings: NetworkSettings
    window_rows: int | None = None  # None takes each video whole
    value_limits: Sequence[float | None] = ()  # by stream, the largest magnitude that is believed

    def whole(self, footage: Footage) -> Grid:
        """At the video's own rate, unless the settings resize it."""
        rows = max(1, round(footage.duration * footage.fps))
        if self.settings.resize_all:
            return Grid(0.0, footage.duration, self.settings.max_rows)
        if rows > self.settings.max_rows and not self.window_rows:
            return Grid(0.0, footage.duration, self.settings.max_rows, interpolate=True)
        return Grid(0.0, rows / footage.fps, rows)

    def windows(self, footage: Footage, overlap: float) -> list[Grid]:
        """Equal windows that cover the video, each sharing at least `overlap` of itself with the next."""
        whole = self.whole(footage)
        if not self.window_rows or whole.rows <= self.window_rows:
            return [whole]
        spare = whole.rows - self.window_rows
        firsts = np.linspace(0, spare, 1 + math.ceil(spare / (self.window_rows * (1 - overlap)))).round()
        row_seconds = whole.seconds / whole.rows
        return [
            Grid(first * row_seconds, self.window_rows * row_seconds, self.window_rows) for first in firsts.tolist()
        ]

    def excerpts(self, videos: Mapping[str, Footage]) -> list[Excerpt]:
        return [Excerpt(name, video, window) for name, video in videos.items() for window in self.windows(video, 0)]

    def sample(self, footage: Footage, grid: Grid) -> Sample:
        """What the grid shows, with the events that it touches."""
        streams = [grid.resample(stream) for stream in footage.read(grid.start, grid.start + grid.seconds)]
        for place, limit in enumerate(self.value_limits):
            if limit:
                streams[place] = streams[place].astype(np.float32, copy=False).clip(-limit, limit)
        return Sample(tuple(streams), grid, footage.duration, tuple(filter(grid.shows, footage.events)))

    def varied(self, footage: Footage, window: Grid, settings: TrainingSettings, random: np.random.Generator) -> Sample:
        """For training: the window moved along its video, then cropped and stretched as the settings ask."""
        spare = self.whole(footage).seconds - window.seconds
        if spare > 0:
            window = replace(
                window, start=min(max(window.start + random.uniform(-0.5, 0.5) * window.seconds, 0), spare)
            )
        if settings.crop or settings.stretch:
            window = window.varied(settings.crop, settings.stretch, random)
        sample = self.sample(footage, window)
        if settings.max_sampled_events and len(sample.events) > settings.max_sampled_events:
            chosen = sorted(random.choice(len(sample.events), settings.max_sampled_events, replace=False))
            return replace(sample, events=tuple(sample.events[place] for place in chosen))
        return sample
