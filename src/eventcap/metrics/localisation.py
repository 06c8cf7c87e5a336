"""Where predicted and annotated events overlap, and the precision and recall that follow. Needs no Java."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from eventcap.core.errors import EventcapError
from eventcap.core.records import Event, Predictions, Video
from eventcap.dataset.annotations import is_open_ended

THRESHOLDS = (0.3, 0.5, 0.7, 0.9)
MOST_OVERLAPS = 1_000_000
_COMPARISONS_AT_ONCE = 1 << 20

References = Sequence[Mapping[str, Video]]
"""One mapping from ids to videos for each annotation file."""


@dataclass(frozen=True)
class Overlaps:
    """A video's predicted events and one file's annotated ones. `pairs` has (index, index, tIoU) where two overlap."""

    predicted: Sequence[Event]
    annotated: Sequence[Event]
    pairs: list[tuple[int, int, float]]


def segments_of(events: Sequence[Event]) -> np.ndarray:
    """(events, 2)"""
    return np.array([(event.start, event.end) for event in events], float).reshape(-1, 2)


def tiou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Temporal intersection over union of (..., 2) segments, which broadcast: `a[:, None]` and `b` give every pair."""
    earlier = np.minimum(first, second)
    later = np.maximum(first, second)
    intersection = np.maximum(earlier[..., 1] - later[..., 0], 0)
    lengths = second[..., 1] - second[..., 0] + first[..., 1] - first[..., 0]
    union = np.minimum(later[..., 1] - earlier[..., 0], lengths)
    return intersection / (np.maximum(union, 0) + 1e-8)  # the official 1e-8 decides ties with a threshold


def scored_videos(references: References) -> list[str]:
    """The videos that have events, sorted so that no sum depends on a file's order."""
    video_ids = sorted({video_id for videos in references for video_id, video in videos.items() if video.events})
    if not video_ids:
        raise EventcapError("The annotations hold no events to score against.")
    return video_ids


def find_overlaps(predictions: Predictions, references: References, video_id: str) -> list[Overlaps]:
    """One for each annotation file."""
    predicted = predictions.get(video_id, ())
    by_file = []
    for videos in references:
        annotated = videos[video_id].events if video_id in videos else ()
        if is_open_ended(annotated):
            raise EventcapError(
                f"The last chapter of '{video_id}' has no end to score against. "
                "Add a last line to its list with only the video's length, such as 12:34."
            )
        pairs = list(islice(_overlapping(segments_of(predicted), segments_of(annotated)), MOST_OVERLAPS + 1))
        if len(pairs) > MOST_OVERLAPS:
            raise EventcapError(
                f"Video '{video_id}' has more than {MOST_OVERLAPS:,} overlaps between predicted and annotated events, "
                "which is the most that can be scored."
            )
        by_file.append(Overlaps(predicted, annotated, pairs))
    return by_file


def _overlapping(predicted: np.ndarray, annotated: np.ndarray) -> Iterator[tuple[int, int, float]]:
    step = 1 + _COMPARISONS_AT_ONCE // max(len(annotated), 1)
    for first in range(0, len(predicted), step):
        part = predicted[first : first + step]
        rows, columns = ((part[:, :1] < annotated[:, 1]) & (annotated[:, 0] < part[:, 1:])).nonzero()
        values = tiou(part[rows], annotated[columns])
        pairs = zip((first + rows).tolist(), columns.tolist(), values.tolist(), strict=True)
        yield from (pair for pair in pairs if pair[2] > 0)


def precision_and_recall(by_file: Sequence[Overlaps], threshold: float) -> tuple[float, float]:
    """A video's, from 0 to 1. Each takes the annotation file that suits it best."""
    precision = recall = 0.0
    for overlaps in by_file:
        hits = [(own, true) for own, true, overlap in overlaps.pairs if overlap > threshold]
        if hits:
            precision = max(precision, len({own for own, _ in hits}) / len(overlaps.predicted))
            recall = max(recall, len({true for _, true in hits}) / len(overlaps.annotated))
    return precision, recall


def f1_score(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)


def localisation_scores(predictions: Predictions, references: References) -> dict[str, float]:
    """`precision`, `recall` and `f1`, ×100, as `Scorer.score` gives them."""
    videos = (find_overlaps(predictions, references, video_id) for video_id in scored_videos(references))
    shares = [precision_and_recall(by_file, threshold) for by_file in videos for threshold in THRESHOLDS]
    precision, recall = 100 * np.mean(shares, axis=0)
    return {"precision": float(precision), "recall": float(recall), "f1": float(f1_score(precision, recall))}
