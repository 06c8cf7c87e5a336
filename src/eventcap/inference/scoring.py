"""From a candidate's evidence to the chance that it is right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from eventcap.core.records import Event
from eventcap.runs.record import Calibration

UNFITTED_THRESHOLD = 0.45
"""For a run that is not yet calibrated, or had no video to spare: on the Segmenter's own confidence."""


@dataclass(frozen=True)
class Candidate:
    """The event's score is still the Segmenter's own confidence."""

    event: Event
    sentence_probability: float
    familiarity: float = 1.0


def evidence(candidates: Sequence[Candidate]) -> np.ndarray:
    """(candidates, 3): a constant, and the log-odds of the Segmenter's confidence and of the Describer's."""
    confidence = np.array([(one.event.score, one.sentence_probability) for one in candidates]).reshape(-1, 2)
    return np.hstack([np.ones((len(candidates), 1)), logit(confidence.clip(0.005, 0.995))])


def scores(candidates: Sequence[Candidate], calibration: Calibration | None) -> np.ndarray:
    """The chance of being in the right place, times that of then having the right sentence, for familiar footage."""
    familiarity = np.array([one.familiarity for one in candidates])
    if calibration is None:
        return familiarity * [one.event.score for one in candidates]
    terms = evidence(candidates)
    return familiarity * expit(terms @ calibration.placed) * expit(terms @ calibration.described)


def cut_offs(threshold: float | None, calibration: Calibration | None) -> tuple[float, float]:
    """The least score of an event, and the least confidence of a candidate that is worth describing."""
    if calibration is None:
        least = UNFITTED_THRESHOLD if threshold is None else threshold
        return least, least
    if threshold is None:
        return calibration.threshold, calibration.least_confidence
    return threshold, calibration.least_confidence * min(1, threshold / calibration.threshold)
