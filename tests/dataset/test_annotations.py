import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.errors import EventcapError
from eventcap.core.records import Event, Video
from eventcap.dataset.annotations import count_quirks, read_annotations
from eventcap.dataset.readers import text_files
from eventcap.dataset.readers.fields import FieldError, parse_time

EVENTS = (Event(83, 90, " Blend it. "), Event(5, 20, "Apply primer"))
ACTIVITYNET = {"a": {"duration": 100, "timestamps": [[83, 90], [5, 20]], "sentences": [" Blend it. ", "Apply primer"]}}
STEPS = {
    "10": {"startime": "00:00:05", "endtime": "00:00:20", "caption": "Apply primer", "area": []},
    "2": {"startime": "00:01:23", "endtime": "00:01:30", "caption": " Blend it. ", "area": []},
}
SEGMENTS = [{"segment": [event.start, event.end], "sentence": event.sentence} for event in EVENTS]
DATABASE = {
    "database": {
        "a": {"duration": 100, "subset": "validation", "annotations": SEGMENTS},
        "b": {"duration": 50, "subset": "training", "annotations": SEGMENTS[1:]},
        "c": {"duration": 50, "subset": "testing", "annotations": [{"segment": [1, 2], "sentence": ""}]},
    }
}


@pytest.fixture
def save(tmp_path):
    def write(content, encoding="utf-8"):
        path = tmp_path / "steps.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return path

    return write


def one_video(**changes):
    return {"a": {"duration": 9, "timestamps": [[1, 2]], "sentences": ["x"]} | changes}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document",
    [
        ACTIVITYNET,
        [{"video_id": "a", "title": "T-a.mp4", "duration": 100, "step": STEPS}],
        {"database": {"a": DATABASE["database"]["a"]}},
    ],
)
def test_every_form_gives_the_files_own_times_sentences_and_order(save, document, encoding):
    assert read_annotations(save(document, encoding)).videos == {"a": Video("a", 100, EVENTS)}


@pytest.mark.parametrize("ids", ["a", "ab"])
def test_one_video_a_line(save, ids):
    lines = "".join(json.dumps({"video_id": name, "step": STEPS}) + "\r\n\r\n" for name in ids)
    assert read_annotations(save(lines)).videos == {name: Video(name, None, EVENTS) for name in ids}


def test_test_sets_have_no_events(save):
    assert read_annotations(save([{"video_id": "a", "video_duration": 9.5}])).videos == {"a": Video("a", 9.5, ())}
    assert read_annotations(save(["a"])).videos == {"a": Video("a", None, ())}
    assert read_annotations(f"{save(DATABASE)}:testing").videos == {"c": Video("c", 50, ())}


def test_a_subset_is_chosen_in_the_path(save):
    path = save(DATABASE)
    assert list(read_annotations(f"{path}:validation").videos) == ["a"]
    assert list(read_annotations(f"{path}:train").videos) == ["b"]
    with pytest.raises(EventcapError, match=r"several subsets \(testing, training, validation\).*json:validation"):
        read_annotations(path)
    with pytest.raises(EventcapError, match="no subset 'dev'"):
        read_annotations(f"{path}:dev")
    with pytest.raises(EventcapError, match="has no subsets"):
        read_annotations(f"{save(ACTIVITYNET)}:validation")


