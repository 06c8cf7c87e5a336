"""What a new run measures on its training videos, in place of constants that would suit one corpus."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from eventcap.dataset.batches.sampler import Excerpt, Footage, Sampler
from eventcap.dataset.batches.samples import Sample
from eventcap.inference.familiarity import usual_footage
from eventcap.model.layers import robust_moments
from eventcap.model.settings import Settings
from eventcap.runs.record import UsualFootage

EXCERPTS_MEASURED = 128
ROWS_MEASURED = 8192
BELIEVED_MAGNITUDE = 10  # times a usual excerpt's largest value
USUAL_WINDOW_ROWS = 1024
EVENTS_A_WINDOW = 4

Item = TypeVar("Item")


def fit_sampler(videos: Mapping[str, Footage], settings: Settings) -> Sampler:
    sampler = Sampler(settings.network, _window_rows(videos.values(), settings) if settings.network.windows else None)
    samples = thinned_samples(sampler.excerpts(videos), sampler)
    return replace(
        sampler, value_limits=tuple(map(_value_limit, zip(*(sample.streams for sample in samples), strict=True)))
    )


def measure_footage(excerpts: Sequence[Excerpt], sampler: Sampler) -> UsualFootage:
    rows = np.vstack([np.hstack(sample.streams, dtype=np.float32) for sample in thinned_samples(excerpts, sampler)])
    annotated = at_most(EXCERPTS_MEASURED, [excerpt for excerpt in excerpts if excerpt.events])
    samples = (sampler.sample(excerpt.footage, excerpt.window) for excerpt in annotated)
    return usual_footage(samples, len({excerpt.id for excerpt in annotated}), *robust_moments(rows))


def thinned_samples(excerpts: Sequence[Excerpt], sampler: Sampler) -> list[Sample]:
    """Some thousands of rows from all over the corpus."""
    chosen = at_most(EXCERPTS_MEASURED, excerpts)
    rows = ROWS_MEASURED // len(chosen)
    return [sampler.sample(one.footage, replace(one.window, rows=min(rows, one.window.rows))) for one in chosen]


def at_most(count: int, items: Sequence[Item]) -> Sequence[Item]:
    """Evenly spread."""
    return items[:: max(1, math.ceil(len(items) / count))]


def _window_rows(videos: Collection[Footage], settings: Settings) -> int:
    """No longer than the network sees in training, and long enough for several of its longest events."""
    longest_seen = (1 + settings.training.stretch) * max(video.duration * video.fps for video in videos)
    event_rows = [(event.end - event.start) * video.fps for video in videos for event in video.events]
    enough = max(USUAL_WINDOW_ROWS, EVENTS_A_WINDOW * np.quantile(event_rows, 0.99))
    return max(2, math.ceil(min(longest_seen, enough, settings.network.max_rows)))


def _value_limit(excerpts: Sequence[np.ndarray]) -> float | None:
    """Of one stream. Each excerpt's wildest rows are left out, in case there is just one excerpt."""
    largest = [np.quantile(np.abs(rows).max(1).astype(float), 0.95, method="lower") for rows in excerpts]
    return BELIEVED_MAGNITUDE * float(np.quantile(largest, 0.5, method="lower")) or None
