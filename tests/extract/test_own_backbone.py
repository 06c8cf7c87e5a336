"""A backbone from the user's own file."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from footage import assert_same_cache, write_video

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError, UsageError
from eventcap.extract.extractor import Extractor
from eventcap.extract.job import extract
from eventcap.hardware import Hardware
from eventcap.video.pictures import View

NAME = f"{__file__}:Colours"


class Colours(torch.nn.Module):
    view = View(size=32, scaled=32, fit="squash", interpolation="bilinear")
    mean = (0, 0, 0)
    std = (1, 1, 1)

    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(255.0))

    def forward(self, pictures):
        return self.gain * pictures.mean((2, 3))


class Unpooled(Colours):
    def forward(self, pictures):
        return pictures


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos").mkdir()
    for name, colour in {"red": (200, 20, 20), "blue": (20, 20, 200)}.items():
        picture = np.full((96, 128, 3), colour, np.uint8)
        write_video(tmp_path / f"videos/{name}.mp4", range(2), rate=1, draw=lambda _, picture=picture: picture)
    return tmp_path / "videos"


@pytest.fixture
def cache(videos, tmp_path):
    extract([str(videos)], str(tmp_path / "cache"), [NAME])
    return FeatureCache(tmp_path / "cache")


def captioning(recipe, **weights):
    return Extractor.from_recipes({"colours": recipe}, weights=weights, hardware=Hardware.choose())


def test_it_fills_a_stream_and_serves_captioning(videos, cache):
    np.testing.assert_allclose(cache.read("colours", "red").values, [[200, 20, 20]] * 2, atol=3)
    features = captioning(cache.recipe("colours")).features(videos / "blue.mp4")
    np.testing.assert_allclose(features["colours"].values, cache.read("colours", "blue").values)


def test_it_runs_from_the_command_line_on_two_workers(cli, videos, cache, tmp_path):
    path = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # this file imports the tests' helpers
    cli("extract", videos, "--cache", tmp_path / "other", "--backbone", NAME, "--jobs", 2, env=path)
    assert_same_cache(FeatureCache(tmp_path / "other"), cache)


def test_its_weights_may_come_from_a_file_and_are_remembered(videos, cache, tmp_path):
    torch.save({"gain": torch.tensor(2.55)}, tmp_path / "tuned.pt")
    tuned = FeatureCache(tmp_path / "tuned")
    extract([videos], tuned, [NAME], weights={"colours": tmp_path / "tuned.pt"})
    np.testing.assert_allclose(tuned.read("colours", "red").values[0], [2, 0.2, 0.2], atol=0.03)
    with pytest.raises(EventcapError, match="made with other weights"):
        captioning(tuned.recipe("colours"))


def test_a_stored_recipe_runs_nothing_that_the_user_did_not_name(cache, tmp_path, monkeypatch):
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    recipe = cache.recipe("colours")
    assert recipe.details["architecture"] == f"{Path(__file__).stem}:Colours"
    refusals = {"theirs:Net": "--plugin", f"{tmp_path}/theirs.py:Net": "--plugin", "sys:exit": "must be a subclass"}
    for architecture, message in refusals.items():
        with pytest.raises(EventcapError, match=message):
            captioning(replace(recipe, details={**recipe.details, "architecture": architecture}))
    assert "theirs" not in sys.modules and not (tmp_path / "ran").exists()


def test_a_network_that_gives_no_rows_is_refused(videos, tmp_path):
    with pytest.raises(UsageError, match="one row for each picture"):
        extract([videos], tmp_path / "cache", [f"{__file__}:Unpooled"])