def test_quirks_are_kept_and_counted_in_one_line(save, caplog):
    spans = [[4, 4], [0, 3], [1, 2], [1, 2], [8, 12]]
    with caplog.at_level(logging.INFO, "eventcap"):
        video = read_annotations(save(one_video(timestamps=spans, sentences=["x"] * 5))).videos["a"]
    assert [[event.start, event.end] for event in video.events] == spans
    [line] = caplog.messages
    assert "1 of zero length, 1 ending after their video, 1 out of order, 2 overlapping, 1 repeated" in line


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (one_video(timestamps=[[3, -2]]), r"video 'a', event 1: the end is negative \(-2 s\)"),
        (one_video(timestamps=[[-1, 2]]), "negative"),
        (one_video(timestamps=[[1, float("nan")]]), "end nan is not a time"),
        (one_video(timestamps=[[True, 2]]), "not a time"),
        (one_video(timestamps=[[1, 10**400]]), "past the limit"),
        (one_video(timestamps=[[1, 2, 3]]), "not a pair"),
        (one_video(sentences=["x", "y"]), "1 'timestamps' and 2 'sentences'"),
        (one_video(sentences=[None]), "caption is missing"),
        (one_video(sentences=[" "]), "caption is empty"),
        (one_video(sentences=["x" * 10_001]), "limit of 10,000"),
        (one_video(duration=0), "above zero"),
        ([{"video_id": "a", "steps": STEPS}], "should be under 'step', but it has 'steps'"),
        ([{"video_id": "a"}, {"video_id": "a"}], "listed twice"),
        ([{"id": "a"}], "entry 1.*'video_id'"),
        ({"results": {"a": [3]}}, "video 'a': 'results' must hold a list of objects"),
        ('{"a": {}, "a": {}}', "'a' appears twice"),
        ('{"a": {', "not valid JSON.*line 1"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
        ("{}", "lists no videos"),
        ("3", "not annotations"),
        (" \n", "empty"),
    ],
)
def test_errors_name_the_file_and_the_cause(save, content, cause):
    with pytest.raises(EventcapError, match=rf"steps\.json.*{cause}"):
        read_annotations(save(content))


def test_an_event_that_ends_before_it_starts_is_kept_and_counted(save, caplog):
    document = one_video(timestamps=[[1, 2], [5.6, 5.1], [6, 8]], sentences=["x"] * 3) | {"b": one_video()["a"]}
    with caplog.at_level(logging.INFO, "eventcap"):
        videos = read_annotations(save(document)).videos
    assert list(videos) == ["a", "b"]
    assert videos["a"].events[1] == Event(5.6, 5.1, "x")
    assert "1 ending before they start (a at 5.6 s)" in caplog.text


def test_faults_are_reported_ten_at_a_time(save):
    with pytest.raises(EventcapError) as caught:
        read_annotations(save(one_video(timestamps=[[-2, 1]] * 30, sentences=["x"] * 30)))
    assert str(caught.value).count("is negative") == 10


def test_a_file_past_the_size_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_BYTES", 10)
    with pytest.raises(EventcapError, match="larger than the limit"):
        read_annotations(save(ACTIVITYNET))


@given(st.integers(0, 360_000_000), st.sampled_from(".,"))
def test_every_spelling_of_a_time_is_the_same_float(milliseconds, mark):
    whole, fraction = milliseconds // 1000, f"{mark}{milliseconds % 1000:03}"
    spellings = [
        f"{whole}{fraction}",
        f"{whole // 60}:{whole % 60:02}{fraction}",
        f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{fraction}",
        f"{whole // 60}m {whole % 60}{fraction}s",
    ]
    assert {parse_time(text, "start") for text in spellings} == {milliseconds / 1000}


@pytest.mark.parametrize(
    "text", ["1:60", "1:75:00", "00:01:23:12", "1:23 PM", "1.2.3", "inf", "1_000", ":", " ", "5ms"]
)
def test_other_spellings_are_refused(text):
    with pytest.raises(FieldError, match="not a time"):
        parse_time(text, "start")


def test_the_real_youmakeup_files(shared):
    train, val, lines = (
        read_annotations(shared / f"data/youmakeup/{name}.json").videos for name in ("train", "val", "val_2019_lines")
    )
    assert (len(train), sum(len(video.events) for video in train.values())) == (1680, 17_752)
    assert val["-2FjMSPITn8"].events[1] == Event(
        170, 201, "Apply concealer on the under-eye area and nose with brush", ("nose", "under-eye")
    )
    assert lines.keys() == val.keys()
    quirks = count_quirks([*train.values(), *val.values()])
    assert (quirks["of zero length"], quirks["ending after their video"]) == (9, 2)
