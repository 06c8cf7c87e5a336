import json
import shutil

import h5py
import numpy as np
import pytest

from eventcap.cache.checking import check_cache
from eventcap.cache.exporting import export_features
from eventcap.cache.importing import import_features
from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError

ROWS = {"a": 20, "b_rgb": 40, "c": 60}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "features").mkdir()
    for name, rows in ROWS.items():
        np.save(tmp_path / "features" / name, np.random.default_rng(rows).random((rows, 4), np.float32))
    return tmp_path / "features"


@pytest.fixture
def cache(tmp_path, source):
    cache = FeatureCache(tmp_path / "cache")
    import_features(source, cache, "s", fps=2)
    return cache


def test_import_then_check_finds_a_wrong_rate(cli, tmp_path, source):
    annotations = tmp_path / "val.json"
    annotations.write_text(json.dumps({name: {"duration": rows / 2} for name, rows in ROWS.items()}))
    wrong, right = (("--cache", tmp_path / name, "--annotations", annotations) for name in ("wrong", "right"))
    assert "--fps 2" in cli("import-features", source, "--name", "s", *wrong, expect=1).stderr
    assert not (tmp_path / "wrong").exists()
    assert "a lasts 20.0 s" in cli("import-features", source, "--name", "s", *wrong[:2]).stderr
    assert "a wrong rate" in cli("check", *wrong, expect=1).stderr
    assert cli("import-features", source, "--name", "s", "--fps", 2, *right).stdout == "s: 3 imported\n"
    assert "val.json: 3 of 3 videos" in cli("check", *right).stdout


def test_a_failed_video_gives_exit_one_and_keeps_the_others(cli, cache, source):
    np.save(source / "bad", np.full((2, 4), np.nan))
    done = cli("import-features", source, "--cache", cache.directory, "--name", "s", "--fps", 2, expect=1)
    assert done.stdout == "s: 0 imported, 3 unchanged, 1 failed\n"
    assert "bad.npy: NaN" in done.stderr


def test_an_export_is_plain_hdf5_and_imports_again_at_its_own_rate(cli, tmp_path, cache, source):
    out = tmp_path / "s.hdf5"
    cli("export-features", "s", out, "--cache", cache.directory)
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["c"], np.load(source / "c.npy"))
        assert dict(file["c"].attrs) == {"fps": 2, "duration": 30}
    other = FeatureCache(tmp_path / "other")
    import_features(out, other, "s")
    assert [other.entry("s", name) for name in ROWS] == [cache.entry("s", name) for name in ROWS]
    with pytest.raises(EventcapError, match="exported at 2 rows a second"):
        import_features(out, other, "t", fps=1)


def test_an_export_overwrites_only_an_export(tmp_path, cache):
    assert export_features("s", tmp_path / "s.hdf5", cache) == export_features("s", tmp_path / "s.hdf5", cache) == 3
    theirs = shutil.copy(cache.path("s", "a"), tmp_path / "theirs.hdf5")
    with pytest.raises(EventcapError, match="not an earlier export"):
        export_features("s", theirs, cache)
    with pytest.raises(EventcapError, match="for streams only"):
        export_features("s", cache.path("s", "all"), cache)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file["features"].write_direct(np.full((20, 4), np.nan)), "NaN"),
        (lambda file: file["features"].write_direct(np.zeros((20, 4))), "changed since they were imported"),
        (lambda file: file.attrs.update(duration=99.0), "20 rows do not fit 99 s"),
        (lambda file: file.attrs.update(recipe=file.attrs["recipe"].replace("imported", "backbone")), "mix recipes"),
        (lambda file: file.pop("features"), "damaged"),
    ],
)
def test_check_names_the_one_faulty_file(cache, change, cause):
    with h5py.File(cache.path("s", "a"), "r+") as file:
        change(file)
    report = check_cache(cache)
    [problem] = report.problems
    assert "a.h5" in problem
    assert cause in problem
    assert report.findings[0].startswith("s: 2 of 3 videos")


def test_check_compares_streams_and_refuses_an_empty_cache(tmp_path, cache, source):
    import_features(source, cache, "t", fps=1)
    [problem] = check_cache(cache).problems
    assert "a wrong rate" in problem
    with pytest.raises(EventcapError, match="no such folder"):
        check_cache(str(tmp_path / "typo"))
