"""A recipe is stored as 0.2.0 stored it, to the byte."""

import h5py
import numpy as np

from eventcap.core.cache import FeatureCache, Recipe


def test_a_recipe_is_stored_in_the_released_form(tmp_path):
    recipe = Recipe("backbone", 2, 4, {"view": {"size": 224, "crop": None}, "mean": (0.5, 0.25), "name": "é"})
    stored = (
        '{"details": {"mean": [0.5, 0.25], "name": "\\u00e9", "view": {"crop": null, "size": 224}}, '
        '"dim": 4, "fps": 2.0, "kind": "backbone"}'
    )
    FeatureCache(tmp_path).write("s", "a", np.ones((2, 4)), duration=1, source="a", recipe=recipe)
    with h5py.File(tmp_path / "s/a.h5") as file:
        assert file.attrs["recipe"] == stored
    assert Recipe.from_json(stored) == recipe


def test_a_streams_marker_keeps_its_released_name(tmp_path):
    FeatureCache(tmp_path).write("s", "a", np.ones((1, 24)), duration=1, source="a", recipe=Recipe("imported", 1, 24))
    marker = tmp_path / "s/.recipe-2795330e6cfcf406.json"
    assert marker.read_text() == '{"details": {}, "dim": 24, "fps": 1.0, "kind": "imported"}'
