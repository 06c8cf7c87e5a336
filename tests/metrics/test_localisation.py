import tracemalloc

import numpy as np
import pytest

from eventcap import Event, EventcapError
from eventcap.core.records import Video
from eventcap.metrics.localisation import MOST_OVERLAPS, localisation_scores, tiou


def events(*segments):
    return tuple(Event(start, end, "") for start, end in segments)


def annotated(**segments):
    return {name: Video(name, None, events(*own)) for name, own in segments.items()}


def test_tiou_of_every_pair():
    first, second = np.array([[0, 10], [5, 5], [8, 2]]), np.array([[5, 15], [0, 10], [10, 12], [5, 5]])
    assert tiou(first[:, None], second) == pytest.approx(np.array([[1 / 3, 1, 0, 0], [0] * 4, [0] * 4]))


def test_a_tie_with_a_threshold_is_a_miss():
    scores = localisation_scores({"a": events((0, 5))}, [annotated(a=[(0, 10)])])
    assert scores == {"precision": 25, "recall": 25, "f1": 25}


def test_precision_and_recall_each_take_their_best_file():
    files = [annotated(a=[(0, 1)]), annotated(a=[(0, 1), (2, 3), (4, 5), (6, 7)])]
    assert localisation_scores({"a": events((0, 1), (2, 3))}, files) == {"precision": 100, "recall": 100, "f1": 100}


def test_videos_with_no_predictions_count_as_zero():
    files = [annotated(a=[(0, 1), (2, 3)], empty=[(0, 1)], absent=[(0, 1)], unannotated=[]), annotated(other=[(0, 1)])]
    scores = localisation_scores({"a": events((0, 1)), "empty": [], "unknown": events((0, 1))}, files)
    assert scores == pytest.approx({"precision": 25, "recall": 12.5, "f1": 50 / 3})


def test_predictions_past_the_first_thousand_count():
    predictions = {"a": events(*[(0, 1)] * 1000, (2, 3))}
    scores = localisation_scores(predictions, [annotated(a=[(0, 1), (2, 3)])])
    assert (scores["precision"], scores["recall"]) == (100, 100)


def test_annotations_with_no_events_are_an_error():
    with pytest.raises(EventcapError, match="no events"):
        localisation_scores({"a": events((0, 1))}, [annotated(a=[])])


def test_a_reversed_annotation_matches_nothing_and_counts_as_missed():
    scores = localisation_scores({"a": events((0, 1), (4, 6))}, [annotated(a=[(0, 1), (6, 4)])])
    assert (scores["precision"], scores["recall"]) == (50, 50)


def test_ten_thousand_events_need_no_table_of_all_pairs():
    true = [(3 * n, 3 * n + 4) for n in range(10_000)]
    predictions = {"a": events(*true[2000:])}
    files = [annotated(a=true)]
    tracemalloc.start()
    scores = localisation_scores(predictions, files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (scores["precision"], scores["recall"]) == pytest.approx((100, 80))
    assert peak < 20e6


def test_too_many_overlaps_are_refused():
    with pytest.raises(EventcapError, match=f"'a' has more than {MOST_OVERLAPS:,} overlaps"):
        localisation_scores({"a": events(*[(0, 1)] * 10_000)}, [annotated(a=[(0, 1)] * 10_000)])
