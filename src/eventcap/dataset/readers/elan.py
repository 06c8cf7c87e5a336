"""ELAN's own files, and its tab-delimited exports with a column or with a row for each tier."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse
from urllib.parse import unquote
from xml.etree import ElementTree

from eventcap.core.errors import EventcapError
from eventcap.core.ids import strip_media_extension
from eventcap.dataset.readers.cells import cell_at, cells_by_column
from eventcap.dataset.readers.fields import FieldError, is_time, parse_time
from eventcap.dataset.readers.headerless import timed_rows
from eventcap.dataset.readers.source import Entry, Source

_UNITS = ("hhmmssms", "ssmsec", "msec")
# The same three, and then frames. The export writes a time in every unit that is ticked.
_TIME_SHAPES = tuple(
    map(re.compile, (r"\d+:\d\d:\d\d[.,]\d+", r"(?i)\d+[.,]\d+(?:e[+-]?\d+)?", r"\d+", r"\d+(?::\d\d){3}"))
)
_MEDIA_LINE = re.compile(r"#(.+) -- offset: -?\d+")
_CAPTION_TIER = re.compile(r"(?:caption|sentence)s?", re.IGNORECASE)
_SIDE_TIER = re.compile(r"(?:label|note|comment|remark)s?", re.IGNORECASE)

_Timed = tuple[tuple[float, float], Sequence[str]]


def is_eaf(source: Source) -> bool:
    return source.suffix == ".eaf"


def read_eaf(source: Source) -> Iterator[Entry]:
    try:
        document = ElementTree.fromstring(source.text.lstrip())
    except ElementTree.ParseError as error:
        raise EventcapError(f"{source.path}: not valid XML ({error}).") from error
    media = next((descriptor.attrib for descriptor in document.iter("MEDIA_DESCRIPTOR")), {})
    video = _video_name(media.get("MEDIA_URL", "")) or source.video
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")}
    annotations = {element.get("ANNOTATION_ID"): element for element in document.iterfind("TIER/ANNOTATION/*")}
    tiers = {tier.get("TIER_ID", ""): tier.findall("ANNOTATION/*") for tier in document.iter("TIER")}
    tier = _choose_tier([name for name, own in tiers.items() if own], source)
    yield Entry("the header", video)
    for element in tiers.get(tier, []):
        place = f"annotation {element.get('ANNOTATION_ID')}"
        timed = element
        for _ in tiers:  # an annotation on a dependent tier has the times of the one that it refers to
            timed = annotations.get(timed.get("ANNOTATION_REF", ""), timed)
        with source.problems.at(place):
            origin = _from_milliseconds(media.get("TIME_ORIGIN", 0), "offset")
            start = _from_milliseconds(slots.get(timed.get("TIME_SLOT_REF1")), "start")
            end = _from_milliseconds(slots.get(timed.get("TIME_SLOT_REF2")), "end")
            yield Entry(
                place,
                video,
                (round(origin + start, 3), round(origin + end, 3)),
                element.findtext("ANNOTATION_VALUE", ""),
            )


def is_tier_columns(source: Source) -> bool:
    return any(source.sheet.positions(f"begintime{unit}") for unit in _UNITS)


def read_tier_columns(source: Source) -> Iterator[Entry]:
    sheet = source.sheet
    unit = next(unit for unit in _UNITS if sheet.positions(f"begintime{unit}"))
    columns = sheet.columns(start=[f"begintime{unit}"], end=[f"endtime{unit}"], video=["filepath", "file", "video"])
    if "end" not in columns:
        raise EventcapError(f"{source.path}: it has no End Time. Export it from ELAN again with that ticked.")
    other = sheet.positions(r"|(?:begintime|endtime|duration)\w*|file|filepath|video")
    filled = [p for p in range(len(sheet.headings)) if p not in other and any(cell_at(row, p) for row in sheet.lines)]
    tiers = {str(sheet.header[position]).strip(): position for position in filled}
    tier = _choose_tier(list(tiers), source)
    if not tier:
        return
    columns["caption"] = tiers[tier]
    if not re.fullmatch("labels?", tier, re.IGNORECASE):
        columns |= sheet.columns(labels=["labels?"])
    video = _linked_video([str(cell_at(line, 0)) for line in sheet.above]) or source.video
    for line, cells in cells_by_column(source, columns):
        place = f"row {line.number}"
        with source.problems.at(place):
            if cells["caption"] or len(tiers) == 1:  # otherwise the row is another tier's
                parse = _from_milliseconds if unit == "msec" else parse_time
                span = (parse(cells["start"], "start"), parse(cells["end"], "end"))
                name = _video_name(cells["video"]) if "video" in cells else video
                yield Entry(place, name, span, cells["caption"], cells.get("labels"))


def is_tier_rows(source: Source) -> bool:
    """A user's table that lacks its header has a name, two times and a text too, but no more than that."""
    rows = [row for row in timed_rows(source) if any(row.cells[1:])]
    timed = _times_in(rows[0].cells) if rows else None
    if not timed or is_time(rows[0].cells[0]):
        return False
    name, start, *_ = rows[0].cells
    has_more = len(rows[0].cells) - len(timed[1]) > 3 or bool(_files(timed[1]))
    return has_more or ("\t" in rows[0].text and not start.isdecimal() and name == strip_media_extension(name))


