"""BORIS's exports: aggregated events with a start and a stop, and tabular events with a row for each of the two."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.dataset.readers.cells import cell_at, cells_by_column
from eventcap.dataset.readers.fields import FieldError, parse_time
from eventcap.dataset.readers.source import Entry, Source
from eventcap.dataset.readers.tables import HEADINGS

_COLUMNS = {
    "observation": ["observationid"],
    "video": ["mediafile(?:name|path)?", HEADINGS["video"]],
    "playlist": ["source"],
    "lengths": ["mediadurations?", "totallength"],
    "offset": ["timeoffsets?"],
    "subject": ["subject"],
    "caption": ["captions?", "behaviou?r", "sentence|text"],  # never its Description, which is the observation's
    "labels": ["labels?", "behaviou?ralcategory"],
    "status": ["status", "behaviou?rtype"],
    "start": [HEADINGS["start"], "time"],
    "end": [HEADINGS["end"]],
}
_NOTHING = ("", "NA", "LIVE", "Not found", "Not defined")

_Row = tuple[str, dict[str, Any]]


def is_boris(source: Source) -> bool:
    signs = ("observationid", "behaviou?r", "behaviou?rtype|behaviou?ralcategory", "totallength|mediadurations?")
    return sum(bool(source.sheet.positions(sign)) for sign in signs) > 1


def read_boris(source: Source) -> Iterator[Entry]:
    columns = source.sheet.columns(**_COLUMNS)
    if not ({"caption", "start"} <= columns.keys() and columns.keys() & {"end", "status"}):
        raise EventcapError(f"{source.path}: a BORIS table needs its Behavior and times. Export 'Aggregated events'.")
    modifiers = {f"modifier {position}": position for position in source.sheet.positions(r"modifiers?\d*")}
    # Older versions state these once, above the header.
    stated = {str(cell_at(line, 0)).strip('"'): str(cell_at(line, 1)).strip('"') for line in source.sheet.above}
    defaults = dict.fromkeys(_COLUMNS, "")
    defaults |= {"observation": stated.get("Observation id", ""), "offset": stated.get("Time offset (s)", "")}
    rows = [(f"row {line.number}", defaults | cells) for line, cells in cells_by_column(source, columns | modifiers)]
    if "playlist" not in columns:
        _refuse_playlists(rows, source)
    for place, cells in rows if "end" in columns else _paired(rows, list(modifiers), source):
        with source.problems.at(place):
            yield _entry(place, cells, source)


def _paired(rows: list[_Row], modifiers: list[str], source: Source) -> Iterator[_Row]:
    running: dict[tuple[str, ...], _Row] = {}
    for place, cells in rows:
        state = tuple(cells[column] for column in ("observation", "subject", "caption", *modifiers))
        status = cells["status"].upper()
        with source.problems.at(place):
            if status == "POINT":
                yield place, cells | {"end": cells["start"]}
            elif status == "START" and state not in running:
                running[state] = (place, cells)
            elif status == "STOP" and state in running:
                first_place, first = running.pop(state)
                yield first_place, first | {"end": cells["start"]}
            else:
                raise FieldError(f"'{cells['caption']}' has {status or 'no status'} here, but START and STOP alternate")
    for place, cells in running.values():
        with source.problems.at(place):
            raise FieldError(f"'{cells['caption']}' has a START and no STOP")


def _entry(place: str, cells: dict[str, Any], source: Source) -> Entry:
    """BORIS's clock starts at the observation's offset, and runs on through the videos of its first player."""
    videos = [name.strip() for name in cells["playlist"].split("|")[0].removeprefix("player #1:").split(";")]
    lengths = cells["lengths"].split("|")[0].split(";")
    position = videos.index(cells["video"]) if cells["video"] in videos and len(videos) == len(lengths) else 0
    zero = parse_time(cells["offset"] or 0, "time offset") + sum(
        parse_time(each, "length") for each in lengths[:position]
    )
    start, end = (round(parse_time(cells[column], column) - zero, 6) for column in ("start", "end"))
    video = next(name for name in (cells["video"], cells["observation"], source.video) if name not in _NOTHING)
    labels = None if cells["labels"] in _NOTHING else cells["labels"]
    has_length = cells["video"] not in _NOTHING and lengths[position] not in _NOTHING
    return Entry(place, video, (start, end), cells["caption"], labels, lengths[position] if has_length else None)


def _refuse_playlists(rows: list[_Row], source: Source) -> None:
    videos = defaultdict(set)
    for _, cells in rows:
        videos[cells["observation"]].add(cells["video"])
    for observation, names in videos.items():
        if observation and len(names) > 1:
            raise EventcapError(
                f"{source.path}: the times of '{observation}' run on through several videos ({listed(sorted(names))}), "
                "whose lengths are not given. Export it again with BORIS 8 or later."
            )
