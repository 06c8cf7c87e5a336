"""A corpus may be imported in parts, but two extractors' features never meet unnoticed."""

import json

import h5py
import numpy as np
import pytest

import eventcap
from eventcap.cache.importing import import_features
from eventcap.cache.profiles import compare, make_profile
from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError

WIDTH = 128


def extractor(seed, scale=1.0, pattern=1.0):
    columns = pattern * np.random.default_rng(seed).normal(size=WIDTH)

    def features(name):
        random = np.random.default_rng([seed, *name.encode()])
        return scale * (
            columns + 0.5 * random.normal(size=WIDTH) + random.normal(size=(random.integers(20, 40), WIDTH))
        )

    return features


@pytest.fixture
def bring(tmp_path):
    def run(features, names, cache="cache", **options):
        folder = tmp_path / f"part{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        for name in names:
            np.save(folder / name, features(name))
        return import_features(folder, tmp_path / cache, "s", **options)

    return run


def test_parts_of_one_corpus_join_without_a_word(bring, caplog):
    bring(extractor(0), "abc")
    assert bring(extractor(0), "d").imported == ["d"]
    assert bring(lambda name: extractor(0)(name).astype(np.float16), "ab").replaced == ["a", "b"]
    assert not caplog.records


@pytest.mark.parametrize(
    ("other", "evidence"),
    [
        (extractor(1), "means are unrelated"),
        (extractor(0, scale=0.1), "typical size"),
        (lambda name: extractor(0)(name).clip(0), "negative"),
    ],
)
@pytest.mark.parametrize("names", ["d", "ab", "abcde"])
def test_another_extractor_is_refused_unless_vouched_for(bring, tmp_path, other, evidence, names):
    bring(extractor(0), "abc")
    before = {path: path.read_bytes() for path in (tmp_path / "cache/s").iterdir()}
    with pytest.raises(EventcapError, match=f"another source.*{evidence}"):
        bring(other, names)
    assert {path: path.read_bytes() for path in (tmp_path / "cache/s").iterdir()} == before
    assert not bring(other, names, same_source=True).failures


def test_features_with_no_pattern_are_told_by_shared_videos_or_warned_of(bring, caplog):
    bring(extractor(0, pattern=0), "abc")
    bring(extractor(0, pattern=0), "cd")
    assert not caplog.records
    with pytest.raises(EventcapError, match="the same videos have other values"):
        bring(extractor(1, pattern=0), "ab")
    assert bring(extractor(1, pattern=0), "ef").imported == ["e", "f"]
    assert "nothing shows" in caplog.text


def test_real_features_of_each_recipe_match_the_others_and_not_a_shuffle_of_their_columns(shared):
    files = sorted((shared / "data/captaincook4d/features").glob("*.npy"))
    known = make_profile(map(np.load, files[:8]), {})
    shuffle = np.random.default_rng(0).permutation(768)
    for values in map(np.load, files[8:]):
        assert compare(known, make_profile([values], {}))[0] is True
        assert compare(known, make_profile([values[:, shuffle]], {}))[0] is False


def test_a_run_takes_more_features_of_its_source_and_no_others(bring, tmp_path, caplog):
    def annotate(names):
        steps = {"duration": 50, "timestamps": [[5, 20], [25, 45]], "sentences": ["stir the soup", "chop onions"]}
        (tmp_path / f"{names}.json").write_text(json.dumps(dict.fromkeys(names, steps)))
        return tmp_path / f"{names}.json"

    def brought(features, names, cache, **options):
        bring(features, names, cache, fps="per-video", annotations=annotate(names), **options)
        return {"cache": tmp_path / cache, "annotations": annotate(names)}

    run = tmp_path / "run"
    corpus = brought(extractor(0), "abcd", "cache")
    eventcap.build_concepts(**corpus)
    assert eventcap.check_cache(**corpus).problems == []
    assert FeatureCache(corpus["cache"]).read("concepts", "a").fps == len(extractor(0)("a")) / 50
    eventcap.train(**corpus, run=run, settings={"epochs": 1, "width": 32, "caption_width": 32, "validations": 1})
    caplog.clear()
    events = eventcap.predict(run, **brought(extractor(0), "xy", "test"))
    assert eventcap.load(run).caption({"s": FeatureCache(tmp_path / "test").read("s", "x")}) == events["x"]
    assert not caplog.records
    with pytest.raises(EventcapError, match="another source than those the run was trained on"):
        eventcap.predict(run, **brought(extractor(1), "xy", "other"))
    assert eventcap.predict(run, **brought(extractor(1), "xy", "other", same_source=True)).keys() == {"x", "y"}
    assert "nothing shows" in caplog.text


def test_other_programs_files_in_a_cache_are_left_alone(bring, tmp_path):
    theirs = tmp_path / "cache/s/a.h5"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    with pytest.raises(EventcapError, match="not a stream's"):
        bring(extractor(0), "a")
    theirs.unlink()
    bring(extractor(0), "b")
    with h5py.File(theirs, "w") as file:
        file["mine"] = 1
    before = theirs.read_bytes()
    assert "did not write" in bring(extractor(0), "a").failures[0]
    assert theirs.read_bytes() == before


def test_ids_that_a_disk_takes_for_one_name_do_not_replace_each_other(bring, tmp_path):
    bring(extractor(0), "a")
    cache = FeatureCache(tmp_path / "cache")
    if not cache.path("s", "A").exists():  # a link stands in for a disk that ignores letter case
        cache.path("s", "A").hardlink_to(cache.path("s", "a"))
    assert "for one file name" in bring(extractor(0), "A").failures[0]
