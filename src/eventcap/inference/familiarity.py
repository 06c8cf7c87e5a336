"""How like the training footage an event's rows are. A network is as sure of a black screen as of anything else."""

from collections.abc import Iterable, Sequence

import numpy as np

from eventcap.core.records import Event
from eventcap.dataset.batches.samples import Sample
from eventcap.runs.record import UsualFootage

LARGEST_DEVIATION = 5.0  # so that one channel cannot decide
CONTEXT_ROWS = 2
NOVELTY_MARGIN = 2.0
STILLNESS_MARGIN = 0.1


def usual_footage(samples: Iterable[Sample], videos: int, mean: np.ndarray, deviation: np.ndarray) -> UsualFootage:
    """The limits lie well outside what the samples' annotated events show, and more so if `videos` are few."""
    novelty, variation = np.concatenate([_measure(sample, sample.events, mean, deviation) for sample in samples]).T
    return UsualFootage(
        mean=mean.tolist(),
        deviation=deviation.tolist(),
        most_novelty=NOVELTY_MARGIN * (1 + 3 / videos) * max(1.0, float(np.quantile(novelty, 0.99))),
        least_variation=STILLNESS_MARGIN * float(np.quantile(variation, 0.01, method="lower")),
    )


def familiarity(corpora: Sequence[UsualFootage], sample: Sample, events: Sequence[Event]) -> np.ndarray:
    """(events,): 1 within any corpus's limits, or if none are known, and falling towards 0 outside them."""
    if not corpora:
        return np.ones(len(events))
    return np.max([_likeness(usual, sample, events) for usual in corpora], axis=0)


def _likeness(usual: UsualFootage, sample: Sample, events: Sequence[Event]) -> np.ndarray:
    novelty, variation = _measure(sample, events, *np.array([usual.mean, usual.deviation], np.float32)).T
    known = usual.most_novelty / np.maximum(novelty, usual.most_novelty)
    moving = np.minimum(variation / usual.least_variation, 1) if usual.least_variation else 1
    return known**2 * moving


def _measure(sample: Sample, events: Sequence[Event], mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """(events, 2): the mean square of each one's standardised rows, and their variance over time."""
    rows = ((np.hstack(sample.streams, dtype=np.float32) - mean) / deviation).clip(
        -LARGEST_DEVIATION, LARGEST_DEVIATION
    )
    measures = []
    for start, end in (sample.grid.fractions(events) * sample.grid.rows).round().astype(int):
        own = rows[max(0, start - CONTEXT_ROWS) : end + CONTEXT_ROWS]
        measures.append((np.square(own).mean(), own.var(0).mean()))
    return np.array(measures).reshape(-1, 2)
