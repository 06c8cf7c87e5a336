"""Calibration, the threshold, and joining windows, on candidates whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.records import Event
from eventcap.dataset.batches.samples import Grid
from eventcap.inference.scoring import Candidate, scores
from eventcap.inference.windows import join_events
from eventcap.training.calibration import fit_calibration, judge


def trial(random, scale):
    """Twelve candidates. One of confidence c × `scale` is there with the chance c, and half of those are misnamed."""
    chances = random.uniform(0.3, 0.95, 12)
    found = [Candidate(Event(10 * n, 10 * n + 9, "stir", score=scale * c), 0.5) for n, c in enumerate(chances)]
    names = random.choice(["stir", "chop"], 12)
    there = random.random(12) < chances
    return found, [Event(10 * n, 10 * n + 9, names[n]) for n in np.flatnonzero(there)]


@pytest.mark.parametrize("scale", [1, 0.3])
def test_scores_are_chances_and_the_count_is_right_however_timid_the_segmenter(scale):
    random = np.random.default_rng(0)
    calibration = fit_calibration([trial(random, scale) for _ in range(80)])
    fresh = [trial(random, scale) for _ in range(400)]
    chances = np.concatenate([scores(found, calibration) for found, _ in fresh])
    right = np.concatenate([judge(*one)[:, 1] for one in fresh])
    for half in (chances < np.median(chances), chances >= np.median(chances)):
        assert chances[half].mean() == pytest.approx(right[half].mean(), abs=0.05)
    assert np.sum(chances >= calibration.threshold) == pytest.approx(sum(len(truth) for _, truth in fresh), rel=0.2)


def test_one_easy_video_puts_the_threshold_well_inside_the_gap():
    truth = [Event(10 * n, 10 * n + 9, "stir") for n in range(4)]
    found = [Candidate(Event(e.start, e.end, "stir", score=0.95), 0.9) for e in truth]
    calibration = fit_calibration([([*found, Candidate(Event(50, 55, "stir", score=0.1), 0.9)], truth)])
    less_sure, doubtful = (Candidate(Event(0, 9, "stir", score=score), 0.7) for score in (0.7, 0.2))
    assert (scores([less_sure, doubtful], calibration) >= calibration.threshold).tolist() == [True, False]


def test_nothing_is_fitted_to_nothing_and_a_very_timid_find_is_kept():
    assert fit_calibration([([], [Event(0, 1, "stir")]), ([], [])]) is None
    found = [Candidate(Event(0, 1, "stir", score=0.01), 0.5)]
    calibration = fit_calibration([(found, [Event(0, 1, "stir")])])
    assert calibration.least_confidence <= 0.01 and scores(found, calibration) >= calibration.threshold


@given(st.integers(0, 1000))
def test_each_event_is_kept_once_although_windows_disagree_a_little(seed):
    random = np.random.default_rng(seed)
    truth = np.cumsum(random.uniform(4, 20, 60)).reshape(-1, 2)
    windows = [Grid(start, 100, 100) for start in range(0, int(truth.max()), 50)]
    found = [
        [
            Event(*(span + random.uniform(-0.5, 0.5, 2)), str(number), score=random.random())
            for number, span in enumerate(truth.clip(window.start, window.start + 100))
            if span[1] - span[0] > 1
        ]
        for window in windows
    ]
    assert sorted(int(event.sentence) for event in join_events(windows, found)) == list(range(30))
