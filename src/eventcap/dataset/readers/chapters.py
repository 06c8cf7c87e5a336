"""Chapters, as a video's description lists them and as yt-dlp saves them."""

import re
from collections.abc import Iterator
from typing import Any

from eventcap.dataset.readers.fields import VIDEO_END, FieldError, parse_objects, parse_time, tidied
from eventcap.dataset.readers.published import Step, entries_of
from eventcap.dataset.readers.source import Entry, Source

_CLOCK = r"\d+:\d\d?(?::\d\d)?(?:[.,]\d+)?(?![\d:]*\d)"
_FILLER = r"[\s:|•·,;.–—-]"
_BULLET = r"\W*(?:\d+[.)]\s+\W*)?"
_TIME_FIRST = re.compile(rf"{_BULLET}(?P<start>{_CLOCK})[)\]]?{_FILLER}*(?P<title>.*)")
_RANGE_FIRST = re.compile(
    rf"{_BULLET}(?P<start>{_CLOCK})(?:{_FILLER}+|\sto\s)(?P<end>{_CLOCK})[)\]]?{_FILLER}*(?P<title>.*)"
)
_TIME_LAST = re.compile(rf"(?:[-*•]\s|\d+[.)]\s)?(?P<title>.*?)(?<![\d:])[(\[]?(?P<start>{_CLOCK})[)\]]?")
_LONGEST_LINE = 1000
_UNTITLED = re.compile(r"<Untitled Chapter \d+>")  # yt-dlp's, for the time before the first


def is_chapter_list(source: Source) -> bool:
    return source.suffix not in (".csv", ".tsv") and bool(_stamped_lines(source))


def read_chapter_list(source: Source) -> Iterator[Entry]:
    """A chapter lasts until the next. The last one lasts until a line that holds only a time, or to the video's end."""
    chapters: list[tuple[float, str, dict[str, str]]] = []
    for number, fields in _stamped_lines(source):
        with source.problems.at(f"line {number}"):
            start = parse_time(fields["start"], "start")
            if chapters and start <= chapters[-1][0] and not fields.get("end"):
                raise FieldError(f"{fields['start']} is not later than the chapter before it. Remove or mend the line")
            chapters.append((start, f"line {number}", fields))
    ends = [*(start for start, _, _ in chapters[1:]), VIDEO_END]
    for (start, place, fields), end in zip(chapters, ends, strict=False):
        title = fields["title"].rstrip(" \t:|–—-")
        with source.problems.at(place):
            if title or end is not VIDEO_END:
                own_end = parse_time(fields["end"], "end") if fields.get("end") else end
                yield Entry(place, source.video, (start, own_end), title)


def is_info_json(source: Source) -> bool:
    signs = ("chapters", "extractor", "webpage_url")
    return bool(source.objects) and all("id" in info and any(key in info for key in signs) for info in source.objects)


def read_info_json(source: Source) -> Iterator[Entry]:
    videos = []
    with source.problems.at("the playlist"):
        for info in source.objects:
            is_playlist = info.get("_type") == "playlist"
            videos += parse_objects(list(filter(None, info.get("entries") or [])), "entries") if is_playlist else [info]
    names = [str(video.get("id")) for video in videos]
    # yt-dlp names the video and this file alike, and a user's template may leave the id out.
    if (
        len(names) == 1
        and re.fullmatch(r"[^\[]+\.info\.json", source.path.name.lower())
        and names[0] not in source.video
    ):
        names = [source.video]
    return entries_of(zip(names, videos, strict=True), _info_steps, source)


def _stamped_lines(source: Source) -> list[tuple[int, dict[str, str]]]:
    """The lines in the layout that most of them have, so that a time in the prose around them is no chapter."""
    lines = [(number, line.strip()) for number, line in source.lines if ":" in line and len(line) <= _LONGEST_LINE]
    ranges, time_first, time_last = (
        [(number, found.groupdict()) for number, line in lines if (found := layout.fullmatch(line))]
        for layout in (_RANGE_FIRST, _TIME_FIRST, _TIME_LAST)
    )
    if len(time_last) > max(1, len(time_first)):
        return time_last
    return list((dict(time_first) | dict(ranges)).items()) if 2 * len(ranges) >= len(time_first) else time_first


def _info_steps(video: dict[str, Any]) -> list[Step]:
    chapters = parse_objects(video.get("chapters") or [], "chapters")
    following = [*(chapter.get("start_time") for chapter in chapters[1:]), video.get("duration") or VIDEO_END]
    steps: list[Step] = []
    for chapter, next_start in zip(chapters, following, strict=False):
        span = (chapter.get("start_time"), chapter.get("end_time") or next_start)
        steps.append((span, tidied(_UNTITLED.sub("", str(chapter.get("title") or ""))), None))
    return steps
