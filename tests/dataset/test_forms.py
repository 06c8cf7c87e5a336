"""Every tool's form gives the events of a clean CSV."""

import copy
import json
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from annotation_forms import (
    BORIS_7,
    BORIS_8,
    DOCUMENTS,
    EAF,
    ELAN_COLUMNS,
    FILES,
    FRAME_RESULTS,
    GOAL_STEPS,
    SOUND_RESULTS,
    STEPS,
    label_studio_task,
    lines,
    result,
)
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.records import Event
from eventcap.dataset.annotations import parse_annotations, read_annotations
from eventcap.dataset.coverage import find_cached
from eventcap.dataset.predictions import write_predictions
from eventcap.dataset.readers.forms import FORMS
from eventcap.dataset.readers.source import Source
from eventcap.dataset.readers.subtitles import parse_cues
from eventcap.metrics.evaluation import load_annotations
from eventcap.metrics.localisation import localisation_scores
from eventcap.report.formats import FORMATS, CaptionedVideo, write_output
from eventcap.report.table import event_table

EVENTS = tuple(Event(*step) for step in STEPS)
CLEAN = {"clean": EVENTS}


def events_in(path):
    return {name: video.events for name, video in read_annotations(path).videos.items()}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_form_gives_the_events_of_a_clean_csv(save, name, mark, line_end):
    assert events_in(save(name, mark + FILES[name].replace("\n", line_end))) == CLEAN


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clean.txt", lines('"{start:.2E}";"{end}";"{text}"', "My labels\n\n") + "Total;10.5;"),
        ("clean.txt", lines("{start} {end} {text}")),
        ("clean.txt", lines("{start}\t{end}\t{text}").replace(".", ",")),
        ("clean.csv", lines("steps, , {start_clock}, {end_clock}, {text}", "sep=,\n")),
        ("clean.txt", lines("steps\t{start}\t{end}\t{text}\nnotes\t{start}\t{end}\tblurred")),
        ("clean.csv", "Begin Time - msec;End Time - msec;a\n1.000;3.500;open the jar\n3.500;7.000;pour the rice"),
        ("steps.csv", f"```csv\n{FILES['steps.csv']}```"),
        ("steps.csv", FILES["steps.csv"].replace("caption\nclean", "caption\n,s,(s),\nclean.")),
        ("boris.csv", FILES["boris7-tabular.csv"].replace("open the", "open\N{NO-BREAK SPACE}the", 1)),
        *((name, FILES[name].replace("the ", "the\N{NO-BREAK SPACE}")) for name in FILES if name != "submission.json"),
    ],
)
def test_forms_as_people_save_them_again(save, name, text):
    assert events_in(save(name, text)) == CLEAN


def test_every_reader_has_a_sample(save):
    sources = [Source(save(name, text)) for name, text in FILES.items()]
    read_as = {next(name for name, form in FORMS.items() if form.fits(source)) for source in sources}
    assert FORMS.keys() - read_as == {"YouMakeup", "ActivityNet Captions"}  # which have tests of their own


@pytest.mark.parametrize("name", ["boris.csv", "boris_renamed.csv", "coin.json", "elan_tab.txt", "goalstep.json"])
def test_the_files_from_bug_reports(shared, name):
    events = (Event(1, 3.5, "open the jar"), Event(4, 7, "pour the rice"))
    assert events_in(shared / "data/failing/forms" / name) == {"clean": events if "boris" in name else events[:1]}


@given(st.sampled_from(list(FILES)), st.data())
def test_a_damaged_file_never_gives_a_traceback(tmp_path_factory, name, data):
    text = FILES[name]
    first = data.draw(st.integers(0, len(text)))
    inserted = data.draw(st.text('\t\n",;:.-[]{}0 x', max_size=3))
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(text[:first] + inserted + text[first + data.draw(st.integers(0, 40)) :])
    with suppress(EventcapError):
        assert read_annotations(path).videos


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_json_value_of_another_type_never_gives_a_traceback(name):
    def changed(value):
        yield from (None, 3, "x", [], [3], {}, {"x": []})
        keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        for key in keys:
            for other in changed(value[key]):
                duplicate = copy.copy(value)
                duplicate[key] = other
                yield duplicate

    for document in changed(DOCUMENTS[name]):
        with suppress(EventcapError):
            assert parse_annotations(document, name).videos


