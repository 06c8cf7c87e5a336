"""From the entries of a form that names video files to videos, with the checks that typed names and times need."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import fold, is_youtube_id, split_path, strip_extension, telling_folders
from eventcap.core.progress import log
from eventcap.core.records import Event, Video
from eventcap.dataset.readers.fields import FieldError, annotated_event, parse_duration, tidied
from eventcap.dataset.readers.source import Entry, Source

EXCEL_CAUSE = "Excel stores a typed 1:23 as an hour and 23 minutes: type 0:01:23, or seconds"

_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00(?:[.,]0+)?")
_ROUNDING_SECONDS = 1.0
_DAY_SECONDS = 24 * 3600  # from a typed 24:00 on, Excel also saves the h:mm:00 form to CSV


@dataclass(frozen=True, slots=True)
class Row:
    """An entry, once checked. `whole_minutes`: its end is h:mm:00, which is what Excel makes of m:ss."""

    place: str
    folders: tuple[str, ...]
    name: str
    event: Event | None
    duration: float | None
    whole_minutes: bool


def collect_rows(entries: Iterable[Entry], source: Source) -> dict[str, list[Row]]:
    """The rows of each video, by its id."""
    rows = []
    for entry in entries:
        with source.problems.at(entry.place):
            rows.append(_checked(entry))
    source.problems.raise_any()
    events = [(row.event, row.duration) for row in rows if row.event]
    own_lengths = (duration and abs(event.end - event.start - duration) < 0.05 for event, duration in events)
    if any(event.start for event, _ in events) and all(own_lengths):
        raise EventcapError(
            f"{source.path}: the duration column holds each event's length, but it is for the whole video's. "
            "Rename or delete that column."
        )
    by_video = _by_video(rows, source)
    for own in by_video.values():
        timed = next((row for row in own if row.duration), None)
        for row in own:
            with source.problems.at(row.place):
                _check_times(row, timed)
    source.problems.raise_any()
    if rows and all(row.whole_minutes and row.duration is None for row in rows):
        log.warning("%s: every event ends on a whole minute. If that is not meant: %s.", source.path, EXCEL_CAUSE)
    return by_video


def video_of(video_id: str, rows: Sequence[Row]) -> Video:
    """Its events are sorted by start, since spreadsheets get sorted by any column."""
    duration = next((row.duration for row in rows if row.duration), None)
    events = sorted((row.event for row in rows if row.event), key=lambda event: event.start)
    return Video(video_id, duration, tuple(events))


def check_within(row: Row, duration: float, margin: float = 0.0) -> None:
    """Refuse a start past the video's end, and an end that only fits the video if its hours are minutes."""
    if row.event is None:
        return
    excel = row.whole_minutes and row.event.start / 60 <= duration
    late_start = row.event.start > duration + margin
    if late_start or (excel and 2 * duration < row.event.end <= 60 * (duration + _ROUNDING_SECONDS)):
        time = f"start ({row.event.start:g} s)" if late_start else f"end ({row.event.end:g} s)"
        cause = f"the {time} is past the end of the video '{row.name}' ({duration:g} s)"
        raise FieldError(f"{cause}. {EXCEL_CAUSE}" if excel else cause)


def _checked(entry: Entry) -> Row:
    *folders, file = split_path(tidied(entry.video))
    if not file:
        raise FieldError("the video is missing. Every row under the header needs one, not a merged cell")
    event = None
    if entry.span is not None:
        caption, labels = (tidied(text) if isinstance(text, str) else text for text in (entry.caption, entry.labels))
        event = annotated_event(entry.span, caption, labels)
    whole_minutes = isinstance(entry.span, tuple) and bool(_WHOLE_MINUTES.fullmatch(str(entry.span[1])))
    duration = parse_duration(entry.duration)
    return Row(entry.place, tuple(folders), strip_extension(file), event, duration, whole_minutes)


def _by_video(rows: Iterable[Row], source: Source) -> dict[str, list[Row]]:
    """Names that differ in letter case or a final dot alone are one video, unless something tells them apart."""
    alike = defaultdict(list)
    for row in rows:
        alike[fold(row.name).rstrip(".")].append(row)
    by_video = defaultdict(list)
    joined = []
    for prefix, own in (group for namesakes in alike.values() for group in _by_folder(namesakes).items()):
        spellings = sorted(dict.fromkeys(row.name for row in own), key=lambda name: name.endswith("."))
        durations = [row.duration for row in own if row.duration is not None] or [0.0]
        apart = sum(map(is_youtube_id, spellings)) > 1 or max(durations) - min(durations) > _ROUNDING_SECONDS
        for row in own:
            by_video[prefix + (row.name if apart else spellings[0])].append(row)
        if len(spellings) > 1 and not apart:
            joined.append(" = ".join(spellings))
    if joined:
        log.info("%s: names that differ only in case or a dot are one video: %s.", source.path, listed(joined, 3))
    return dict(by_video)


def _by_folder(namesakes: list[Row]) -> dict[str, list[Row]]:
    """By the start of their id. Folders count only where they disagree: `a`, `x/a` and `D:/x/a` are one video."""
    folded = {row.folders: tuple(map(fold, row.folders)) for row in namesakes}
    longest = max(folded.values(), key=len)
    if all(longest[len(longest) - len(folders) :] == folders for folders in folded.values()):
        return {"": namesakes}
    spelt = {key: folders for folders, key in reversed(folded.items())}
    prefixes = telling_folders(spelt.values())
    by_prefix = defaultdict(list)
    for row in namesakes:
        by_prefix[prefixes[spelt[folded[row.folders]]]].append(row)
    return by_prefix


def _check_times(row: Row, timed: Row | None) -> None:
    """`timed` is the video's first row with a duration."""
    if timed is None or timed.duration is None:
        if row.event and row.whole_minutes and row.event.end >= _DAY_SECONDS:
            raise FieldError(f"the end is {row.event.end / 3600:.1f} hours into the video. {EXCEL_CAUSE}")
    elif row.duration and abs(row.duration - timed.duration) > _ROUNDING_SECONDS:
        raise FieldError(
            f"the duration of '{row.name}' is {row.duration:g} s here and {timed.duration:g} s in {timed.place}"
        )
    else:
        check_within(row, timed.duration)
