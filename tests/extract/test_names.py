"""Files of one name in several folders each keep their own features."""

import os
import shutil
import sys

import pytest
import torch
from footage import WHOLE, assert_same_cache, write_blotches

import eventcap
from eventcap.cache.exporting import export_features
from eventcap.cache.importing import import_features
from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError
from eventcap.extract.job import extract


class Means(torch.nn.Module):
    view = WHOLE

    def forward(self, pictures):
        return pictures.mean((2, 3))


@pytest.fixture
def days(tmp_path):
    """The clip of day n lasts n seconds."""
    for day in (1, 2, 3):
        (tmp_path / f"days/day{day}").mkdir(parents=True)
        write_blotches(tmp_path / f"days/day{day}/clip.mp4", day, seed=day)
    return tmp_path / "days"


def lengths_after(*paths, cache, **options):
    summary = extract(paths, cache, [f"{__file__}:Means"], **options)
    assert not summary.failures
    cache = FeatureCache(cache)
    return {video: cache.entry("means", video).rows for video in cache.videos("means")}


def test_ids_take_their_folders_and_keep_them(days, tmp_path):
    both = {"day1/clip": 1, "day2/clip": 2}
    assert lengths_after(days / "day1", days / "day2", cache=tmp_path / "cache") == both
    assert lengths_after(days / "day2/clip.mp4", cache=tmp_path / "cache") == both
    assert lengths_after(days / "day3", cache=tmp_path / "cache") == both | {"day3/clip": 3}
    moved = shutil.move(days, tmp_path / "moved")
    assert not extract([moved], tmp_path / "cache", [f"{__file__}:Means"]).extracted


def test_a_later_job_does_not_replace_a_namesakes_features(days, tmp_path):
    assert lengths_after(days / "day1", cache=tmp_path / "cache") == {"clip": 1}
    assert lengths_after(days / "day2", cache=tmp_path / "cache") == {"clip": 1, "day2/clip": 2}


def test_an_edited_video_replaces_its_own_features(days, tmp_path):
    lengths_after(days / "day1", cache=tmp_path / "one")
    lengths_after(days / "day1", days / "day2", cache=tmp_path / "two")
    write_blotches(days / "day1/clip.mp4", 4, seed=0)
    assert lengths_after(days / "day1", cache=tmp_path / "one") == {"clip": 4}
    assert lengths_after(days / "day1", cache=tmp_path / "two") == {"day1/clip": 4, "day2/clip": 2}


def test_a_table_names_them_by_their_paths(days, tmp_path):
    table = tmp_path / "steps.csv"
    table.write_text("video,start,end,caption\nday1/clip.mp4,0,1,stir\nday3/clip.mp4,0,2,pour\n")
    assert lengths_after(days, cache=tmp_path / "cache", annotations=[table]) == {"day1/clip": 1, "day3/clip": 3}


def test_such_ids_survive_export_and_import(days, tmp_path):
    lengths = lengths_after(days, cache=tmp_path / "cache")
    export_features("means", tmp_path / "means.h5", tmp_path / "cache")
    import_features(tmp_path / "means.h5", tmp_path / "other", name="means")
    other = FeatureCache(tmp_path / "other")
    assert {video: other.entry("means", video).rows for video in other.videos("means")} == lengths


@pytest.mark.parametrize("video_id", ["../clip", "/clip", "day1//clip", "day1/../../clip", "day1/"])
def test_no_id_leads_out_of_its_stream(tmp_path, video_id):
    with pytest.raises(EventcapError, match="cannot be a video id"):
        FeatureCache(tmp_path).path("means", video_id)


def test_a_run_on_such_videos_and_a_plugged_in_backbone_captions_and_extracts_them(cli, days, tmp_path):
    table = tmp_path / "steps.csv"
    table.write_text("video,start,end,caption\n" + "".join(f"day{n}/clip.mp4,0,1,stir the rice\n" for n in (1, 2, 3)))
    lengths = lengths_after(days, cache=tmp_path / "cache")
    settings = {"epochs": 1, "width": 32, "caption_width": 32, "concepts": False}
    eventcap.train(table, tmp_path / "cache", tmp_path / "run", settings=settings)

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}}
    assert "--plugin" in cli("caption", days, "--run", "run", expect=1, **options).stderr
    cli("caption", days, "--run", "run", "--plugin", __file__, "--out", "out", **options)
    written = {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.json")}
    assert written == {f"{video}.json" for video in lengths}
    cli("extract", days, "--cache", "again", "--run", "run", "--backbone", f"{__file__}:Means", **options)
    assert_same_cache(FeatureCache(tmp_path / "again"), FeatureCache(tmp_path / "cache"))
