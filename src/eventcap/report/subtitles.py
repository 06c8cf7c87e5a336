"""SRT and WebVTT, with sentences that no player takes for markup."""

import html
import re
from collections.abc import Sequence

import pysubs2

from eventcap.core.records import Event
from eventcap.report.captioned import in_time_order, one_line

# SRT has no escapes. An invisible character after the start of a would-be tag, entity or time line defuses it.
DEFUSED = "\\g<0>\N{WORD JOINER}"
STYLE_CODE = re.compile(r"\\|\{(?=\\|\w:)")  # players read {\an8}, {Y:i} and \N in both formats
SRT_MARKUP = re.compile(r"<(?=[\w/!?]|[^<>]*>)|&(?=#?\w+;)|[,.]\d+ ?-(?=->)")


def subtitles(events: Sequence[Event], format_name: str) -> str:
    """`format_name` is srt or vtt."""
    cues = pysubs2.SSAFile()
    for event in in_time_order(events):
        text = STYLE_CODE.sub(DEFUSED, one_line(event.sentence))
        text = html.escape(text, quote=False) if format_name == "vtt" else SRT_MARKUP.sub(DEFUSED, text)
        start_ms = round(1000 * event.start)
        end_ms = max(round(1000 * event.end), start_ms + 1)  # a cue must end after it starts
        if text:
            cues.append(pysubs2.SSAEvent(start_ms, end_ms, text))
    return cues.to_string(format_name, keep_ssa_tags=True)
