"""What eventcap itself writes, so that corrected results can be trained on. Subtitles and chapters have own readers."""

import re
from collections.abc import Iterator
from typing import Any

from eventcap.dataset.predictions import submitted_events
from eventcap.dataset.readers.fields import FieldError, parse_objects, parse_span
from eventcap.dataset.readers.published import Step, entries_of
from eventcap.dataset.readers.source import Entry, Source

_PRINTED_HEADER = re.compile(r"\s*(?:start\s+end\s+score\s+step|No steps\.)\s*", re.IGNORECASE)
_PRINTED_EVENT = re.compile(r"\s*(\d+:[\d.,:]+)\s+(\d+:[\d.,:]+)(?:\s{1,3}\d[.,]\d\d(?!\S))?(.*?)(?:\[([^\[\]]*)\])?")


def is_caption_json(source: Source) -> bool:
    return bool(source.objects) and all(
        isinstance(video.get("video"), str) and "events" in video for video in source.objects
    )


def read_caption_json(source: Source) -> Iterator[Entry]:
    return entries_of(((video["video"], video) for video in source.objects), _captioned_steps, source)


def is_submission(source: Source) -> bool:
    if not isinstance(source.document, dict):
        return False
    videos = submitted_events(source.document).values()
    return bool(videos or "results" in source.document) and all(isinstance(events, list) for events in videos)


def read_submission(source: Source) -> Iterator[Entry]:
    videos = ((video_id, {"results": events}) for video_id, events in submitted_events(source.document).items())
    return entries_of(videos, _submitted_steps, source)


def is_printed_table(source: Source) -> bool:
    return any(_PRINTED_HEADER.fullmatch(line) for _, line in source.lines)


def read_printed_table(source: Source) -> Iterator[Entry]:
    """Each table is under its video's name. Other lines, such as messages that were saved with it, are passed over."""
    video = title = source.video
    for number, line in source.lines:
        place = f"line {number}"
        event = _PRINTED_EVENT.fullmatch(line.rstrip())
        with source.problems.at(place):
            if event:
                yield Entry(place, video, parse_span((event[1], event[2])), event[3], event[4])
            elif _PRINTED_HEADER.fullmatch(line):
                video = title
                yield Entry(place, video)
            elif re.match(r"\s*\d+:\d", line):
                raise FieldError("expected a start, an end and a step")
            else:
                title = line


def _captioned_steps(video: dict[str, Any]) -> list[Step]:
    events = parse_objects(video["events"], "events")
    return [((event.get("start"), event.get("end")), event.get("sentence"), event.get("labels")) for event in events]


def _submitted_steps(video: dict[str, Any]) -> list[Step]:
    events = parse_objects(video["results"], "results")
    return [(event.get("timestamp"), event.get("sentence"), event.get("labels")) for event in events]
