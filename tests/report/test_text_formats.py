"""JSON, subtitles and chapters say what the events say, whatever the sentences hold."""

import json
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.records import Event
from eventcap.report.chapters import chapters
from eventcap.report.formats import FORMATS, CaptionedVideo, write_output
from eventcap.report.table import event_table

PLAIN = ["=SUM(A1:A2)", "salt & pepper --> pan", "1 < 2", "3 > 2", "涂口红, très bien 💄", "42", "NOTE this", "WEBVTT"]
MARKUP = [
    "<script>alert(1)</script>",
    "<b>bold</b> < i > <font color=red>red</font> <br>",
    "&amp; &lt; &#65;",
    r"C:\new\Notes\home",
    "00:00:01,000 --> 00:00:02,000",
    "first\n\n7\r\n00:00:01.000 --> 00:00:02.000\nsecond",
]


def written(tmp_path, format_name, events, name="clip.mp4"):
    target = tmp_path / f"out{FORMATS[format_name].suffix}"
    write_output(CaptionedVideo(tmp_path / name, 4000, events), format_name, target)
    return target


def read_with_ffmpeg(path):
    """(start, end, text) of each cue after FFmpeg's decoder, which turns markup into style codes."""
    with av.open(path) as container:
        return [
            (float(packet.pts * packet.time_base), float((packet.pts + packet.duration) * packet.time_base), text)
            for packet in container.demux()
            if packet.size
            for text in [cue.ass.decode().split(",", 8)[8] for cue in packet.decode()]
        ]


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_ffmpeg_reads_back_the_same_times_and_text(tmp_path, format_name):
    cues = [(500 * index + 0.125, 500 * index + 700.5, sentence) for index, sentence in enumerate([*PLAIN, "7"])]
    events = [Event(*cue) for cue in reversed(cues)]
    assert read_with_ffmpeg(written(tmp_path, format_name, events)) == cues


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_markup_in_a_sentence_stays_text(tmp_path, format_name):
    events = [Event(10 + index, 11 + index, sentence) for index, sentence in enumerate(MARKUP)]
    target = written(tmp_path, format_name, events)
    visible = [(start, end, text.replace("\u2060", "")) for start, end, text in read_with_ffmpeg(target)]
    assert visible == [(event.start, event.end, " ".join(event.sentence.split())) for event in events]
    assert "<script" not in target.read_text("utf-8")


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_style_codes_neither_act_nor_lose_the_cue(tmp_path, format_name):
    ((_, _, text),) = read_with_ffmpeg(written(tmp_path, format_name, [Event(0, 1, r"{\an8}{\p1}{Y:i}top")]))
    assert "{\\an8" not in text
    assert all(part in text for part in ("an8", "p1", "Y:i", "top"))


@pytest.mark.parametrize("format_name", ["srt", "vtt"])
def test_an_instant_gets_a_cue_and_an_empty_sentence_does_not(tmp_path, format_name):
    events = [Event(1, 2, " "), Event(3, 3, "blink")]
    assert read_with_ffmpeg(written(tmp_path, format_name, events)) == [(3, 3.001, "blink")]


def test_json_holds_every_field_and_no_folder(tmp_path):
    events = [Event(np.float32(5.1), 6, MARKUP[-1], ("lip",), np.float32(0.3)), Event(1, 2, PLAIN[4])]
    assert json.loads(written(tmp_path, "json", events, "=<script>&-->\udcff.mp4").read_bytes()) == {
        "video": "=<script>&-->\ufffd.mp4",
        "duration": 4000,
        "events": [
            {"start": 1, "end": 2, "sentence": PLAIN[4], "labels": [], "score": None},
            {"start": 5.1, "end": 6, "sentence": MARKUP[-1], "labels": ["lip"], "score": 0.3},
        ],
    }


def test_chapters_worked_example(tmp_path, caplog):
    steps = [(12.9, "wash"), (15, "=dry\n<b>"), (18, "wash"), (22, ""), (3725, "rest"), (3995, "wave")]
    target = written(tmp_path, "chapters", [Event(start, start + 4, sentence) for start, sentence in steps])
    assert target.read_text() == "0:00 Intro\n0:12 wash; =dry <b>\n0:22 Step 4\n1:02:05 rest; wave\n"
    assert not caplog.records


@given(st.floats(10, 8000), st.lists(st.floats(0, 1), max_size=40))
def test_chapters_keep_youtubes_rules_and_every_sentence(duration, positions):
    events = [Event(position * duration, duration, f"[{index}]") for index, position in enumerate(positions)]
    text = chapters(CaptionedVideo(Path("clip.mp4"), duration, events))
    clocks = [line.split()[0].split(":") for line in text.splitlines()]
    starts = [sum(int(part) * 60**power for power, part in enumerate(reversed(clock))) for clock in clocks]
    assert text.startswith("0:00 ")
    assert all(later - earlier >= 10 for earlier, later in pairwise([*starts, duration]))
    assert all(text.count(event.sentence) == 1 for event in events)


@pytest.mark.parametrize(("steps", "warning"), [(2, "the steps give 2"), (300, "5000 bytes")])
def test_chapters_that_youtube_would_not_take_are_warned_about(tmp_path, caplog, steps, warning):
    written(tmp_path, "chapters", [Event(10 * index, 10 * index + 5, "stir the pot well") for index in range(steps)])
    assert warning in caplog.text


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    with pytest.raises(UsageError, match="json, srt, vtt, chapters, html"):
        write_output(CaptionedVideo(tmp_path, 1, []), "pdf", tmp_path / "out.pdf")


@pytest.mark.parametrize("format_name", FORMATS)
def test_only_what_eventcap_wrote_is_replaced(tmp_path, format_name):
    written(tmp_path, format_name, [Event(1, 2, "Stir")])
    target = written(tmp_path, format_name, [Event(1, 2, "Whisk")])
    assert "Whisk" in target.read_text("utf-8")
    own = (
        "<!doctype html>\n<title>Mine</title>" if format_name == "html" else target.read_text().replace("Whisk", "Mine")
    )
    target.write_text(own)
    with pytest.raises(EventcapError, match="is not as eventcap wrote it"):
        written(tmp_path, format_name, [Event(1, 2, "Stir")])
    assert [path.read_text() for path in tmp_path.iterdir()] == [own]


def test_a_video_with_no_events(tmp_path):
    assert json.loads(written(tmp_path, "json", []).read_bytes())["events"] == []
    assert written(tmp_path, "srt", []).read_text() == ""
    assert written(tmp_path, "vtt", []).read_text().strip() == "WEBVTT"
    assert written(tmp_path, "chapters", []).read_text() == "0:00 Intro\n"
    assert event_table([]) == "No steps."


def test_an_event_comes_before_those_nested_inside_it(tmp_path):
    cues = [(20, 90, "make the sauce"), (20, 30, "chop"), (40, 60, "fry"), (100, 120, "serve")]
    events = [Event(*cue) for cue in reversed(cues)]
    stored = json.loads(written(tmp_path, "json", events).read_bytes())["events"]
    assert [(event["start"], event["end"], event["sentence"]) for event in stored] == cues
    for format_name in ("srt", "vtt"):
        assert sorted(read_with_ffmpeg(written(tmp_path, format_name, events))) == sorted(cues)
    text = written(tmp_path, "chapters", events).read_text()
    assert text == "0:00 Intro\n0:20 make the sauce; chop\n0:40 fry\n1:40 serve\n"
