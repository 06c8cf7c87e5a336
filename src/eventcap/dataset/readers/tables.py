"""From the rows of a user's table to videos, with the checks that typed times need."""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import fold, strip_extension
from eventcap.core.progress import log
from eventcap.core.records import Event, Video
from eventcap.dataset.readers.decimals import decimal_marks, settled
from eventcap.dataset.readers.fields import FieldError, Problems, annotated_event, parse_duration
from eventcap.dataset.readers.sheets import HoursAndMinutes, Sheet

EXCEL_CAUSE = "Excel stores a typed 1:23 as an hour and 23 minutes: type 0:01:23, or seconds"

_TIME_COLUMNS = ("start", "end", "duration")
_TOTALS = ("total", "totals", "sum")
_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00(?:[.,]0+)?")
_SPREADSHEET_ERROR = re.compile(r"#(?:NAME\?|REF!|VALUE!|N/A|DIV/0!|NUM!|NULL!)")
_YOUTUBE_ID = re.compile(r"(?=.*[a-z].*[A-Z])(?:v_)?[\w-]{11}", re.ASCII)
_ROUNDING_SECONDS = 1.0
_DAY_SECONDS = 24 * 3600  # from a typed 24:00 on, Excel also saves the h:mm:00 form to CSV


@dataclass(frozen=True, slots=True)
class Row:
    """An event and where it was typed. `whole_minutes`: its end is h:mm:00, which is what Excel makes of m:ss."""

    number: int
    folder: str
    name: str
    event: Event
    duration: float | None
    whole_minutes: bool


def read_table(sheet: Sheet, path: Path) -> tuple[dict[str, Video], dict[str, list[Row]]]:
    """The videos, with their events by start time, and the rows that each came from."""
    marks = decimal_marks((sheet.cell(cells, c) for _, cells in sheet.lines for c in _TIME_COLUMNS), sheet.delimiter)
    rows = []
    problems = Problems(path)
    for number, cells in sheet.lines:
        if sheet.cell(cells, "caption") or str(sheet.cell(cells, "video")).lower() not in _TOTALS:
            with problems.at(f"row {number}"):
                rows.append(_parse_row(number, cells, sheet, marks))
    problems.raise_any()
    own_lengths = (row.duration and abs(row.event.end - row.event.start - row.duration) < 0.05 for row in rows)
    if any(row.event.start for row in rows) and all(own_lengths):
        raise EventcapError(
            f"{path}: the duration column holds each event's length, but it is for the whole video's. "
            "Rename or delete that column."
        )

    grouped = _group(rows, path)
    videos = {}
    for name, own in grouped.items():
        timed = [row for row in own if row.duration is not None]
        duration = timed[0].duration if timed else None
        for row in own:
            with problems.at(f"row {row.number}"):
                _check_same_video(row, own[0], timed[0] if timed else row)
                if duration is not None:
                    check_within(row, duration)
                elif row.whole_minutes and row.event.end >= _DAY_SECONDS:
                    raise FieldError(f"the end is {row.event.end / 3600:.1f} hours into the video. {EXCEL_CAUSE}")
        events = sorted((row.event for row in own), key=lambda event: event.start)
        videos[name] = Video(name, duration, tuple(events))
    problems.raise_any()
    if rows and all(row.whole_minutes and row.duration is None for row in rows):
        log.warning("%s: every event ends on a whole minute. If that is not meant: %s.", path, EXCEL_CAUSE)
    return videos, grouped


def check_within(row: Row, duration: float, margin: float = 0.0) -> None:
    """Refuse a start past the video's end, and an end that only fits the video if its hours are minutes."""
    excel = row.whole_minutes and row.event.start / 60 <= duration
    late_start = row.event.start > duration + margin
    if late_start or (excel and 2 * duration < row.event.end <= 60 * (duration + _ROUNDING_SECONDS)):
        time = f"start ({row.event.start:g} s)" if late_start else f"end ({row.event.end:g} s)"
        cause = f"the {time} is past the end of the video '{row.name}' ({duration:g} s)"
        raise FieldError(f"{cause}. {EXCEL_CAUSE}" if excel else cause)


