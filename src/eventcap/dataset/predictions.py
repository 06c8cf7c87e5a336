"""Predictions in the submission form of the ActivityNet Captions and YouMakeup challenges."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError
from eventcap.core.outputs import OutputKind
from eventcap.core.progress import log
from eventcap.core.records import Event, Predictions
from eventcap.dataset.readers.fields import FieldError, Problems, is_finite_number, parse_sentence, parse_span
from eventcap.dataset.readers.text_files import parse_json, read_text

_EVENT_FORM = '{"timestamp": [start, end], "sentence": "..."}'
_EXTERNAL_DATA = {"used": True, "details": "Features from pretrained networks."}


def read_predictions(path: str | Path) -> dict[str, list[Event]]:
    """Events by video id, in the file's order."""
    return parse_predictions(parse_json(read_text(Path(path)), Path(path)), str(path))


def parse_predictions(data: object, origin: str) -> dict[str, list[Event]]:
    """Read the submission form, with or without its wrapper. Events may be `Event`s. Errors name `origin`."""
    if not isinstance(data, Mapping):
        raise EventcapError(f'{origin}: not predictions. The form is one object: {{"<video id>": [{_EVENT_FORM}]}}.')
    predictions: dict[str, list[Event]] = {}
    problems = Problems(origin)
    for video_id, events in submitted_events(data).items():
        with problems.at(f"video '{video_id}'"):
            if isinstance(events, Mapping) and "timestamps" in events:
                raise EventcapError(f"{origin}: this holds annotations, not predictions.")
            if not isinstance(events, list | tuple):
                raise FieldError(f"expected a list of {_EVENT_FORM}")
            parsed = predictions[str(video_id)] = []
            for number, event in enumerate(events, 1):
                with problems.at(f"video '{video_id}', event {number}"):
                    parsed.append(_parse_event(event))
    problems.raise_any()
    backward = sum(event.end < event.start for events in predictions.values() for event in events)
    if backward:
        log.warning("%s: predictions that end before they start, and so match nothing: %d.", origin, backward)
    return predictions


def submitted_events(document: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """The part of a submission that lists events by video, whether or not it has the wrapper."""
    if isinstance(document.get("results"), Mapping):
        return document["results"]
    return {name: events for name, events in document.items() if name not in ("version", "external_data")}


def write_predictions(path: str | Path, predictions: Predictions, *, bare: bool = False) -> None:
    """Write the form that the official evaluator demands, or with `bare` only the events by video."""
    results = {video_id: [_submitted(event) for event in events] for video_id, events in predictions.items()}
    document = results if bare else {"version": "VERSION 1.0", "results": results, "external_data": _EXTERNAL_DATA}
    # ASCII, because the official tools open the file in the locale's encoding.
    SUBMISSION.write(Path(path), json.dumps(document, allow_nan=False) + "\n")


def _is_own_submission(content: bytes) -> bool:
    """Laid out to the byte as `write_predictions` does it, with the same fields in the same order."""
    try:
        document = json.loads(content)
        results = document["results"] if document.get("external_data") == _EXTERNAL_DATA else document
        fields = {tuple(event.keys()) for events in results.values() for event in events}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False
    own_fields = {("timestamp", "sentence", "labels"), ("timestamp", "sentence", "labels", "score")}
    return fields <= own_fields and content == f"{json.dumps(document)}\n".encode()


SUBMISSION = OutputKind(_is_own_submission)


def _parse_event(event: object) -> Event:
    if isinstance(event, Event):
        event = _submitted(event)
    if not isinstance(event, Mapping) or "timestamp" not in event or "sentence" not in event:
        raise FieldError(f"expected {_EVENT_FORM}")
    # Other tools keep things of their own under these two keys, and scoring needs neither.
    labels = event.get("labels")
    return Event(
        *parse_span(event["timestamp"]),
        parse_sentence(event["sentence"]),
        tuple(map(str, labels)) if isinstance(labels, list | tuple) else (),
        event["score"] if is_finite_number(event.get("score")) else None,
    )


def _submitted(event: Event) -> dict[str, Any]:
    fields = {"timestamp": [float(event.start), float(event.end)], "sentence": event.sentence, "labels": event.labels}
    return fields if event.score is None else fields | {"score": float(event.score)}
