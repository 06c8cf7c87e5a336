"""SRT and WebVTT, with sentences that no player takes for markup."""

import html
import re
from collections.abc import Callable, Sequence

import pysubs2

from eventcap.core.records import Event
from eventcap.report.captioned import in_time_order, one_line

# SRT has no escapes. An invisible character after the start of a would-be tag, entity or time line defuses it.
WORD_JOINER = "\u2060"
STYLE_CODE = re.compile(r"\\|\{(?=\\|\w:)")  # players read {\an8}, {Y:i} and \N in both formats
SRT_MARKUP = re.compile(r"<(?=[\w/!?]|[^<>]*>)|&(?=#?\w+;)|[,.]\d+ ?-(?=->)")


def srt(events: Sequence[Event]) -> str:
    return _subtitles(events, "srt", lambda text: _defuse(SRT_MARKUP, text))


def vtt(events: Sequence[Event]) -> str:
    return _subtitles(events, "vtt", lambda text: html.escape(text, quote=False))


def _defuse(markup: re.Pattern[str], text: str) -> str:
    return markup.sub(lambda found: found[0] + WORD_JOINER, text)


def _subtitles(events: Sequence[Event], format_name: str, escape: Callable[[str], str]) -> str:
    cues = pysubs2.SSAFile()
    for event in in_time_order(events):
        if text := one_line(event.sentence):
            start_ms = round(1000 * event.start)
            end_ms = max(round(1000 * event.end), start_ms + 1)  # a cue must end after it starts
            cues.append(pysubs2.SSAEvent(start_ms, end_ms, escape(_defuse(STYLE_CODE, text))))
    return cues.to_string(format_name, keep_ssa_tags=True)
