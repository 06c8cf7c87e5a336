"""Where predicted and annotated events overlap, and the precision and recall that follow. Needs no Java."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from eventcap.core.errors import EventcapError
from eventcap.core.records import Event, Predictions, Video

THRESHOLDS = (0.3, 0.5, 0.7, 0.9)
MOST_PREDICTIONS = 1000
"""The 2018 protocol reads this many of a video's predictions. SODA reads them all."""

References = Sequence[Mapping[str, Video]]
"""One mapping from ids to videos for each annotation file."""

_PREDICTIONS_PER_BATCH = 4000


def tiou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Temporal intersection over union of (..., 2) segments, which broadcast: `a[:, None]` and `b` give every pair."""
    (start_1, end_1), (start_2, end_2) = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    intersection = np.maximum(np.minimum(end_1, end_2) - np.maximum(start_1, start_2), 0)
    union = np.minimum(np.maximum(end_1, end_2) - np.minimum(start_1, start_2), end_2 - start_2 + end_1 - start_1)
    return intersection / (np.maximum(union, 0) + 1e-8)  # the official 1e-8 decides ties with a threshold


@dataclass(frozen=True)
class Overlaps:
    """A batch of videos' events in flat lists, and the pairs of them that overlap."""

    predicted: list[Event]
    """By video, then as given."""
    annotated: list[Event]
    """By video, then by file, then as given."""
    predicted_counts: np.ndarray
    """(videos,)"""
    annotated_counts: np.ndarray
    """(videos, files)"""
    predicted_video: np.ndarray
    """Each prediction's video."""
    annotated_group: np.ndarray
    """Each annotated event's video and file, as an index into the flattened `annotated_counts`."""
    within_limit: np.ndarray
    """Whether each prediction is among its video's first MOST_PREDICTIONS."""
    pair_predicted: np.ndarray
    pair_annotated: np.ndarray
    pair_tiou: np.ndarray


def scored_videos(references: References) -> list[str]:
    """The videos that have events, sorted so that no sum depends on a file's order."""
    video_ids = sorted({video_id for videos in references for video_id, video in videos.items() if video.events})
    if not video_ids:
        raise EventcapError("The annotations hold no events to score against.")
    return video_ids


def find_overlaps(predictions: Predictions, references: References, video_ids: Sequence[str]) -> Iterator[Overlaps]:
    """The videos in order, in batches that bound the memory of what follows."""
    batch, size = [], 0
    for video_id in video_ids:
        batch.append(video_id)
        size += 1 + len(predictions.get(video_id, ()))
        if size >= _PREDICTIONS_PER_BATCH or video_id == video_ids[-1]:
            yield _overlaps(predictions, references, batch)
            batch, size = [], 0


def precision_and_recall(overlaps: Overlaps) -> tuple[np.ndarray, np.ndarray]:
    """(videos, thresholds) each, from 0 to 1. Each takes the annotation file that suits it best."""
    videos, files = overlaps.annotated_counts.shape
    group = overlaps.annotated_group[overlaps.pair_annotated]

    def distinct_per_group(events: np.ndarray) -> np.ndarray:
        counts = []
        for threshold in THRESHOLDS:
            hits = (overlaps.pair_tiou > threshold) & overlaps.within_limit[overlaps.pair_predicted]
            groups = np.unique(events[hits] * (videos * files) + group[hits]) % (videos * files)
            counts.append(np.bincount(groups, minlength=videos * files).reshape(videos, files))
        return np.stack(counts, axis=-1)

    predicted = overlaps.predicted_counts.clip(1, MOST_PREDICTIONS)[:, None, None]
    annotated = overlaps.annotated_counts.clip(1)[:, :, None]
    precision = distinct_per_group(overlaps.pair_predicted) / predicted
    recall = distinct_per_group(overlaps.pair_annotated) / annotated
    return precision.max(axis=1), recall.max(axis=1)


def f1_score(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)


def localisation_scores(predictions: Predictions, references: References) -> dict[str, float]:
    """`precision`, `recall` and `f1`, ×100, as `Scorer.score` gives them."""
    batches = map(precision_and_recall, find_overlaps(predictions, references, scored_videos(references)))
    precision, recall = (100 * np.concatenate(values).mean() for values in zip(*batches, strict=True))
    return {"precision": float(precision), "recall": float(recall), "f1": float(f1_score(precision, recall))}


def segments_of(events: Sequence[Event]) -> np.ndarray:
    """(events, 2)"""
    return np.array([(event.start, event.end) for event in events], float).reshape(-1, 2)


def _overlaps(predictions: Predictions, references: References, video_ids: Sequence[str]) -> Overlaps:
    by_video = [predictions.get(video_id, ()) for video_id in video_ids]
    by_group = [videos[v].events if v in videos else () for v in video_ids for videos in references]
    predicted = [event for events in by_video for event in events]
    annotated = [event for events in by_group for event in events]
    predicted_counts = np.array([len(events) for events in by_video])
    annotated_counts = np.array([len(events) for events in by_group]).reshape(len(video_ids), -1)

    predicted_video, rank = _expand(predicted_counts)
    annotated_per_video = annotated_counts.sum(axis=1)
    first_annotated = annotated_per_video.cumsum() - annotated_per_video
    pair_predicted, offset = _expand(annotated_per_video[predicted_video])
    pair_annotated = first_annotated[predicted_video[pair_predicted]] + offset
    pair_tiou = tiou(segments_of(predicted)[pair_predicted], segments_of(annotated)[pair_annotated])
    overlapping = pair_tiou > 0
    return Overlaps(
        predicted=predicted,
        annotated=annotated,
        predicted_counts=predicted_counts,
        annotated_counts=annotated_counts,
        predicted_video=predicted_video,
        annotated_group=_expand(annotated_counts.ravel())[0],
        within_limit=rank < MOST_PREDICTIONS,
        pair_predicted=pair_predicted[overlapping],
        pair_annotated=pair_annotated[overlapping],
        pair_tiou=pair_tiou[overlapping],
    )


def _expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For lists of these lengths laid end to end, each item's list and its position there."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
