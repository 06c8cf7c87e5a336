"""The JSON forms in which data sets are published."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import fold
from eventcap.dataset.readers.fields import FieldError, parse_objects, tidied
from eventcap.dataset.readers.source import Entry, Source

Step = tuple[object, object, object]
"""An event as the file has it: its pair of times, its caption and its labels."""


def entries_of(
    videos: Iterable[tuple[str, Any]], steps_of: Callable[[Any], list[Step]], source: Source
) -> Iterator[Entry]:
    """`videos` has each id, with the object that says all else about that video."""
    for video_id, video in videos:
        place = f"video '{video_id}'"
        with source.problems.at(place):
            if not isinstance(video, dict):
                raise FieldError("expected an object, such as one with 'duration', 'timestamps' and 'sentences'")
            steps = steps_of(video)
            yield Entry(place, video_id, duration=video.get("duration", video.get("video_duration")))
            for number, (span, caption, labels) in enumerate(steps, 1):
                yield Entry(f"{place}, event {number}", video_id, () if span is None else span, caption, labels)


def is_activitynet(source: Source) -> bool:
    return isinstance(source.document, dict)


def read_activitynet(source: Source) -> Iterator[Entry]:
    return entries_of(source.document.items(), _activitynet_steps, source)


def is_youmakeup(source: Source) -> bool:
    return isinstance(source.document, list) or (is_activitynet(source) and "video_id" in source.document)


def read_youmakeup(source: Source) -> Iterator[Entry]:
    return entries_of(_listed(source.objects or source.document, "video_id", source), _youmakeup_steps, source)


def is_database(source: Source) -> bool:
    return is_activitynet(source) and isinstance(source.document.get("database"), dict)


def read_database(source: Source) -> Iterator[Entry]:
    """YouCook2's and COIN's form, which holds all subsets."""
    videos = source.document["database"]
    subsets = {
        name: fold(str(video.get("subset")).strip()) for name, video in videos.items() if isinstance(video, dict)
    }
    wanted = source.choose(sorted(set(subsets.values())), "subset")
    chosen = [(name, video) for name, video in videos.items() if subsets.get(name, wanted) == wanted]
    return entries_of(chosen, _database_steps, source)


def is_goal_step(source: Source) -> bool:
    return any(isinstance(video, dict) and "video_uid" in video for video in _goal_step_videos(source)[:1])


def read_goal_step(source: Source) -> Iterator[Entry]:
    level = source.choose(["steps", "substeps"] if source.choice else [], "level")
    videos = _listed(_goal_step_videos(source), "video_uid", source)
    return entries_of(videos, partial(_goal_steps, substeps=level == "substeps"), source)


def _listed(videos: list[Any], key: str, source: Source) -> Iterator[tuple[str, Any]]:
    for number, video in enumerate(videos, 1):
        if isinstance(video, str):  # ActivityNet's test_ids.json
            yield video, {}
        elif isinstance(video, dict) and isinstance(video.get(key), str | int):
            yield str(video[key]), video
        else:
            raise EventcapError(f"{source.path}, entry {number}: a video in a list needs a '{key}'.")


def _activitynet_steps(video: dict[str, Any]) -> list[Step]:
    _refuse_events_elsewhere(video, "timestamps")
    spans = video.get("timestamps", [])
    sentences = video.get("sentences", [])
    if not (isinstance(spans, list) and isinstance(sentences, list)):
        raise FieldError("'timestamps' and 'sentences' must be lists")
    if len(spans) != len(sentences):
        raise FieldError(f"it has {len(spans)} 'timestamps' and {len(sentences)} 'sentences'")
    labels = video.get("labels") or [None] * len(spans)
    if not isinstance(labels, list) or len(labels) != len(spans):
        raise FieldError("'labels' must hold one list for each event")
    return list(zip(spans, sentences, labels, strict=True))


def _youmakeup_steps(video: dict[str, Any]) -> list[Step]:
    _refuse_events_elsewhere(video, "step")
    steps = video.get("step", [])
    if isinstance(steps, dict):  # by number, even if a JSON tool has put "10" before "2"
        steps = [steps[key] for key in sorted(steps, key=lambda key: (len(key), key))]
    return [
        ((step.get("startime", step.get("starttime")), step.get("endtime")), step.get("caption"), step.get("area"))
        for step in parse_objects(steps, "step")
    ]


def _database_steps(video: dict[str, Any]) -> list[Step]:
    key = "annotation" if "annotation" in video else "annotations"
    _refuse_events_elsewhere(video, key)
    steps = parse_objects(video.get(key, []), key)
    captions = [step.get("sentence", _typed(step.get("label"))) for step in steps]
    if video.get("subset") == "testing" and not any(captions):
        return []  # a test set whose sentences are held back
    return [(step.get("segment"), caption, None) for step, caption in zip(steps, captions, strict=True)]


def _goal_step_videos(source: Source) -> list[Any]:
    videos = source.document.get("videos") if is_activitynet(source) else None
    return videos if isinstance(videos, list) else source.objects


def _goal_steps(video: dict[str, Any], substeps: bool) -> list[Step]:
    _refuse_events_elsewhere({key: value for key, value in video.items() if key != "summary"}, "segments")
    steps = parse_objects(video.get("segments") or [], "segments")
    if substeps:
        steps = [substep for step in steps for substep in parse_objects(step.get("segments") or [], "segments")]
    spans = [(step.get("start_time"), step.get("end_time")) for step in steps]
    return [(span, _typed(step.get("step_description")), None) for span, step in zip(spans, steps, strict=True)]


def _typed(caption: object) -> object:
    """For data sets with no official scorer of captions, whose text need not stay as it is."""
    return tidied(caption) if isinstance(caption, str) else caption


def _refuse_events_elsewhere(video: dict[str, Any], key: str) -> None:
    """Test sets have videos with no events. A misspelt key must not pass for one."""
    others = [name for name, value in video.items() if isinstance(value, list | dict) and value]
    others += [name for name in ("caption", "sentence") if name in video]
    if key not in video and others:
        raise FieldError(f"its events should be under '{key}', but it has {listed(map(repr, others))}")