def _parse_row(number: int, cells: Sequence[Any], sheet: Sheet, marks: set[str]) -> Row:
    if sheet.delimiter and _has_split_cell(cells, sheet):
        raise FieldError(
            f"it has {len(cells)} cells, and the header {len(sheet.header)}. "
            f"A caption, a time or a list of labels that holds {sheet.delimiter!r} needs quotes around it"
        )
    video, caption, labels = (_text(sheet.cell(cells, column), column) for column in ("video", "caption", "labels"))
    if not video:
        raise FieldError("the video is missing. Every row under the header needs one, not a merged cell")
    start, end, duration = (settled(sheet.cell(cells, column), marks) for column in _TIME_COLUMNS)
    # With a duration to check them against, such cells can be trusted or refused for certain, later.
    for cell in (duration,) if "duration" in sheet.columns else (start, end):
        if isinstance(cell, HoursAndMinutes):
            raise FieldError(f"the time {cell.rpartition(':')[0]} could mean minutes or hours. {EXCEL_CAUSE}")
    event = annotated_event((start, end), caption, labels)
    file = PureWindowsPath(video)  # which splits at both kinds of slash
    whole_minutes = bool(_WHOLE_MINUTES.fullmatch(str(end)))
    name = strip_extension(file.name) or video
    return Row(number, "/".join(file.parts[:-1]), name, event, parse_duration(duration), whole_minutes)


def _has_split_cell(cells: Sequence[str], sheet: Sheet) -> bool:
    """Whether an unquoted separator has pushed cells past the header, or a caption's tail into the next column."""
    width = max(position for position, heading in enumerate(sheet.header) if heading.strip()) + 1
    if any(cell.strip() for cell in cells[width:]):
        return True
    usual = max(len(sheet.header), min(len(cells) for _, cells in sheet.lines[:10]))
    return len(cells) > usual and bool(cells[sheet.columns["caption"] + 1].strip())


def _text(cell: object, column: str) -> str:
    if isinstance(cell, datetime.date) or _SPREADSHEET_ERROR.fullmatch(str(cell)):
        raise FieldError(f"a spreadsheet has turned the {column} into '{cell}'. Format the column as text and retype")
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _group(rows: Iterable[Row], path: Path) -> dict[str, list[Row]]:
    """Rows by video. Names that differ in letter case alone are one video, unless something tells them apart."""
    alike = defaultdict(list)
    for row in rows:
        alike[fold(row.name)].append(row)
    grouped = defaultdict(list)
    joined = []
    for group in alike.values():
        spellings = list(dict.fromkeys(row.name for row in group))
        durations = [row.duration for row in group if row.duration is not None] or [0.0]
        youtube_ids = [name for name in spellings if _YOUTUBE_ID.fullmatch(name)]
        apart = len(youtube_ids) > 1 or max(durations) - min(durations) > _ROUNDING_SECONDS
        for row in group:
            grouped[row.name if apart else spellings[0]].append(row)
        if len(spellings) > 1 and not apart:
            joined.append(" = ".join(spellings))
    if joined:
        log.info("%s: names that differ only in letter case are read as one video: %s.", path, listed(joined, 3))
    return dict(grouped)


def _check_same_video(row: Row, first: Row, first_timed: Row) -> None:
    if row.folder and first.folder and fold(row.folder) != fold(first.folder):
        raise FieldError(f"'{row.name}' is in another folder than in row {first.number}. Each video needs its own name")
    if row.duration and first_timed.duration and abs(row.duration - first_timed.duration) > _ROUNDING_SECONDS:
        raise FieldError(
            f"the duration of '{row.name}' is {row.duration:g} s here "
            f"and {first_timed.duration:g} s in row {first_timed.number}"
        )