def test_boris_times_are_taken_back_to_each_videos_own_clock(save):
    rows = [
        "o1,,,Media file,player #1:a.mp4;b.mp4|player #2:c.mp4,2.0,6,10.000;20.000|30.000,,cook,open,Hands,STATE,"
        f"{start},{start + 1},1,{video},\n"
        for start, video in ((3, "a.mp4"), (17, "b.mp4"))
    ]
    videos = read_annotations(save("boris.csv", BORIS_8 + "".join(rows))).videos
    assert [(video.id, video.duration, video.events) for video in videos.values()] == [
        ("a", 10, (Event(1, 2, "open", ("Hands",)),)),
        ("b", 20, (Event(5, 6, "open", ("Hands",)),)),
    ]


def test_a_tools_table_may_be_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(BORIS_7.strip().split(","))
    for start, end, text in STEPS:
        book.active.append(["o1", "", "kitchen", "clean.mp4", 8, 30, "cook", text, "STATE", start, end, end - start])
    book.save(tmp_path / "boris.xlsx")
    assert events_in(tmp_path / "boris.xlsx") == CLEAN


SECOND_TIER = lines(
    '<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="b{number}" ANNOTATION_REF="a{number}">'
    "<ANNOTATION_VALUE>left</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>",
    '</TIER><TIER TIER_ID="hand" PARENT_REF="steps">',
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clean.eaf", EAF.replace("</TIER>", SECOND_TIER + "</TIER>")),
        ("clean.txt", lines("steps\t\t{start}\t{end}\t{text}\nhand\t\t{start}\t{end}\tleft")),
        (
            "clean.txt",
            lines("{start_clock}\t{start}\t{end_clock}\t{end}\t{length}\t{text}\tleft", ELAN_COLUMNS + "steps\thand\n"),
        ),
    ],
)
def test_one_of_several_elan_tiers_is_chosen_in_the_path(save, name, text):
    path = save(name, text)
    assert events_in(f"{path}:steps") == CLEAN
    assert events_in(f"{path}:hand") == {"clean": (Event(1, 3.5, "left"), Event(3.5, 7, "left"))}
    with pytest.raises(EventcapError, match=r"several tiers \(steps, hand\)"):
        read_annotations(path)


def test_goal_steps_substeps_are_chosen_in_the_path(save):
    step = {"start_time": 0, "end_time": 8, "step_description": "cook", "segments": GOAL_STEPS}
    path = save("goalstep.json", {"videos": [{"video_uid": "clean", "segments": [step]}]})
    assert events_in(path) == {"clean": (Event(0, 8, "cook"),)}
    assert events_in(f"{path}:substeps") == CLEAN


def test_label_studios_text_is_the_caption_and_its_label_a_label(save):
    results = [result(1, "labels", start=1, end=2, labels=["hand"]), result(1, "textarea", start=1, end=2, text=["Go"])]
    assert events_in(save("studio.json", [label_studio_task(results)])) == {"clean": (Event(1, 2, "Go", ("hand",)),)}


def test_label_studios_frame_rate_and_annotator_are_never_guessed(save):
    task = label_studio_task(FRAME_RESULTS)
    task["annotations"] += [
        {"completed_by": {"id": 2}, "result": SOUND_RESULTS[:1]},
        {"completed_by": 3, "result": SOUND_RESULTS, "was_cancelled": True},
    ]
    path = save("studio.json", [task])
    with pytest.raises(EventcapError, match=r"several annotators \(1, 2\)"):
        read_annotations(path)
    with pytest.raises(EventcapError, match=r"its times are frames.*:24fps"):
        read_annotations(f"{path}:1")
    assert events_in(f"{path}:24fps,1") == CLEAN
    assert events_in(f"{path}:2") == {"clean": EVENTS[:1]}


