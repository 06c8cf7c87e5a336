"""Writing one stream as one HDF5 file, for other tools and other machines."""

from pathlib import Path

import h5py

from eventcap.cache.stored_arrays import EXPORT_MARK
from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError
from eventcap.core.files import atomic_path
from eventcap.core.progress import progress


def export_features(stream: str, out: str | Path, cache: str | Path | FeatureCache) -> int:
    """Write one (rows, dim) dataset a video, named by its id, and return how many. Only an export is overwritten."""
    cache = FeatureCache(cache)
    target = Path(out)
    recipe = cache.recipe(stream)
    if target.resolve().parent.parent == cache.directory.resolve():
        raise EventcapError(f"{target}: the cache's folders are for streams only. Write the file somewhere else.")
    if target.exists() and not _is_replaceable(target):
        raise EventcapError(f"{target}: it exists, and is not an earlier export. Choose another name, or delete it.")
    videos = cache.videos(stream)
    with (
        atomic_path(target.resolve()) as partial,
        partial.open("wb+") as raw,
        h5py.File(raw, "w") as file,
        progress(f"Exporting {stream}", len(videos)) as advance,
    ):
        file.attrs.update({EXPORT_MARK: recipe.to_json(), "fps": recipe.fps})
        for video_id in videos:
            cache.entry(stream, video_id, expected=recipe)
            features = cache.read(stream, video_id)
            dataset = file.create_dataset(video_id.replace("/", "%2F"), data=features.values)
            dataset.attrs.update(fps=features.fps, duration=features.duration)
            if "/" in video_id:
                dataset.attrs["video_id"] = video_id
            advance(1)
    return len(videos)


def _is_replaceable(path: Path) -> bool:
    if not (path.is_file() and h5py.is_hdf5(path)):
        return path.is_file() and path.stat().st_size == 0
    with h5py.File(path, "r", locking=False) as file:
        return EXPORT_MARK in file.attrs
