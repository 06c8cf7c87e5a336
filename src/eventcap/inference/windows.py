"""Joining what was found in a long video's overlapping windows."""

from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from eventcap.core.records import Event
from eventcap.dataset.batches.samples import Grid
from eventcap.metrics.localisation import segments_of, tiou

OVERLAP = 0.5
SAME_EVENT_TIOU = 0.3


def borders(windows: Sequence[Grid]) -> np.ndarray:
    """(windows + 1,) seconds. Each window speaks for the part of the video that is nearer its middle than another's."""
    inner = [(before.start + before.seconds + after.start) / 2 for before, after in pairwise(windows)]
    return np.array([-np.inf, *inner, np.inf])


def events_by_window(events: Sequence[Event], windows: Sequence[Grid]) -> list[tuple[Event, ...]]:
    owners = np.searchsorted(borders(windows), segments_of(events).mean(1), side="right") - 1
    return [tuple(compress(events, owners == window)) for window in range(len(windows))]


def join_events(windows: Sequence[Grid], found: Sequence[Sequence[Event]]) -> list[Event]:
    """Each window's events whose centres lie in its own part."""
    segments = [segments_of(events) for events in found]
    kept = [np.ones(len(events), bool) for events in found]
    for place, border in enumerate(borders(windows)[1:-1]):
        earlier, later = _agreed_centres(segments[place], segments[place + 1])
        kept[place] &= earlier < border
        kept[place + 1] &= later >= border
    return [event for events, own in zip(found, kept, strict=True) for event in compress(events, own)]


def _agreed_centres(earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An event that both windows have found gets one centre, so that just one of them keeps it."""
    overlaps = tiou(earlier[:, None], later)
    centres = earlier.mean(1), later.mean(1)
    for first, second in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
        if overlaps[first, second] > SAME_EVENT_TIOU:
            centres[0][first] = centres[1][second] = (centres[0][first] + centres[1][second]) / 2
    return centres


def join_rows(windows: Sequence[Grid], tracks: Sequence[np.ndarray]) -> np.ndarray:
    """One row for each of the video's, from the window that speaks for it."""
    parts = []
    for window, track, (start, end) in zip(windows, tracks, pairwise(borders(windows)), strict=True):
        middles = window.start + (np.arange(window.rows) + 0.25) * window.seconds / window.rows  # never on a border
        parts.append(track[(start <= middles) & (middles < end)])
    return np.concatenate(parts)
