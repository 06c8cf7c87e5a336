"""Steps inside steps. An event's tier is 0 if it encloses no other, and else one more than those that it encloses."""

from collections.abc import Sequence

import numpy as np

from eventcap.core.records import Event

MOST_TIERS = 3
LONGEST_INNER_SHARE = 0.7
LEAST_SHARE_INSIDE = 0.9
# A tier of its own needs examples to learn from: this share of the events, or one in this share of the videos.
LEAST_SHARE_OF_EVENTS = 0.03
LEAST_SHARE_OF_VIDEOS = 0.4


def tiers_of(events: Sequence[Event]) -> np.ndarray:
    starts, ends = np.array([(event.start, event.end) for event in events]).reshape(-1, 2).T
    lengths = ends - starts
    tiers = np.zeros(len(events), int)
    for outer in np.argsort(lengths):
        inside = np.minimum(ends, ends[outer]) - np.maximum(starts, starts[outer])
        enclosed = (inside > LEAST_SHARE_INSIDE * lengths) & (lengths < LONGEST_INNER_SHARE * lengths[outer])
        tiers[outer] = 1 + tiers[enclosed].max(initial=-1)
    return tiers


def count_tiers(videos: Sequence[Sequence[Event]]) -> int:
    """How many tiers a corpus has enough of."""
    by_video = [tiers_of(events) for events in videos if events]
    for tier in range(1, MOST_TIERS):
        of_events = np.mean(np.concatenate(by_video) >= tier)
        of_videos = np.mean([tiers.max() >= tier for tiers in by_video])
        if of_events < LEAST_SHARE_OF_EVENTS and of_videos < LEAST_SHARE_OF_VIDEOS:
            return tier
    return MOST_TIERS