def read_tier_rows(source: Source) -> Iterator[Entry]:
    """No header: the tier, perhaps the participant, the times, the text, and perhaps the file."""
    by_tier = defaultdict(list)
    comments: list[str] = []
    video = source.video
    for row in timed_rows(source):
        if not any(row.cells[1:]):
            comments.append(row.cells[0])
            continue
        video = _linked_video(comments) or video
        comments = []
        with source.problems.at(f"row {row.number}"):
            timed = _times_in(row.cells)
            if not timed:
                raise FieldError("expected a tier, a begin time, an end time and a text")
            span, texts = timed
            name = _video_name(_files(texts)[-1]) if _files(texts) else video
            by_tier[row.cells[0]].append(Entry(f"row {row.number}", name, span, "".join(texts[:1])))
    yield from by_tier[_choose_tier(list(by_tier), source)]


def _files(texts: Sequence[str]) -> list[str]:
    return [text for text in texts[1:] if text.lower().endswith(".eaf")]


def _times_in(cells: Sequence[str]) -> _Timed | None:
    with suppress(FieldError):
        return _leading_times(cells[1:]) or _leading_times(cells[2:])  # the participant may be absent, or a number
    return None


def _leading_times(cells: Sequence[str]) -> _Timed | None:
    """The begin and the end, and the cells after them and their duration. All three come in the same units."""
    shapes = [next((n for n, shape in enumerate(_TIME_SHAPES) if shape.fullmatch(cell)), -1) for cell in cells]
    count = shapes.index(shapes[0], 1) if shapes and shapes[0] in shapes[1:] else 0
    units = shapes[:count]
    if not units or -1 in units or not sorted(units) == units == shapes[count : 2 * count]:
        return None
    parse = _from_milliseconds if cells[0].isdecimal() else parse_time
    start = parse(cells[0], "start")
    end = parse(cells[count], "end")
    if shapes[2 * count : 3 * count] != units:
        return (start, end), cells[2 * count :]
    if abs(end - start - parse(cells[2 * count], "duration")) < 0.002:
        return (start, end), cells[3 * count :]
    text_is_a_number = len(_files(cells[2 * count :])) == len(cells) - 2 * count - 1
    return ((start, end), cells[2 * count :]) if text_is_a_number else None


def _from_milliseconds(value: object, what: str) -> float:
    digits = re.sub(r"[.,](?=\d{3}(?!\d))", "", str(value))  # they are whole, so such marks group thousands
    return parse_time(float(digits) / 1000, what) if digits.isdecimal() else parse_time(value, what) / 1000


def _choose_tier(tiers: Sequence[str], source: Source) -> str:
    likely = list(filter(_CAPTION_TIER.fullmatch, tiers)) or list(filterfalse(_SIDE_TIER.fullmatch, tiers))
    return source.choose(likely if likely and not source.choice else tiers, "tier") or ""


def _linked_video(comments: Sequence[str]) -> str:
    """From the lines that name a file's media, of which the first is the video, or the file itself."""
    lines = [comment.strip('"') for comment in comments]
    media = [found[1] for found in map(_MEDIA_LINE.fullmatch, lines) if found]
    files = [line.removeprefix("#") for line in lines if line.lower().endswith(".eaf")]
    return _video_name(next(iter(media + files), ""))


def _video_name(file: str) -> str:
    return strip_media_extension(re.sub(r"(?i)\.eaf$", "", unquote(file) if file.startswith("file:") else file))