@pytest.mark.parametrize(
    "template",
    ["{0} {2}", "[{0}] {2}", "- ({0}) – {2}", "1. {0}: {2}", "{2} - {0}", "{2} ({0})", "{0} - {1} {2}", "▶ {0} | {2}"],
)
def test_chapters_as_people_type_them(save, template):
    chapters = [("0:00", "1:05", "Intro"), ("01:05", "1:02:03", "3 eggs"), ("1:02:03", "1:10:00", "Bake")]
    text = "My recipe\nhttps://example.com\n\n" + "\n".join(template.format(*chapter) for chapter in chapters)
    end = 4200 if "{1}" in template else math.inf
    expected = (Event(0, 65, "Intro"), Event(65, 3723, "3 eggs"), Event(3723, end, "Bake"))
    assert events_in(save("lesson.description", text)) == {"lesson": expected}


def test_the_last_chapter_ends_with_the_cached_video_and_is_never_scored_without_an_end(save, tmp_path):
    annotations = read_annotations(save("clean.txt", "0:01 open the jar\n0:03.5 pour the rice"))
    cache = FeatureCache(tmp_path / "cache")
    cache.write("rgb", "clean", np.ones((7, 2), np.float32), duration=7, source="", recipe=Recipe("imported", 1, 2))
    (cached,) = find_cached(annotations, cache, ["rgb"], skip_missing=False).videos
    (scored,) = load_annotations(annotations, cache.directory)
    assert cached.video.events == scored.videos["clean"].events == EVENTS
    with pytest.raises(EventcapError, match="last chapter of 'clean' has no end"):
        localisation_scores(CLEAN, [annotations.videos])


def test_stretches_with_no_text_are_left_out_and_counted(save, caplog):
    assert events_in(save("clean.txt", FILES["clean.labels.txt"] + "7.5\t7.5\t\n")) == CLEAN
    assert "no text are left out (1): line 5" in caplog.text


def test_cues_keep_their_lines_and_lose_their_markup():
    text = (
        "WEBVTT\n\n00:01.000 --> 00:02.000\n \nadd<00:00:01.200><c> two</c><00:00:01.500><c> eggs</c>\nR&amp;D\n\n"
        "1:00:02.000 --> 1:00:03.000\n{\\an8}heat to\n180\n"
    )
    assert [(cue.start, cue.lines) for cue in parse_cues(text, "a.vtt")] == [
        (1, ("add two eggs", "R&D")),
        (3602, ("heat to", "180")),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", "1\n00:00:01,000 --> soon\nx", "line 2: the end 'soon' is not a time"),
        ("a.srt", FILES["clean.srt"].replace("500 --> ", "500 "), "line 6: the times need -->"),
        ("a.srt", "Hello", "lists no videos"),
        ("a.txt", "0:00 a\n2:00 b\n1:00 c", "line 3: 1:00 is not later"),
        ("a.txt", "1\t2\ta\n3\t4\tb\n5\tc", "line 3: expected a start and an end"),
        ("a.txt", "Dear all", "not annotations"),
        ("a.txt", "clip.mp4\t1.5\t2.5\tx", "no column named video"),
        ("a.csv", "7,1,2,x", "no column named video"),
        ("a.csv", FILES["studio.csv"].replace("}]", ""), "row 2: a list of regions is not valid JSON"),
        ("a.eaf", EAF[:-9], "not valid XML"),
        ("a.csv", FILES["boris7-tabular.csv"].replace("STOP", "POINT"), "row 7: 'open the jar' has a START and no"),
        ("a.csv", FILES["boris7.csv"].replace("clean", "other", 1), "run on through several videos"),
        ("a.json", [DOCUMENTS["studio-min.json"][0] | {"caption": ["a", "b"]}], "under 'caption' have no times"),
    ],
)
def test_errors_name_the_file_and_the_cause(save, name, text, cause):
    with pytest.raises(EventcapError, match=f"{name}.*{cause}"):
        read_annotations(save(name, text))


