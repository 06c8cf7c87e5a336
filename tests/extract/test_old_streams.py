"""A stream that version 0.2.0 began keeps its recipe and its way of reading frames."""

import json

import numpy as np
import pytest
from footage import cosines, write_video

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.extract.backbones.downloads import sha256
from eventcap.extract.backbones.registry import Backbone, describe
from eventcap.extract.backbones.weights import find_weights
from eventcap.extract.extractor import Extractor
from eventcap.extract.job import extract
from eventcap.hardware import Hardware

RECIPES_OF_0_2_0 = {
    "swin": (
        '{"details": {"architecture": "swin", "mean": [0.485, 0.456, 0.406], "published": '
        '"microsoft/swin-base-patch4-window7-224/model.safetensors", "std": [0.229, 0.224, 0.225], "view": {"fit": '
        '"squash", "frames": 1, "interpolation": "bicubic", "scaled": 224, "seconds_apart": 0.0, "size": 224}, '
        '"weights_sha256": "abc"}, "dim": 1024, "fps": 1.0, "kind": "backbone"}'
    ),
    "swin-tiny": (
        '{"details": {"architecture": "swin-tiny", "mean": [0.485, 0.456, 0.406], "published": '
        '"timm/swin_tiny_patch4_window7_224.ms_in1k/model.safetensors", "std": [0.229, 0.224, 0.225], "view": {"fit":'
        ' "short", "frames": 1, "interpolation": "bicubic", "scaled": 248, "seconds_apart": 0.0, "size": 224}, '
        '"weights_sha256": "abc"}, "dim": 768, "fps": 1.0, "kind": "backbone"}'
    ),
    "i3d": (
        '{"details": {"architecture": "i3d", "mean": [0.45, 0.45, 0.45], "published": '
        '"https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/I3D_8x8_R50.pyth", "std": [0.225, 0.225, '
        '0.225], "view": {"fit": "short", "frames": 8, "interpolation": "bilinear", "scaled": 256, "seconds_apart": '
        '0.26666666666666666, "size": 224}, "weights_sha256": "abc"}, "dim": 2048, "fps": 1.0, "kind": "backbone"}'
    ),
    "resnet18": (
        '{"details": {"architecture": "resnet18.a1_in1k", "mean": [0.485, 0.456, 0.406], "published": '
        '"timm/resnet18.a1_in1k/model.safetensors", "std": [0.229, 0.224, 0.225], "view": {"fit": "short", "frames": '
        '1, "interpolation": "bicubic", "scaled": 235, "seconds_apart": 0.0, "size": 224}, "weights_sha256": "abc"}, '
        '"dim": 512, "fps": 1.0, "kind": "backbone"}'
    ),
}


@pytest.mark.parametrize("name", RECIPES_OF_0_2_0)
def test_old_recipes_are_stored_again_byte_for_byte(name):
    backbone = Backbone.from_recipe(name, Recipe.from_json(RECIPES_OF_0_2_0[name]))
    assert backbone.recipe(1, "abc").to_json() == RECIPES_OF_0_2_0[name]


@pytest.mark.parametrize("name", RECIPES_OF_0_2_0)
def test_new_recipes_differ_only_where_their_rows_may(name):
    expected = json.loads(RECIPES_OF_0_2_0[name])
    expected["details"] |= {"clock": "player", "colours": "player"}
    if name == "swin-tiny":
        expected["details"]["view"] |= {"scaled": 224, "fit": "squash"}
    assert json.loads(describe(name).recipe(1, "abc").to_json()) == expected


@pytest.fixture
def late(tmp_path):
    return write_video(tmp_path / "late.mp4", range(60), start=30, audio_seconds=4)


@pytest.fixture
def old_cache(tmp_path):
    checksum = sha256(find_weights("swin-tiny", describe("swin-tiny")))
    recipe = Recipe.from_json(RECIPES_OF_0_2_0["swin-tiny"].replace('"abc"', f'"{checksum}"'))
    cache = FeatureCache(tmp_path / "old")
    cache.write("swin-tiny", "earlier", np.ones((1, 768), np.float32), duration=1, source="", recipe=recipe)
    return cache


def test_an_old_cache_goes_on_as_it_began_and_its_new_streams_keep_in_step(old_cache, late):
    recipe = old_cache.recipe("swin-tiny")
    extract([late], old_cache, ["swin-tiny", "resnet18"])
    assert old_cache.entry("swin-tiny", "late").recipe == recipe
    assert [old_cache.entry(stream, "late").duration for stream in old_cache.streams()] == [2, 2]


def test_a_new_cache_can_be_filled_for_an_old_run(old_cache, late, tmp_path):
    recipes = {"swin-tiny": old_cache.recipe("swin-tiny")}
    extract([late], tmp_path / "new", recipes=recipes)
    entry = FeatureCache(tmp_path / "new").entry("swin-tiny", "late")
    assert (entry.recipe, entry.rows) == (recipes["swin-tiny"], 2)


def test_captioning_follows_each_recipe(old_cache, late, tmp_path):
    new_cache = FeatureCache(tmp_path / "new")
    caches = {"old": old_cache, "new": new_cache}
    for cache in caches.values():
        extract([late], cache, ["swin-tiny"])
    recipes = {name: cache.recipe("swin-tiny") for name, cache in caches.items()}
    features = Extractor.from_recipes(recipes, weights={}, hardware=Hardware.choose()).features(late)
    assert [len(features[name].values) for name in caches] == [2, 4]
    for name, cache in caches.items():
        assert cosines(features[name].values, cache.read("swin-tiny", "late").values).min() >= 0.999
    assert cosines(features["old"].values, features["new"].values[1:3]).max() < 0.999
