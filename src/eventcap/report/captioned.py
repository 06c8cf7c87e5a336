"""A captioned video: what every output format is written from."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eventcap.core.records import Event


@dataclass(frozen=True)
class ConceptTrack:
    """Concept probabilities, shape (rows, words). Row i stands for the seconds [i/fps, (i+1)/fps)."""

    words: Sequence[str]
    probabilities: np.ndarray
    fps: float


@dataclass(frozen=True)
class CaptionedVideo:
    """`path` is a video file or a folder of frames. Events may overlap and come in any order."""

    path: Path
    duration: float
    events: Sequence[Event]
    concepts: ConceptTrack | None = None


def display_name(path: Path) -> str:
    """The name without its folders, which are nobody else's business."""
    return os.fsencode(path.absolute().name).decode(errors="replace")


def in_time_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.start, -event.end))  # an event before those inside it


def one_line(sentence: str) -> str:
    return " ".join(sentence.split())


def event_fields(event: Event) -> dict[str, object]:
    return {
        "start": round(float(event.start), 3),
        "end": round(float(event.end), 3),
        "sentence": event.sentence,
        "labels": event.labels,
        "score": None if event.score is None else round(float(event.score), 4),
    }
