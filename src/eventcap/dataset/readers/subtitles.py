"""SRT and WebVTT.

pysubs2 1.8 adds a WebVTT note or cue name to the cue before it, and takes a line with two word timings for a new cue.
"""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from eventcap.dataset.readers.fields import FieldError, Problems, parse_span
from eventcap.dataset.readers.source import Entry, Source

_TIMING = re.compile(r"\s*(\d+:\d+[:.,][\d:.,]+)\s*(?:-{1,2}|[–—]) ?>\s*(\S*).*")
_ARROWLESS_TIMING = re.compile(r"\s*\d+:\d\d:\d\d[.,]\d+[\s>–—-]+\d+:\d\d:\d\d[.,]\d+\s*")
_NOT_A_CUE = re.compile(r"\n\s*\n(?:NOTE|STYLE|REGION|WEBVTT)(?!\S).*(?:\n.*\S.*)*")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[a-zA-Z\d][^<>]*>|\{(?:\\|\w:)[^{}]*\}")
_ENTITY = re.compile(r"&#?\w+;")
_WORD_JOINER = "\N{WORD JOINER}"  # which eventcap writes into text that a player would take for markup


@dataclass(frozen=True)
class Cue:
    """`lines` are its text, without markup. `number` is that of the file's line with its times."""

    number: int
    start: float
    end: float
    lines: tuple[str, ...]


def parse_cues(text: str, origin: object) -> list[Cue]:
    """The cues of either format, in the file's order. Errors name `origin`."""
    lines = re.split(r"\r\n?|\n", text)
    timings = [
        index for index, line in enumerate(lines) if _TIMING.fullmatch(line) or _ARROWLESS_TIMING.fullmatch(line)
    ]
    opening = "\n".join(lines[: timings[0]]).split() if timings else []
    numbered = bool(opening) and opening[-1].isdecimal()
    cues = []
    problems = Problems(origin)
    for first, following in pairwise([*timings, len(lines)]):
        with problems.at(f"line {first + 1}"):
            timing = _TIMING.fullmatch(lines[first])
            if not timing:
                raise FieldError("the times need --> between them")
            body = lines[first + 1 : following]
            if following < len(lines):
                body = _without_next_name(body, numbered, is_vtt=opening[:1] == ["WEBVTT"])
            cues.append(Cue(first + 1, *parse_span(timing.groups()), _plain_lines(body)))
    problems.raise_any()
    return cues


def is_subtitles(source: Source) -> bool:
    timings = filter(None, (_TIMING.fullmatch(line) for _, line in source.lines[:10]))
    return source.suffix in (".srt", ".vtt") or any(":" in timing[2] for timing in timings)


def read_subtitles(source: Source) -> Iterator[Entry]:
    cues = parse_cues(source.text, source.path)
    if cues or source.text.lstrip().startswith("WEBVTT"):
        yield Entry("line 1", source.video)
    for cue in cues:
        yield Entry(f"line {cue.number}", source.video, (cue.start, cue.end), " ".join(cue.lines))


def _without_next_name(body: list[str], numbered: bool, is_vtt: bool) -> list[str]:
    """A cue's times may follow its number or, in WebVTT, any name."""
    filled = [index for index, line in enumerate(body) if line.strip()]
    if not filled:
        return body
    last = filled[-1]
    is_number = body[last].strip().isdecimal()
    stands_alone = 0 < last == len(body) - 1 and not body[last - 1].strip()
    return body[:last] if (is_number and numbered) or (stands_alone and (is_number or is_vtt)) else body


def _plain_lines(body: Sequence[str]) -> tuple[str, ...]:
    text = _MARKUP.sub("", _NOT_A_CUE.sub("", "\n".join(["", *body])))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).replace(_WORD_JOINER, "")
    return tuple(" ".join(line.split()) for line in text.split("\n") if line.strip())
