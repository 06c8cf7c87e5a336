"""The JSON forms in which YouMakeup, ActivityNet Captions and YouCook2 are published."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import fold
from eventcap.core.records import Video
from eventcap.dataset.readers.fields import FieldError, Problems, annotated_event, parse_duration
from eventcap.dataset.readers.text_files import choose_subset

_Step = tuple[object, object, object]
"""An event as the file has it: its pair of times, its caption and its labels."""
_Entry = tuple[str, Any]
"""A video's id and all that the file says of it."""


def read_corpus(document: Any, path: Path, subset: str | None) -> dict[str, Video]:
    if isinstance(document, dict) and "video_id" in document:  # one video a line, and one line
        document = [document]
    if isinstance(document, dict) and isinstance(document.get("database"), dict):
        return _read_videos(_choose_subset(document["database"], path, subset), _youcook2_steps, path)
    if subset is not None:
        raise EventcapError(f"{path}: this file has no subsets, so ':{subset}' chooses nothing.")
    if isinstance(document, list):
        return _read_videos(list(_listed_entries(document, path)), _youmakeup_steps, path)
    if not isinstance(document, dict):
        raise EventcapError(f"{path}: not annotations. The JSON should be an object or a list of videos.")
    if isinstance(document.get("results"), dict) or any(_is_prediction_list(entry) for entry in document.values()):
        raise EventcapError(f"{path}: this file holds predictions, not annotations.")
    return _read_videos(list(document.items()), _activitynet_steps, path)


def _read_videos(entries: list[_Entry], steps_of: Callable[[Any], list[_Step]], path: Path) -> dict[str, Video]:
    videos: dict[str, Video] = {}
    problems = Problems(path)
    for video_id, entry in entries:
        with problems.at(f"video '{video_id}'"):
            if not isinstance(entry, dict):
                raise FieldError("expected an object, such as one with 'duration', 'timestamps' and 'sentences'")
            if video_id in videos:
                raise FieldError("it is listed twice")
            events = []
            for number, step in enumerate(steps_of(entry), 1):
                with problems.at(f"video '{video_id}', event {number}"):
                    events.append(annotated_event(*step))
            duration = parse_duration(entry.get("duration", entry.get("video_duration")))
            videos[video_id] = Video(video_id, duration, tuple(events))
    problems.raise_any()
    return videos


def _is_prediction_list(entry: object) -> bool:
    return isinstance(entry, list) and any(isinstance(event, dict) and "timestamp" in event for event in entry[:1])


def _listed_entries(document: list[Any], path: Path) -> Iterator[_Entry]:
    for number, entry in enumerate(document, 1):
        if isinstance(entry, str):  # ActivityNet's test_ids.json
            yield entry, {}
        elif isinstance(entry, dict) and isinstance(entry.get("video_id"), str | int):
            yield str(entry["video_id"]), entry
        else:
            raise EventcapError(f"{path}, entry {number}: a video in a list needs a 'video_id'.")


def _choose_subset(database: dict[str, Any], path: Path, subset: str | None) -> list[_Entry]:
    subset_of = {
        name: fold(str(entry.get("subset")).strip()) for name, entry in database.items() if isinstance(entry, dict)
    }
    wanted = choose_subset(sorted(set(subset_of.values())), subset, path, "subset")
    return [(name, entry) for name, entry in database.items() if subset_of.get(name, wanted) == wanted]


def _activitynet_steps(entry: dict[str, Any]) -> list[_Step]:
    _refuse_events_elsewhere(entry, "timestamps")
    spans = entry.get("timestamps", [])
    sentences = entry.get("sentences", [])
    if not (isinstance(spans, list) and isinstance(sentences, list)):
        raise FieldError("'timestamps' and 'sentences' must be lists")
    if len(spans) != len(sentences):
        raise FieldError(f"it has {len(spans)} 'timestamps' and {len(sentences)} 'sentences'")
    labels = entry.get("labels") or [None] * len(spans)
    if not isinstance(labels, list) or len(labels) != len(spans):
        raise FieldError("'labels' must hold one list for each event")
    return list(zip(spans, sentences, labels, strict=True))


def _youmakeup_steps(entry: dict[str, Any]) -> list[_Step]:
    _refuse_events_elsewhere(entry, "step")
    steps = entry.get("step", [])
    if isinstance(steps, dict):  # by number, even if a JSON tool has put "10" before "2"
        steps = [steps[key] for key in sorted(steps, key=lambda key: (len(key), key))]
    return [
        ((step.get("startime", step.get("starttime")), step.get("endtime")), step.get("caption"), step.get("area"))
        for step in _objects(steps, "step")
    ]


def _youcook2_steps(entry: dict[str, Any]) -> list[_Step]:
    _refuse_events_elsewhere(entry, "annotations")
    steps = _objects(entry.get("annotations", []), "annotations")
    if entry.get("subset") == "testing" and not any(step.get("sentence") for step in steps):
        return []  # a test set whose sentences are held back
    return [(step.get("segment"), step.get("sentence"), None) for step in steps]


def _objects(steps: object, key: str) -> list[dict[str, Any]]:
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise FieldError(f"'{key}' must hold one object for each event")
    return steps


def _refuse_events_elsewhere(entry: dict[str, Any], key: str) -> None:
    """Test sets have videos with no events. A misspelt key must not pass for one."""
    others = [name for name, value in entry.items() if isinstance(value, list | dict) and value]
    others += [name for name in ("caption", "sentence") if name in entry]
    if key not in entry and others:
        raise FieldError(f"its events should be under '{key}', but it has {listed(map(repr, others))}")
