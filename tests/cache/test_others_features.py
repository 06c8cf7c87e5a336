"""Features as other tools leave them: resized, transposed, padded, or saved by PyTorch."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from eventcap.cache.checking import check_cache
from eventcap.cache.exporting import export_features
from eventcap.cache.importing import import_features
from eventcap.concepts.stream import build_concepts
from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError, UsageError
from eventcap.dataset.annotations import read_annotations
from eventcap.dataset.coverage import find_cached

DURATIONS = {"a": 40.0, "b": 75.0, "c": 130.0}
A = np.arange(1, 25, dtype=np.float32).reshape(6, 4)
B = np.arange(1, 33, dtype=np.float32).reshape(8, 4)


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(tmp_path / "cache")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "features").mkdir()
    return tmp_path / "features"


@pytest.fixture
def timed(tmp_path):
    videos = {
        name: {"duration": end, "timestamps": [[1, end - 1]], "sentences": ["x"]} for name, end in DURATIONS.items()
    }
    (tmp_path / "timed.json").write_text(json.dumps(videos))
    return tmp_path / "timed.json"


@pytest.fixture
def steps(tmp_path):
    rows = "".join(f"{name},1,{end - 1},stir\n" for name, end in DURATIONS.items())
    (tmp_path / "steps.csv").write_text(f"video,start,end,caption\n{rows}")
    return tmp_path / "steps.csv"


def save(source, rows):
    for name, count in rows.items():
        np.save(source / name, np.random.default_rng(list(name.encode())).normal(size=(int(count), 16)))


def held(cache):
    return {name: cache.read("s", name).values.tolist() for name in cache.videos("s")}


@pytest.mark.parametrize("rows", [{"v_a": 100, "v_b": 100, "v_c": 100}, {"a": 75, "b": 117, "c": 487}])
def test_a_rate_for_each_video_survives_a_rerun_and_an_export(cache, source, timed, steps, tmp_path, rows):
    save(source, rows)
    import_features(source, cache, "s", fps="per-video", annotations=timed)
    assert len(import_features(source, cache, "s", fps="per-video", annotations=timed).unchanged) == 3
    export_features("s", tmp_path / "s.hdf5", cache)
    import_features(tmp_path / "s.hdf5", cache, "t")
    for (name, duration), count in zip(DURATIONS.items(), rows.values(), strict=True):
        for features in (cache.read("s", name), cache.read("t", name)):
            assert (len(features.values), features.duration, features.fps) == (count, duration, count / duration)
    assert check_cache(cache, [timed, steps]).problems == []


def test_fixed_rows_are_never_taken_for_seconds(cache, source, timed, steps, caplog):
    save(source, dict.fromkeys(DURATIONS, 100))
    for annotations in (steps, ()):
        with pytest.raises(EventcapError, match="needs each video's duration"):
            import_features(source, cache, "s", fps="per-video", annotations=annotations)
    for annotations in (steps, timed):
        with pytest.raises(EventcapError, match=r"same number of rows.*per-video"):
            import_features(source, cache, "s", annotations=annotations)
    assert not cache.directory.exists()

    import_features(source, cache, "s")
    assert "every video has 100 rows" in caplog.text
    [problem] = check_cache(cache, steps).problems
    assert "c (100.0 s of features, events until 129.0 s)" in problem
    with pytest.raises(EventcapError, match="3 of 3 videos are missing"):
        find_cached(read_annotations(steps), cache, ["s"], skip_missing=True)


def test_a_wrong_rate_shows_in_the_events(cache, source, steps, caplog):
    save(source, {name: 2 * seconds for name, seconds in DURATIONS.items()})
    with pytest.raises(EventcapError, match="Events end after their features"):
        import_features(source, cache, "s", fps=30, annotations=steps)
    import_features(source, cache, "right", fps="30/15", annotations=steps)
    assert "--fps too low" not in caplog.text
    import_features(source, cache, "slow", annotations=steps)
    assert "--fps too low" in caplog.text


def test_a_wrong_rate_shows_in_timestamps_and_in_extracted_streams(cache, source):
    save(source, {"a_rgb": 20, "b_rgb": 30})
    for name, rows in (("a", 20), ("b", 30)):
        np.save(source / f"{name}_timestamps_ms", 2560 * np.arange(rows))
    with pytest.raises(EventcapError, match=r"--fps 0\.391"):
        import_features(source, cache, "s")
    for name, seconds in (("a", 10), ("b", 15)):
        (source / f"{name}_timestamps_ms.npy").unlink()
        cache.write("swin", name, A, duration=seconds, source=name, recipe=Recipe("backbone", 1, 4))
    with pytest.raises(EventcapError, match="--fps 2"):
        import_features(source, cache, "s")


def test_events_past_a_measured_end_fail_check_but_not_training(cache, steps):
    for name in DURATIONS:
        cache.write("swin", name, np.ones((100, 4)), duration=100, source=name, recipe=Recipe("backbone", 1, 4))
    [problem] = check_cache(cache, steps).problems
    assert "events until 129.0 s" in problem
    assert len(find_cached(read_annotations(steps), cache, ["swin"], skip_missing=False).videos) == 3


@pytest.mark.parametrize("shape", [(2048, 20), (1, 1024, 128), (768, 3000)])
def test_an_array_that_may_be_transposed_is_asked_about(cache, source, shape):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float16)
    np.save(source / "kitchen", values)
    with pytest.raises(EventcapError, match=r"which axis .* is time"):
        import_features(source, cache, "s", fps=15)
    assert not cache.directory.exists()
    for axis, expected in enumerate([values.squeeze(), values.squeeze().T]):
        import_features(source, cache, f"axis{axis}", fps=15, time_axis=axis)
        np.testing.assert_array_equal(cache.read(f"axis{axis}", "kitchen").values, expected, strict=True)
    assert check_cache(cache).findings[1].startswith("axis1: 1 of 1 videos are sound")


def test_namesakes_in_two_folders_are_imported_and_get_concepts_twice(cache, source, tmp_path):
    for day, values in (("day1", A), ("day2", B)):
        (source / day).mkdir()
        np.save(source / day / "clip_rgb", values)
    steps = tmp_path / "steps.csv"
    steps.write_text("video,start,end,caption\nday1/clip.mp4,1,5,stir soup\nday2/clip.mp4,1,7,chop onions\n")
    import_features(source, cache, "s", annotations=steps)
    assert held(cache) == {"day1/clip": A.tolist(), "day2/clip": B.tolist()}
    for _ in range(2):
        build_concepts(steps, cache)
    assert cache.videos("concepts") == cache.videos("s")
    assert check_cache(cache, steps).problems == []


def padded(values, filler=0.0):
    return np.vstack([values, np.full((10 - len(values), 4), filler, np.float32)])


REAL = np.arange(10) < 6


@pytest.mark.parametrize(
    ("values", "beside"),
    [
        (padded(A), {"mask": REAL}),
        (padded(A), {"mask": ~REAL}),
        (padded(A)[None], {"attention_mask": REAL[None].astype(int), "text_mask": np.ones(3)}),
        (padded(A, 7), {"padding_mask": ~REAL}),
        (padded(A, np.nan), {"valid": REAL[:, None]}),
        (padded(A), {"mask": padded(A) > 0}),
        (padded(A[::-1])[::-1], {"mask": REAL[::-1]}),
        (padded(A, 7), {"length": 6}),
        (A, {"length": 3, "mask": np.zeros(6)}),
        (A, {"length": 3}),
    ],
)
def test_padding_is_dropped(cache, source, values, beside):
    np.savez(source / "a", features=values, **beside)
    assert not import_features(source, cache, "s").failures
    assert held(cache) == {"a": A.tolist()}


def test_a_mask_in_a_file_of_its_own_and_a_video_named_like_one(cache, source):
    for name, values in {"a": padded(A), "a_mask": REAL, "face_mask": B}.items():
        np.save(source / name, values)
    import_features(source, cache, "s")
    assert held(cache) == {"a": A.tolist(), "face_mask": B.tolist()}


@pytest.mark.parametrize(
    ("mask", "cause"), [(np.arange(10) % 2, "unbroken"), (~REAL, "unclear whether"), (REAL[:7], "does not fit 10 rows")]
)
def test_a_mask_that_cannot_be_followed_fails_its_video(cache, source, mask, cause):
    np.savez(source / "a", features=padded(A, 7), mask=mask)
    [failure] = import_features(source, cache, "s").failures
    assert cause in failure


@pytest.mark.parametrize(
    "form",
    [
        lambda tensor: tensor.requires_grad_(),
        lambda tensor: tensor.bfloat16()[None],
        lambda tensor: list(tensor),
        lambda tensor: {
            "feats": torch.cat([tensor, 0 * tensor]),
            "mask": [1] * len(tensor) + [0] * len(tensor),
            "id": "x",
        },
    ],
)
def test_a_pytorch_file_a_video(cache, source, form):
    torch.save(form(torch.tensor(A)), source / "a.pt")
    torch.save(form(torch.tensor(B)), source / "b.mp4.pth")
    assert not import_features(source, cache, "s").failures
    assert held(cache) == {"a": A.tolist(), "b": B.tolist()}


@pytest.mark.parametrize("form", [torch.tensor, lambda values: {"rgb": torch.tensor(values), "fps": 25}])
def test_one_pytorch_file_of_all_videos(cache, tmp_path, form):
    torch.save({"a": form(A), "b": form(B)}, tmp_path / "all.pth")
    import_features(tmp_path / "all.pth", cache, "s")
    assert held(cache) == {"a": A.tolist(), "b": B.tolist()}


def test_a_pytorch_file_runs_no_code(cache, source):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(source / "made"), "w")

    torch.save(MakesAFile(), source / "a.pt")
    [failure] = import_features(source, cache, "s").failures
    assert "only tensors" in failure
    assert not (source / "made").exists()


def test_other_files_need_no_torch(cache, source):
    np.save(source / "a", A)
    program = (
        "import sys, eventcap.cache.importing as i; i.import_features(*sys.argv[1:]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, source, cache, "s"], check=True)


@pytest.mark.parametrize("options", [{"fps": "fast"}, {"fps": "1/0"}, {"fps": "1,5"}, {"time_axis": 2}])
def test_wrong_usage(cache, source, options):
    with pytest.raises(UsageError):
        import_features(source, cache, "s", **options)
