"""A video's streams on one grid of rows, as the network takes them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eventcap.core.cache import Features
from eventcap.core.records import Event


@dataclass(frozen=True)
class Grid:
    """`rows` equal spans of time that cover `seconds` from `start`."""

    start: float
    seconds: float
    rows: int
    interpolate: bool = False

    def varied(self, crop: float, stretch: float, random: np.random.Generator) -> "Grid":
        """A random part that leaves out at most the share `crop`, played up to `stretch` faster or slower."""
        kept = 1 - random.uniform(0, crop)
        rows = max(1, round(self.rows * kept * (1 + stretch) ** random.uniform(-1, 1)))
        start = self.start + random.uniform(0, 1 - kept) * self.seconds
        return replace(self, start=start, seconds=kept * self.seconds, rows=rows)

    def shows(self, event: Event) -> bool:
        return event.end >= self.start and event.start <= self.start + self.seconds

    def resample(self, features: Features) -> np.ndarray:
        """The features at the middle of each row's span, by time: (rows, dim)."""
        values = features.values
        last = len(values) - 1
        position = (self.start + (np.arange(self.rows) + 0.5) * self.seconds / self.rows) * features.fps
        position -= features.first_row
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

    def between_events(self) -> "Sample":
        """The rows outside all events, joined: a video in which nothing happens."""
        outside = np.ones(self.grid.rows, bool)
        for start, end in self.grid.fractions(self.events) * self.grid.rows:
            outside[int(start) : math.ceil(end)] = False
        rows = int(outside.sum())
        seconds = self.grid.seconds * rows / self.grid.rows
        return Sample(tuple(stream[outside] for stream in self.streams), Grid(0.0, seconds, rows), seconds)
