"""From videos of any length to their events: windows, scores and the threshold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from eventcap.core.plugins import import_plugin
from eventcap.core.records import Event
from eventcap.dataset.batches.sampler import Footage
from eventcap.dataset.batches.samples import Grid, Sample
from eventcap.hardware import Hardware
from eventcap.inference.reading import Reader, Reading
from eventcap.inference.scoring import cut_offs, scores
from eventcap.inference.windows import OVERLAP, events_by_window, join_events, join_rows
from eventcap.runs.run import Run


@dataclass(frozen=True)
class Prediction:
    events: list[Event]
    concepts: np.ndarray | None  # (rows, concepts)
    fps: float  # of those rows


@dataclass(frozen=True)
class Predictor:
    """With `true_segments`, it captions the footage's own events."""

    run: Run
    hardware: Hardware
    true_segments: bool = False

    @classmethod
    def load(
        cls, directory: Path, hardware: Hardware, settings: Mapping[str, Any] | None, plugins: Iterable[str | Path]
    ) -> "Predictor":
        """`settings` changes how the run decodes. `plugins` are the files that define its own parts, if it has any."""
        for plugin in plugins:
            import_plugin(plugin)
        run = Run.load(directory)
        return cls(replace(run, settings=run.settings.with_decoding(settings or {})), hardware)

    def predict(self, videos: Sequence[Footage]) -> Iterator[Prediction]:
        """One prediction a video, in order. Only a batch of windows is in memory at a time."""
        windows = [self.run.sampler.windows(video, OVERLAP) for video in videos]
        readings = self._reader.read(chain.from_iterable(map(self._cut, videos, windows)))
        for own in windows:
            found = []
            tracks = []
            for reading in islice(readings, len(own)):
                found.append(self._scored(reading))
                tracks += [] if reading.concepts is None else [reading.concepts]
            events = sorted(self._select(own, found), key=lambda event: (event.start, event.end))
            yield Prediction(events, join_rows(own, tracks) if tracks else None, own[0].rows / own[0].seconds)

    @cached_property
    def _cut_offs(self) -> tuple[float, float]:
        return cut_offs(self.run.settings.decoding.threshold, self.run.record.calibration)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.run, self.hardware, None if self.true_segments else self._cut_offs[1])

    def _cut(self, video: Footage, windows: Sequence[Grid]) -> Iterator[Sample]:
        for window, events in zip(windows, events_by_window(video.events, windows), strict=True):
            yield replace(self.run.sampler.sample(video, window), events=events)

    def _scored(self, reading: Reading) -> list[Event]:
        chances = scores(reading.candidates, self.run.record.calibration).round(4).tolist()
        return [replace(one.event, score=chance) for one, chance in zip(reading.candidates, chances, strict=True)]

    def _select(self, windows: Sequence[Grid], found: Sequence[Sequence[Event]]) -> list[Event]:
        every = list(chain.from_iterable(found))
        if self.true_segments:
            return every
        threshold, _ = self._cut_offs
        kept = join_events(windows, [[event for event in each if (event.score or 0) >= threshold] for each in found])
        if kept or self.run.settings.decoding.allow_empty:
            return kept
        return sorted(every, key=lambda event: event.score or 0)[-1:]
