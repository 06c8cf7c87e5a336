import h5py
import numpy as np
import pytest

from eventcap.cache.importing import import_features
from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError, UsageError

A = np.arange(24, dtype=np.float16).reshape(6, 4)
B = -np.arange(32, dtype=np.float16).reshape(8, 4)


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(tmp_path / "cache")


@pytest.fixture
def folder(tmp_path):
    def save(files):
        for name, content in files.items():
            path = tmp_path / "features" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            elif isinstance(content, dict):
                np.savez_compressed(path, **content)
            else:
                np.save(path, content)
        return tmp_path / "features"

    return save


@pytest.fixture
def hdf5(tmp_path):
    def save(datasets):
        with h5py.File(tmp_path / "features.hdf5", "w") as file:
            file.update(datasets)
        return tmp_path / "features.hdf5"

    return save


def assert_holds(cache, stream, **expected):
    assert cache.videos(stream) == sorted(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(cache.read(stream, name).values, values, strict=True)


@pytest.mark.parametrize(
    "datasets",
    [
        {"a": A, "b": B},
        {"a/i3d_rgb_features": A, "b.npy/i3d_rgb_features": B},
        {"a/rgb": A, "a/flow": B, "a/length": 6, "b/rgb": B, "b/flow": A},
    ],
)
def test_hdf5_layouts(cache, hdf5, datasets):
    import_features(hdf5(datasets), cache, "i3d_rgb", fps=2)
    assert_holds(cache, "i3d_rgb", a=A, b=B)
    entry = cache.entry("i3d_rgb", "a")
    assert (entry.duration, entry.recipe) == (3, Recipe("imported", 2, 4))


@pytest.mark.parametrize(
    "files",
    [
        {"a.npy": A, "val/b.mp4.npy": np.asfortranarray(B), "._a.npy": b"x", "notes.txt": b"x"},
        {"a.npz": {"feats": A, "times": np.arange(6)}, "b.npz": {"feats": B.astype(">f2")}},
        {"a_resnet.npy": A[None], "b_resnet.npy": B[:, :, None, None]},
        {"a_rgb.npy": A, "a_flow.npy": B, "a_fps.npy": 25.0, "a_timestamps_ms.npy": np.arange(6), "b_rgb.npy": B},
    ],
)
def test_folder_layouts(cache, folder, files):
    assert not import_features(folder(files), cache, "rgb").failures
    assert_holds(cache, "rgb", a=A, b=B)


def test_annotations_give_the_ids(cache, folder, tmp_path):
    (tmp_path / "ids.json").write_text('["a", "b", "c_rgb"]')
    (tmp_path / "others.json").write_text('["z"]')
    source = folder({"v_a.npy": A, "Title [b].npy": B, "c_rgb.npy": A, "other.npy": B})
    summary = import_features(str(source), str(cache.directory), "s", annotations=str(tmp_path / "ids.json"))
    assert summary.unmatched == ["other"]
    assert summary.coverage[str(tmp_path / "ids.json")].describe() == "3 of 3 videos"
    assert_holds(cache, "s", a=A, b=B, c_rgb=A)
    with pytest.raises(EventcapError, match="no video matches an annotated id"):
        import_features(source, cache, "s", annotations=[tmp_path / "others.json"])


def test_several_kinds_of_array_need_a_key(cache, folder):
    source = folder({"a_rgb.npy": A, "a_flow.npy": B, "b_rgb.npy": B})
    with pytest.raises(EventcapError, match=r"'flow', 'rgb'.*--key"):
        import_features(source, cache, "i3d")
    [failure] = import_features(source, cache, "i3d", key="flow").failures
    assert "b: it has no array named 'flow'" in failure
    assert_holds(cache, "i3d", a=B)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("0.npy", np.where(A == 9, np.nan, A), "NaN or infinite values, first in row 2"),
        ("0.npy", np.full((2, 4), 1e300), "infinite"),
        ("0.npy", A[:, :3], "width is 3, and that of the others 4"),
        ("0.npy", A[:0], r"shape is (0, 4)"),
        ("0.npy", A[0], r"shape is (4,)"),
        ("0.npy", A.astype(str), "not real numbers"),
        ("0.npy", A.astype(object), "not an array of numbers"),
        ("0.npy", b"", "damaged"),
        ("0.npz", b"PK", "damaged"),
        ("0.pt", b"PK", "damaged"),
        ("0.pth", b"", "damaged"),
    ],
)
def test_a_bad_array_fails_alone_even_if_it_comes_first(cache, folder, name, content, cause):
    [failure] = import_features(folder({name: content, "a.npy": A, "b.npy": B}), cache, "s").failures
    assert name in failure
    assert cause in failure
    assert_holds(cache, "s", a=A, b=B)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.npy": A.T, "b.npy": B.T}, "mixed widths: .*b has width 8.*swapped"),
        ({"a.npy": A, "val/a.npy": B}, "Two arrays have the id 'a'"),
        ({"a.mat": b"x"}, "no features found"),
    ],
)
def test_an_unusable_source_is_refused_before_anything_is_written(cache, folder, files, cause):
    with pytest.raises(EventcapError, match=cause):
        import_features(folder(files), cache, "s")
    assert not cache.directory.exists()


def test_a_huge_array_is_refused_unread_and_a_cut_file_is_named(cache, hdf5):
    source = hdf5({"a": A})
    with h5py.File(source, "a") as file:
        file.create_dataset("b", (2**40, 4), "f4", chunks=(8, 4))
    assert "past the limit" in import_features(source, cache, "s").failures[0]
    source.write_bytes(source.read_bytes()[:900])
    with pytest.raises(EventcapError, match=r"features\.hdf5: not a whole HDF5 file"):
        import_features(source, cache, "s")


def test_a_rerun_skips_what_is_unchanged_and_replaces_the_changed_and_the_damaged(cache, folder):
    import_features(folder({"a.npy": A, "b.npy": A, "c.npy": A}), cache, "s")
    untouched = cache.path("s", "c").stat().st_ino
    cache.path("s", "a").write_bytes(b"damaged")
    summary = import_features(folder({"b.npy": B, "d.npy": B.astype(np.float64)}), cache, "s")
    assert (summary.imported, summary.replaced, summary.unchanged) == (["d"], ["a", "b"], ["c"])
    assert cache.path("s", "c").stat().st_ino == untouched
    assert cache.entry("s", "a").source == cache.entry("s", "c").source != cache.entry("s", "b").source
    assert_holds(cache, "s", a=A, b=B, c=A, d=B.astype(np.float32))


def test_another_rate_under_the_same_name_is_refused(cache, folder):
    source = folder({"a.npy": A})
    import_features(source, cache, "s")
    with pytest.raises(EventcapError, match=r"fps is 1\.0, not 2\.0"):
        import_features(source, cache, "s", fps=2)


@pytest.mark.parametrize(("stream", "fps"), [("concepts", 1), (".hidden", 1), ("s", 0), ("s", float("nan"))])
def test_wrong_usage(cache, folder, stream, fps):
    with pytest.raises(UsageError):
        import_features(folder({"a.npy": A}), cache, stream, fps=fps)
