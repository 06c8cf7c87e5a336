"""Label Studio's exports of regions on a timeline: JSON, JSON-MIN and CSV."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, unquote

from eventcap.core.errors import EventcapError
from eventcap.core.ids import strip_media_extension
from eventcap.dataset.readers.cells import cells_by_column
from eventcap.dataset.readers.fields import FieldError, parse_objects, parse_time
from eventcap.dataset.readers.source import Entry, Source

_RATE_CHOICE = re.compile(r"(\d+(?:\.\d+)?)fps,?(.*)", re.IGNORECASE)
_RATE_KEY = re.compile(r"fps|frame_?rate", re.IGNORECASE)
_JSON_LIST = re.compile(r'\[\s*[{"]')
_UPLOAD_PREFIX = re.compile(r"^.*\bupload/(?:\d+/)?[0-9a-f]{8}-")


@dataclass(frozen=True)
class _Work:
    """What one annotator made of one task. Each region has all that was entered for it, under Label Studio's keys."""

    task: str
    data: dict[str, Any]
    annotator: str
    regions: list[dict[str, Any]]


def is_label_studio(source: Source) -> bool:
    if not source.is_json:
        return {"annotationid", "annotator"}.issubset(source.sheet.headings)
    return any(_is_full_task(task) or {"annotation_id", "annotator"} <= task.keys() for task in source.objects)


def read_label_studio(source: Source) -> Iterator[Entry]:
    rate = _RATE_CHOICE.fullmatch(source.choice or "")
    if rate:
        source.choice = rate[2] or None
    works: list[_Work] = []
    for number, task in enumerate(source.objects or _csv_tasks(source), 1):
        name = f"task {task.get('id', number)}"
        with source.problems.at(name):
            works += _full_works(name, task) if _is_full_task(task) else [_flat_work(name, task)]
    annotators = sorted({work.annotator for work in works if work.regions})
    worked = [work.task for work in works if work.regions]
    chosen = source.choose(annotators, "annotator") if source.choice or len(set(worked)) < len(worked) else None
    for work in works:
        with source.problems.at(work.task):
            video = _video(work.data)
            yield Entry(work.task, video)
            for region in work.regions if chosen in (None, work.annotator) else []:
                labels = [str(label) for key in region if key.endswith("labels") for label in _as_list(region[key])]
                text = " ".join(map(str, _as_list(region.get("text")))).strip()
                for span in _spans(region, rate[1] if rate else _stated_rate(work.data), source):
                    yield Entry(work.task, video, span, text or ", ".join(labels), labels if text else None)


def _is_full_task(task: dict[str, Any]) -> bool:
    return isinstance(task.get("data"), dict) and isinstance(task.get("annotations"), list)


def _full_works(name: str, task: dict[str, Any]) -> list[_Work]:
    done = [each for each in parse_objects(task["annotations"], "annotations") if not each.get("was_cancelled")]
    works = []
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        regions: dict[str, dict[str, Any]] = defaultdict(dict)
        for number, result in enumerate(parse_objects(annotation.get("result") or [], "result")):
            if isinstance(result.get("value"), dict):  # a region's label and its text are two results with one id
                regions[str(result.get("id", number))] |= result["value"]
        annotator = annotation.get("completed_by")
        annotator = annotator.get("id") if isinstance(annotator, dict) else annotator
        works.append(_Work(name, task["data"], str(annotator), list(filter(_is_timed, regions.values()))))
    return works or [_Work(name, task["data"], "", [])]


def _flat_work(name: str, task: dict[str, Any]) -> _Work:
    """The short forms have a list for each control, in which a region's text may have lost its times."""
    lists = {key: value for key, value in task.items() if isinstance(value, list) and value}
    regions: list[dict[str, Any]] = []
    for values in lists.values():
        earlier = {str(_times(region)): region for region in regions}
        for value in filter(_is_timed, values):
            if str(_times(value)) in earlier:
                earlier[str(_times(value))].update(value)
            else:
                regions.append(dict(value))
    untimed = [key for key, value in task.items() if _may_be_captions(key, value)]
    if regions and untimed:
        raise FieldError(f"the texts under '{untimed[0]}' have no times in this form. Export the project as JSON")
    return _Work(name, task, str(task.get("annotator")), regions)


def _may_be_captions(key: str, value: object) -> bool:
    is_named_so = re.search("caption|transcri|description|text", key, re.IGNORECASE)
    return bool(value and is_named_so) and all(isinstance(text, str) for text in _as_list(value))


def _csv_tasks(source: Source) -> Iterator[dict[str, Any]]:
    # Under other names, since a project may call its own columns start or caption.
    keys = {f"column {position + 1}": str(key).strip() for position, key in enumerate(source.sheet.header)}
    for line, cells in cells_by_column(source, {column: position for position, column in enumerate(keys)}):
        with source.problems.at(f"row {line.number}"):
            try:
                task = {keys[column]: json.loads(c) if _JSON_LIST.match(c) else c for column, c in cells.items()}
            except (ValueError, RecursionError) as error:
                raise FieldError(f"a list of regions is not valid JSON ({error})") from error
            yield task


def _times(region: dict[str, Any]) -> list[Any]:
    return [region.get(key) for key in ("start", "end", "ranges")]


def _is_timed(region: object) -> bool:
    return isinstance(region, dict) and any(time is not None for time in _times(region))


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _video(data: dict[str, Any]) -> str:
    addresses = {key: value.strip() for key, value in data.items() if isinstance(value, str)}
    files = []
    for key, address in sorted(addresses.items(), key=lambda item: "video" not in item[0].lower()):
        path, _, query = address.partition("?")
        file = _UPLOAD_PREFIX.sub("", parse_qs(query).get("d", [unquote(path)])[0])  # `d` names a local file
        if file != strip_media_extension(file):
            return strip_media_extension(file)
        if key.lower() in ("video", "video_url", "audio"):
            files.append(parse_qs(query).get("v", [file])[0])
    if not files:
        raise FieldError("its data names no video or sound file")
    return files[0]


def _stated_rate(data: dict[str, Any]) -> object:
    return next((value for key, value in data.items() if _RATE_KEY.fullmatch(key)), None)


def _spans(region: dict[str, Any], rate: object, source: Source) -> list[tuple[object, object]]:
    """Regions on the sound are in seconds. Those on the picture are in frames, from 1 and with the last included."""
    if "ranges" not in region:
        return [(region.get("start"), region.get("end"))]
    fps = parse_time(rate or 0, "frame rate")
    if fps <= 0:
        raise EventcapError(
            f"{source.path}: its times are frames, and it does not say how many make a second. Add the frameRate of "
            f"the project's Video tag (24 if it has none) to the path, as in {source.path}:24fps"
        )
    return [
        (max(parse_time(frames.get("start"), "start") - 1, 0) / fps, parse_time(frames.get("end"), "end") / fps)
        for frames in parse_objects(region["ranges"], "ranges")
    ]
