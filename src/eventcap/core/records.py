"""The records that every stage passes to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Event:
    """One step of a video, in the seconds that a player shows. Annotated events have no score."""

    start: float
    end: float
    sentence: str
    labels: tuple[str, ...] = ()
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Video:
    """An annotated video. The duration is in seconds, and None where nobody has stated it."""

    id: str
    duration: float | None
    events: tuple[Event, ...]


Predictions = Mapping[str, Sequence[Event]]
"""Predicted events by video id."""
