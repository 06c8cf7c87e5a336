"""Making a training video look new, so that a network which has met it often cannot recite its steps."""

from dataclasses import replace

import numpy as np

from eventcap.dataset.batches.samples import Sample

EPOCHS_TO_FULL_STRENGTH = 30
LOUDEST_OVERLAY = 0.8
HIDDEN_CHANNELS = 0.5
HIDDEN_ROWS = 0.2
ROWS_HIDDEN_TOGETHER = 4


def strength_at(epoch: int) -> float:
    """From 0 to 1. A large corpus or a short run has few epochs, and so little to recite."""
    return min(1.0, epoch / EPOCHS_TO_FULL_STRENGTH)


def disguised(sample: Sample, other: Sample, strength: float, random: np.random.Generator) -> Sample:
    """Lay `other` faintly over the sample, and hide some channels and some short spans behind the video's mean."""
    rows = sample.grid.rows
    overlay_rows = np.roll(np.arange(rows) * other.grid.rows // rows, random.integers(rows))
    loudness = random.uniform(0, strength * LOUDEST_OVERLAY)
    shown_rows = (random.random(rows) >= strength * HIDDEN_ROWS)[np.arange(rows) // ROWS_HIDDEN_TOGETHER]
    hidden_share = strength * HIDDEN_CHANNELS

    streams = []
    for own, overlay in zip(sample.streams, other.streams, strict=True):
        values = own.astype(np.float32)
        mean = values.mean(0)
        values += loudness * overlay[overlay_rows].astype(np.float32)
        values -= values.mean(0)
        values *= (random.random(len(mean)) >= hidden_share) / np.float32(1 - hidden_share)
        values[~shown_rows] = 0
        streams.append(values + mean)
    return replace(sample, streams=tuple(streams))
