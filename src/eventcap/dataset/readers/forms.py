"""The table of every form that is read, and the way from a form's entries to videos."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from eventcap.core.errors import EventcapError, listed
from eventcap.core.progress import log
from eventcap.core.records import Event, Video
from eventcap.dataset.readers import (
    audacity,
    boris,
    chapters,
    elan,
    label_studio,
    outputs,
    published,
    subtitles,
    tables,
)
from eventcap.dataset.readers.fields import FieldError, annotated_event, parse_duration
from eventcap.dataset.readers.rows import Row, collect_rows, video_of
from eventcap.dataset.readers.source import Entry, Source


@dataclass(frozen=True)
class Form:
    """`has_ids`: it names videos by exact ids, not by files, and its order and text are kept for the official scores.

    `has_blanks`: its tool saves stretches that were marked and never described.
    """

    fits: Callable[[Source], bool]
    read: Callable[[Source], Iterable[Entry]]
    has_ids: bool = False
    has_blanks: bool = False


@dataclass(frozen=True)
class Listing:
    videos: dict[str, Video]
    rows: dict[str, list[Row]] = field(default_factory=dict)


class UnknownFormError(EventcapError):
    """The file is in none of the forms."""


FORMS = {
    "ELAN file": Form(elan.is_eaf, elan.read_eaf, has_blanks=True),
    "SRT or WebVTT": Form(subtitles.is_subtitles, subtitles.read_subtitles, has_blanks=True),
    "Label Studio": Form(label_studio.is_label_studio, label_studio.read_label_studio, has_blanks=True),
    "eventcap's JSON": Form(outputs.is_caption_json, outputs.read_caption_json, has_blanks=True),
    "yt-dlp": Form(chapters.is_info_json, chapters.read_info_json, has_ids=True, has_blanks=True),
    "Ego4D Goal-Step": Form(published.is_goal_step, published.read_goal_step, has_ids=True, has_blanks=True),
    "YouCook2 or COIN": Form(published.is_database, published.read_database, has_ids=True),
    "YouMakeup": Form(published.is_youmakeup, published.read_youmakeup, has_ids=True),
    "submission": Form(outputs.is_submission, outputs.read_submission, has_ids=True, has_blanks=True),
    "ActivityNet Captions": Form(published.is_activitynet, published.read_activitynet, has_ids=True),
    "BORIS": Form(boris.is_boris, boris.read_boris),
    "ELAN, a column a tier": Form(elan.is_tier_columns, elan.read_tier_columns, has_blanks=True),
    "EPIC-Kitchens": Form(tables.is_epic_kitchens, tables.read_epic_kitchens),
    "eventcap's printed table": Form(outputs.is_printed_table, outputs.read_printed_table, has_blanks=True),
    "table": Form(tables.is_table, tables.read_table),
    "Audacity": Form(audacity.is_audacity, audacity.read_audacity, has_blanks=True),
    "ELAN, a row a tier": Form(elan.is_tier_rows, elan.read_tier_rows, has_blanks=True),
    "chapters": Form(chapters.is_chapter_list, chapters.read_chapter_list, has_blanks=True),
}
"""A file is read as the first that it fits."""


def read_file(source: Source) -> Listing:
    form = next((form for form in FORMS.values() if form.fits(source)), None)
    if form is None:
        cause = (
            "The JSON should be an object or a list of videos."
            if source.is_json
            else "It has no column named video, start, end, caption, and is no export, subtitles or list of chapters."
        )
        raise UnknownFormError(f"{source.path}: not annotations. {cause}")
    entries = _without_blanks(form.read(source), source) if form.has_blanks else form.read(source)
    if form.has_ids:
        listing = Listing(_collect_videos(entries, source))
    else:
        rows = collect_rows(entries, source)
        listing = Listing({video_id: video_of(video_id, own) for video_id, own in rows.items()}, rows)
    if source.choice is not None:
        raise EventcapError(f"{source.path}: this file has no subsets, so ':{source.choice}' chooses nothing.")
    return listing


def _without_blanks(entries: Iterable[Entry], source: Source) -> Iterator[Entry]:
    blank = []
    for entry in entries:
        if not isinstance(entry.caption, str) or entry.caption.strip():
            yield entry
        else:
            blank.append(entry.place)
    if blank:
        log.warning("%s: events with no text are left out (%d): %s.", source.path, len(blank), listed(blank, 3))


def _collect_videos(entries: Iterable[Entry], source: Source) -> dict[str, Video]:
    """Each video is named once, before its events."""
    videos: dict[str, Video] = {}
    events: dict[str, list[Event]] = {}
    for entry in entries:
        with source.problems.at(entry.place):
            if entry.span is not None:
                events[entry.video].append(annotated_event(entry.span, entry.caption, entry.labels))
            elif entry.video in events:
                raise FieldError("it is listed twice")
            else:
                events[entry.video] = []
                videos[entry.video] = Video(entry.video, parse_duration(entry.duration), ())
    source.problems.raise_any()
    return {video_id: replace(video, events=tuple(events[video_id])) for video_id, video in videos.items()}