AWKWARD = [r"a <b> & {\an8} \N c &amp;", "12", "00:00:01,000 --> 00:00:02,000", "NOTE 0.50 l, «té»"]
WRITTEN = tuple(Event(20 * number, 20 * number + 20, text) for number, text in enumerate(AWKWARD))


@pytest.mark.parametrize("format_name", sorted(FORMATS.keys() - {"html", "chapters"}))
def test_what_caption_writes_is_read_back(tmp_path, format_name):
    target = tmp_path / f"my.lesson{FORMATS[format_name].suffix}"
    write_output(CaptionedVideo(Path("my.lesson.mp4"), 80, WRITTEN), format_name, target)
    assert events_in(target) == {"my.lesson": WRITTEN}


def test_written_chapters_are_read_back(tmp_path):
    target = tmp_path / f"lesson{FORMATS['chapters'].suffix}"
    write_output(CaptionedVideo(Path("lesson.mp4"), 80, WRITTEN), "chapters", target)
    assert events_in(target) == {"lesson": (*WRITTEN[:-1], Event(60, math.inf, AWKWARD[-1]))}


def test_the_printed_tables_and_the_submission_are_read_back(save, tmp_path):
    predictions = {"a": [Event(0.5, 6100, "0.50 l", ("lid", "left hand"), 0.5)], "b": [], "c": WRITTEN}
    expected = {"a": (Event(0.5, 6100, "0.50 l", ("lid", "left hand")),), "b": (), "c": WRITTEN}
    printed = "".join(f"{name}.mp4\n{event_table(events)}\n\n" for name, events in predictions.items())
    assert events_in(save("out.txt", printed)) == expected
    for bare in (False, True):
        write_predictions(tmp_path / f"{bare}.json", predictions, bare=bare)
        assert events_in(tmp_path / f"{bare}.json") == expected


def test_a_folder_of_files_in_any_forms(save, tmp_path, caplog):
    for name in ("a.en.srt", "day1/clip.srt", "day2/clip.srt", "Rice [clean].en.srt", "._a.srt"):
        save(name, FILES["clean.srt"])
    for name, text in {"b.txt": FILES["clean.txt"], "c.srt": "", "README.txt": "Hello", "a.mp4": ""}.items():
        save(name, text)
    save("Rice [clean].info.json", FILES["Rice [clean].info.json"])
    assert events_in(tmp_path) == dict.fromkeys(["a", "b", "clean", "day1/clip", "day2/clip"], EVENTS) | {"c": ()}
    assert read_annotations(tmp_path).videos["clean"].duration == 8
    assert "passed over (1): README.txt" in caplog.text


def test_files_that_disagree_about_a_video_are_chosen_between_by_their_ending(save, tmp_path):
    save("clean.json", FILES["captioned.json"].replace("jar", "tin"))
    save("clean.srt", FILES["clean.srt"])
    with pytest.raises(EventcapError, match=r"clean.json and clean.srt give different events.*:srt"):
        read_annotations(tmp_path)
    assert events_in(f"{tmp_path}:srt") == CLEAN


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["day1/clip.mp4", "day2/clip.mp4"], {"day1/clip": ["day1/clip"], "day2/clip": ["day2/clip"]}),
        (["day2/clip.mp4", "videos/other.mp4"], {"clip": ["day2/clip"], "other": ["other"]}),
    ],
)
def test_namesakes_in_two_folders_each_find_their_own_features(save, files, expected):
    table = save("steps.csv", "video,start,end,caption\n" + "".join(f"{file},1,2,x\n" for file in files))
    assert read_annotations(table).matcher().claims(["day1/clip", "day2/clip", "other"]) == expected
