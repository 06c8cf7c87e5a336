"""Fitting scores and the threshold, on training videos that the network has not yet learnt from."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from eventcap.core.records import Event
from eventcap.dataset.corpus import Corpus
from eventcap.hardware import Hardware
from eventcap.inference.context import script_of
from eventcap.inference.reading import Reader
from eventcap.inference.scoring import Candidate, evidence, scores
from eventcap.metrics.localisation import THRESHOLDS, f1_score, segments_of, tiou
from eventcap.report.findings import word_agreement
from eventcap.runs.record import Calibration, HeldBack
from eventcap.runs.run import Run

FEWEST_EVENTS_IN_A_HURRY = 60
RIGHT_TIOU = 0.5
RIGHT_WORDS = 0.5
LEAST_CONFIDENCE = 0.03
CANDIDATES_AN_EVENT = 1.6
# With few videos, the fit stays near these: the Segmenter is taken at its word, and a likely sentence is right.
PRIOR_PLACED = (0.5, 1.0, 0.0)
PRIOR_DESCRIBED = (1.0, 0.0, 0.5)
PRIOR_STRENGTH = 2.0
COUNT_TOLERANCE = 0.15
F1_TIE = 0.005
THRESHOLD_BLUR = 0.12  # of its logarithm

Trial = tuple[list[Candidate], Sequence[Event]]
"""What was found in a stretch of video, and what is there."""


def calibrate(run: Run, held_back: HeldBack, corpus: Corpus, hardware: Hardware, seconds: float) -> Calibration | None:
    """It looks at as much of the held-back footage as `seconds` allow."""
    deadline = time.monotonic() + seconds
    videos = corpus.footage([cached for cached in corpus.train.videos if cached.video.id in held_back.starts])
    excerpts = [one for one in run.sampler.excerpts(videos) if one.window.start >= held_back.starts[one.id]]
    # The context must not know these very steps, as it will not know those of a new video.
    unknown = set(map(script_of, excerpts))
    scripts = [script for script in run.record.scripts if script not in unknown]
    record = run.record.model_copy(update={"scripts": scripts})
    reader = Reader(replace(run, record=record), hardware, LEAST_CONFIDENCE, math.ceil(CANDIDATES_AN_EVENT))
    trials: list[Trial] = []
    for reading in reader.read(run.sampler.sample(one.footage, one.window) for one in excerpts):
        trials.append((reading.candidates, reading.sample.events))
        if time.monotonic() > deadline and sum(len(truth) for _, truth in trials) > FEWEST_EVENTS_IN_A_HURRY:
            break
    return fit_calibration(trials)


def fit_calibration(trials: Sequence[Trial]) -> Calibration | None:
    """None if there is nothing to fit to."""
    confidence = sorted((one.event.score or 0.0 for found, _ in trials for one in found), reverse=True)
    most = round(CANDIDATES_AN_EVENT * sum(len(truth) for _, truth in trials))
    if not (confidence and most):
        return None
    least_confidence = confidence[most] if most < len(confidence) else min(LEAST_CONFIDENCE, confidence[-1])
    trials = [([one for one in found if (one.event.score or 0) >= least_confidence], truth) for found, truth in trials]
    terms = evidence([one for found, _ in trials for one in found])
    placed, described = np.concatenate([judge(*trial) for trial in trials]).T
    calibration = Calibration(
        placed=_regress(terms, placed, PRIOR_PLACED),
        described=_regress(terms[placed], described[placed], PRIOR_DESCRIBED),
        least_confidence=least_confidence,
        threshold=1.0,
    )
    return calibration.model_copy(update={"threshold": _best_threshold(trials, calibration)})


def judge(found: Sequence[Candidate], truth: Sequence[Event]) -> np.ndarray:
    """(found, 2): whether each overlaps a true event well, and whether it also shares enough of that one's words."""
    verdicts = []
    for one, overlaps in zip(found, _overlaps(found, truth), strict=True):
        near = [event.sentence for event in compress(truth, overlaps >= RIGHT_TIOU)]
        verdicts.append((bool(near), any(word_agreement(one.event.sentence, true) >= RIGHT_WORDS for true in near)))
    return np.array(verdicts, bool).reshape(-1, 2)


def _overlaps(found: Sequence[Candidate], truth: Sequence[Event]) -> np.ndarray:
    return tiou(segments_of([one.event for one in found])[:, None], segments_of(truth))


def _regress(terms: np.ndarray, right: np.ndarray, prior: Sequence[float]) -> tuple[float, ...]:
    """Logistic regression in which more confidence never lowers the chance."""

    def cost(weights: np.ndarray) -> float:
        log_odds = terms @ weights
        return (
            np.sum(np.logaddexp(0, log_odds) - right * log_odds) + PRIOR_STRENGTH * np.sum((weights - prior) ** 2) / 2
        )

    return tuple(minimize(cost, prior, bounds=[(None, None), (0, None), (0, None)]).x.tolist())


def _best_threshold(trials: Sequence[Trial], calibration: Calibration) -> float:
    """The best F1 at about the true number of events, and of equals the fewest. A blurred cut keeps clear of scores."""
    thresholds = np.geomspace(0.0002, 0.95, 300)
    kept, hits, recalled = np.zeros((3, len(thresholds)))
    for found, truth in trials:
        margins = np.log(scores(found, calibration) + 1e-9) - np.log(thresholds)[:, None]
        keeping = expit(margins / THRESHOLD_BLUR)  # (thresholds, found)
        matches = _overlaps(found, truth)[..., None] > THRESHOLDS  # (found, truth, tIoU)
        kept += keeping.sum(1)
        hits += keeping @ matches.any(1).mean(1)
        best_match_kept = (keeping[..., None, None] * matches).max(1, initial=0)  # (thresholds, truth, tIoU)
        recalled += best_match_kept.mean(2).sum(1)
    true = max(1, sum(len(truth) for _, truth in trials))
    miscount = np.abs(np.log((kept + 1e-9) / true)) - COUNT_TOLERANCE
    merit = f1_score(hits / (kept + 1e-9), recalled / true) - np.maximum(miscount, 0)
    return float(thresholds[merit >= merit.max() - F1_TIE].max())
