"""How much a score owes to the choice of videos: the percentile bootstrap, alone or paired."""

from dataclasses import dataclass

import numpy as np

from eventcap.core.errors import EventcapError
from eventcap.core.progress import log
from eventcap.metrics.scores import METRICS, Scores

RESAMPLES = 2000
FEWEST_TELLING_VIDEOS = 5
FEWEST_TELLING_EVENTS = 30
_RESAMPLES_AT_ONCE = 100
_CONFIDENCE_PERCENTILES = (2.5, 97.5)
_SEED = 0
_ROUNDING = 1e-9  # differences below this are ties


@dataclass(frozen=True)
class Difference:
    """One system's score less another's, its 95% interval, and the two-sided p-value of there being none."""

    difference: float
    interval: tuple[float, float]
    p_value: float


def warn_if_too_few(videos: int, events: int) -> None:
    if videos < FEWEST_TELLING_VIDEOS or events < FEWEST_TELLING_EVENTS:
        log.warning("%d video(s) with %d events are too few to score on: much of the result is chance.", videos, events)


def intervals(scores: Scores) -> dict[str, tuple[float, float]]:
    """Each score's 95% interval."""
    return {name: _interval(values) for name, values in _resampled(scores).items()}


def compare(first: Scores, second: Scores) -> dict[str, Difference]:
    """`first` less `second`, with the same videos drawn for both."""
    if list(first.video_ids) != list(second.video_ids):
        raise ValueError("A paired comparison needs scores of the same videos.")
    firsts = _resampled(first)
    seconds = _resampled(second)
    differences = {}
    for name in METRICS:
        drawn = firsts[name] - seconds[name]
        against = min((drawn <= _ROUNDING).sum(), (drawn >= -_ROUNDING).sum())
        p_value = min(1.0, 2 * (int(against) + 1) / (RESAMPLES + 1))
        differences[name] = Difference(first[name] - second[name], _interval(drawn), p_value)
    return differences


def _resampled(scores: Scores) -> dict[str, np.ndarray]:
    """The scores of RESAMPLES draws of the videos. The draws depend only on the number of videos."""
    count = len(scores.video_ids)
    if count < 2:
        raise EventcapError("Intervals and comparisons resample videos, so they need at least two.")
    random = np.random.default_rng(_SEED)
    parts = [
        scores.statistics.aggregate(random.multinomial(count, np.full(count, 1 / count), _RESAMPLES_AT_ONCE) * 1.0)
        for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in METRICS}


def _interval(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, _CONFIDENCE_PERCENTILES).tolist()
    return low, high
