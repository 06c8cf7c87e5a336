"""A user's own table, and EPIC-Kitchens': a header, and one row for each event."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.dataset.readers.cells import TIME_COLUMNS, cell_at, cells_by_column
from eventcap.dataset.readers.fields import FieldError, parse_labels
from eventcap.dataset.readers.sheets import Line, Sheet
from eventcap.dataset.readers.source import Entry, Source

_TIME_UNIT = r"(?:(?:in)?(?:s|secs?|seconds)|h+m+s+|mmss)?"  # not ms or min, which would be misread
HEADINGS = {
    "video": r"(?:video|file|videofile)(?:id|name|path)?",
    "start": rf"(?:(?:start|begin)(?:time)?|startime){_TIME_UNIT}",
    "end": rf"(?:end|stop)(?:time)?{_TIME_UNIT}",
    "caption": r"(?:caption|sentence|description|text)s?",
    "labels": r"(?:label|area)s?",
    "duration": rf"(?:duration|videoduration|videolength){_TIME_UNIT}",
}
_WITHOUT_VIDEO_NAMES = r"|score|notes?|comments?|remarks?"
_CLAUSE = re.compile(r"(?:and|but|or|so|then|while|until|before|after|which) ", re.IGNORECASE)


def is_table(source: Source) -> bool:
    return any(source.sheet.headings)


def read_table(source: Source) -> Iterator[Entry]:
    columns = _columns(source.sheet)
    rows = list(cells_by_column(source, columns))
    _refuse_description_of_video(source, columns, [cells for _, cells in rows])
    tails = {line.number: _caption_tail(line, source.sheet, columns) for line, _ in rows}
    labels = {label for line, cells in rows if not tails[line.number] for label in parse_labels(cells.get("labels"))}
    for line, cells in rows:
        place = f"row {line.number}"
        tail = tails[line.number]
        with source.problems.at(place):
            if tail and not labels.issuperset(parse_labels(tail)):
                raise FieldError(
                    f"'{tail}' could be the end of the caption, or the next column. The caption needs quotes around it"
                )
            span = (cells["start"], cells["end"])
            video = cells.get("video", source.video)
            yield Entry(place, video, span, cells["caption"], cells.get("labels"), cells.get("duration"))


def is_epic_kitchens(source: Source) -> bool:
    return {"videoid", "starttimestamp", "stoptimestamp"}.issubset(source.sheet.headings)


def read_epic_kitchens(source: Source) -> Iterator[Entry]:
    """Its test set has no narrations."""
    columns = source.sheet.columns(
        video=["videoid"], start=["starttimestamp"], end=["stoptimestamp"], caption=["narration", "caption"]
    )
    for line, cells in cells_by_column(source, columns):
        span = (cells["start"], cells["end"]) if "caption" in cells else None
        yield Entry(f"row {line.number}", cells["video"], span, cells.get("caption"))


def _columns(sheet: Sheet) -> dict[str, int]:
    columns = {}
    for column, pattern in HEADINGS.items():
        fitting = sheet.positions(column) or sheet.positions(pattern)
        if len(fitting) > 1:
            names = listed(repr(sheet.header[position]) for position in fitting)
            raise EventcapError(
                f"{sheet.path}: several columns could be '{column}' ({names}). Give that name to one only."
            )
        if fitting:
            columns[column] = fitting[0]
    # A table of one video may be named after it, unless some other column might hold names.
    all_known = len(columns) + len(sheet.positions(_WITHOUT_VIDEO_NAMES)) == len(sheet.headings)
    required = ("start", "end", "caption") if all_known else ("video", "start", "end", "caption")
    lacking = [column for column in required if column not in columns]
    if lacking:
        raise EventcapError(
            f"{sheet.path}: no column named {listed(lacking)}. A table needs a header row with video, start, end and "
            f"caption, and may have labels and duration. The closest row has: {listed(map(repr, sheet.header))}."
        )
    return columns


def _refuse_description_of_video(source: Source, columns: Mapping[str, int], rows: Sequence[dict[str, Any]]) -> None:
    videos = {cells.get("video") for cells in rows}
    captions = {(cells.get("video"), cells["caption"]) for cells in rows}
    if source.sheet.headings[columns["caption"]].startswith("description") and len(captions) == len(videos) < len(rows):
        raise EventcapError(
            f"{source.path}: the description is the same for all events of a video, so it may be the video's own. "
            "Give the name 'caption' to the column that describes each event."
        )


def _caption_tail(line: Line, sheet: Sheet, columns: Mapping[str, int]) -> str:
    """The cell after an unquoted caption, if it reads as the rest of that sentence: `open the jar, then pour`."""
    following = columns["caption"] + 1
    if sheet.delimiter not in (",", ";") or following in map(columns.get, ("video", *TIME_COLUMNS)):
        return ""
    tail = cell_at(line, following)
    before, _, after = line.text.rpartition(cell_at(line, columns["caption"]) + sheet.delimiter)
    if not (before and tail and after.lstrip(" ").startswith(tail)):
        return ""
    spaced_like_prose = after.startswith(" ") and f"{sheet.delimiter} " not in before
    return tail if spaced_like_prose or _CLAUSE.match(tail) else ""
