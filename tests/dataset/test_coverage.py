import shutil
from pathlib import Path

import numpy as np
import pytest

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.records import Video
from eventcap.dataset.annotations import Annotations, read_annotations
from eventcap.dataset.coverage import find_cached


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(tmp_path / "cache")


def fill(cache, stream, durations, kind="imported", fps=1):
    for name, duration in durations.items():
        values = np.ones((max(1, round(duration * fps)), 2), np.float32)
        cache.write(stream, name, values, duration=duration, source=f"{stream}/{name}", recipe=Recipe(kind, fps, 2))


def annotated(**durations):
    return Annotations(Path("val.json"), {name: Video(name, duration, ()) for name, duration in durations.items()})


def test_other_spellings_are_found_and_the_best_duration_is_taken(cache):
    fill(cache, "rgb", {"v_a": 10, "Title [b]": 20})
    fill(cache, "swin", {"a": 10.4, "b": 20.4}, "backbone")
    imported = find_cached(annotated(a=9.5, b=None), cache, ["rgb"], skip_missing=False)
    assert [video.duration for video in imported.videos] == [9.5, 20]
    both = find_cached(annotated(a=9.5, b=None), cache, ["rgb", "swin"], skip_missing=False)
    assert [video.duration for video in both.videos] == [10.4, 20.4]
    assert both.videos[1].cache_ids == {"rgb": "Title [b]", "swin": "b"}
    assert both.videos[1].sources == {"rgb": "rgb/Title [b]", "swin": "swin/b"}


@pytest.mark.parametrize(
    ("cached", "stated", "fps", "usable"),
    [(12, 10, 1, True), (13, 10.9, 1, False), (1020, 1000, 1, True), (979, 1000, 1, False), (12, 15.5, 0.25, True)],
)
def test_the_tolerance_is_two_seconds_two_percent_or_one_imported_row(cache, cached, stated, fps, usable):
    fill(cache, "rgb", {"a": cached, "b": 8}, fps=fps)
    coverage = find_cached(annotated(a=stated, b=8), cache, ["rgb"], skip_missing=True)
    assert coverage.describe() == f"{1 + usable} of 2 videos"


def test_missing_videos_stop_a_command_with_ids_and_causes(cache):
    fill(cache, "rgb", {"a": 10, "short": 5, "one [tied]": 10, "two [tied]": 10, "cut": 10})
    cache.path("rgb", "cut").write_bytes(b"cut")
    with pytest.raises(EventcapError) as caught:
        find_cached(annotated(a=10, gone=10, short=10, tied=10, cut=10), cache, ["rgb"], skip_missing=False)
    for part in (
        "4 of 5",
        "Damaged files in 'rgb': cut",
        "'rgb': gone",
        "short (5.0 s cached, 10.0 s",
        "one [tied] or two [tied]",
        "--skip-missing",
    ):
        assert part in str(caught.value)
    assert "constant" not in str(caught.value)


@pytest.mark.parametrize(("factor", "cause"), [(0.5, "constant .*wrong rate.*--fps 2"), (60, "as Excel reads")])
def test_a_constant_ratio_is_explained_and_cannot_be_skipped(cache, factor, cause):
    fill(cache, "rgb", {"a": 20, "b": 60})
    with pytest.raises(EventcapError, match=cause):
        find_cached(annotated(a=20 * factor, b=60 * factor), cache, ["rgb"], skip_missing=True)


def test_without_a_stated_duration_streams_must_agree(cache):
    fill(cache, "rgb", {"a": 20})
    fill(cache, "swin", {"a": 10}, "backbone")
    with pytest.raises(EventcapError, match=r"'rgb': a \(20.0 s cached, 10.0 s in another stream"):
        find_cached(annotated(a=None), cache, ["rgb", "swin"], skip_missing=False)


def test_a_file_copied_from_another_stream_is_refused(cache):
    fill(cache, "rgb", {"a": 10})
    fill(cache, "fast", {"b": 10}, fps=2)
    shutil.copy(cache.path("fast", "b"), cache.path("rgb", "b"))
    with pytest.raises(EventcapError, match="cannot mix recipes"):
        find_cached(annotated(a=10, b=10), cache, ["rgb"], skip_missing=True)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("A.MP4,1:23:00,1:40:00,x", r"row 2: the start \(4980 s\) is past the end.*Excel"),
        ("a,130,140,x", r"row 2: the start \(130 s\) is past .*\(120 s\)\.$"),
        ("b,1,2,x\nB,1,2,x", r"Ambiguous.*\(B or b\)"),
    ],
)
def test_a_table_is_checked_against_the_cache(cache, tmp_path, rows, cause):
    fill(cache, "swin", {"a": 120, "b": 10, "B": 10}, "backbone")
    if "B" in rows and len(cache.videos("swin")) < 3:
        pytest.skip("this file system ignores letter case")
    (tmp_path / "steps.csv").write_text(f"video,start,end,caption\n{rows}")
    with pytest.raises(EventcapError, match=cause):
        find_cached(read_annotations(tmp_path / "steps.csv"), cache, ["swin"], skip_missing=True)
