"""Bringing features that other tools made into the cache."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from eventcap.core.cache import CONCEPTS, FeatureCache, Recipe
from eventcap.core.errors import EventcapError, UsageError, listed
from eventcap.core.ids import IdMatcher, strip_extension
from eventcap.core.progress import progress
from eventcap.extract.sources import StoredArray, open_source

DEFAULT_FPS = 1.0
MIN_FPS, MAX_FPS = 0.001, 1000.0

# What PDVC and video_features put after the id, as in v_GGSY1Qvo990_rgb.npy.
_FEATURE_KEYS = r"(?:(?:i3d|r21d)_)?(?:rgb|flow)|resnet\d*|bn|clip|r21d|s3d|timm|vggish|i3d|c3d"
_SIDE_KEYS = ("fps", "timestamps_ms", "timestamps", "duration")


@dataclass
class ImportSummary:
    """Videos by what became of them. `failures` holds messages, and `unmatched` names that no annotation has."""

    imported: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def import_features(
    source: Path,
    cache: FeatureCache,
    stream: str,
    *,
    fps: float | None = None,
    annotated_ids: Collection[str] | None = None,
    key: str | None = None,
) -> ImportSummary:
    """Copy each video's (rows, dim) array into `stream`. A bad array fails alone, and leaves nothing in the cache."""
    if stream.lower() == CONCEPTS or stream.startswith("."):
        raise UsageError(f"The stream name '{stream}' is reserved. Choose another --name.")
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise UsageError(f"--fps is the number of rows a second, from {MIN_FPS:g} to {MAX_FPS:g}, not {fps:g}.")
    summary = ImportSummary()
    with open_source(source) as opened:
        if fps and opened.fps and fps != opened.fps:
            raise EventcapError(f"{source}: these features were exported at {opened.fps:g} rows a second, not {fps:g}.")
        fps = fps or opened.fps or DEFAULT_FPS
        matcher = None if annotated_ids is None else IdMatcher(annotated_ids)
        arrays = _split_suffixes(opened.arrays, matcher, key)
        arrays = [array for array in arrays if array.key not in _SIDE_KEYS]
        if not arrays:
            raise EventcapError(f"{source}: no features found. Give an HDF5 file, or a folder of .npy or .npz files.")
        by_id, summary.unmatched = _assign_ids(_choose_key(arrays, key, stream, source), matcher, source)
        recipe = None
        with progress(f"Importing {stream}", len(by_id)) as advance:
            for video_id, array in by_id.items():
                advance(1)
                try:
                    values = _checked_values(array)
                except EventcapError as error:
                    summary.failures.append(str(error))
                    continue
                if recipe is None:
                    recipe = Recipe("imported", fps, values.shape[1])
                    cache.check_recipe(stream, recipe)
                if values.shape[1] != recipe.dim:
                    summary.failures.append(f"{array.place}: width {values.shape[1]}, not {recipe.dim}.")
                    continue
                digest = hashlib.sha256(values.data).hexdigest()
                cache.write(stream, video_id, values, duration=len(values) / fps, source=digest, recipe=recipe)
                summary.imported.append(video_id)
    return summary


def _split_suffixes(arrays: list[StoredArray], matcher: IdMatcher | None, key: str | None) -> list[StoredArray]:
    """Read `<id>_rgb` as an id and a key, unless the whole of it is the id."""
    keys = "|".join([_FEATURE_KEYS, *_SIDE_KEYS, *([re.escape(key)] if key else [])])
    suffixed = re.compile(f"(.+?)_({keys})")
    if matcher is None and not all(suffixed.fullmatch(array.name) for array in arrays):
        return arrays

    def split(array: StoredArray) -> StoredArray:
        parts = suffixed.fullmatch(array.name)
        if not parts or (matcher and matcher.match(array.name)):
            return array
        return replace(array, name=strip_extension(parts[1]), key=parts[2])

    return [split(array) for array in arrays]


def _choose_key(arrays: list[StoredArray], key: str | None, stream: str, source: Path) -> list[StoredArray]:
    keys = sorted({array.key for array in arrays})
    if key is None and len(keys) > 1:
        raise EventcapError(f"{source}: it holds several kinds of array ({listed(keys)}). Choose one with --key.")
    return [array for array in arrays if key in (None, array.key)]


def _assign_ids(
    arrays: list[StoredArray], matcher: IdMatcher | None, source: Path
) -> tuple[dict[str, StoredArray], list[str]]:
    """Arrays by the id that they are stored under, and the names that match no annotation."""
    by_name = defaultdict(list)
    for array in arrays:
        by_name[array.name].append(array)
    claims = matcher.claims(by_name) if matcher else {name: [name] for name in by_name}
    if not claims:
        raise EventcapError(f"{source}: no video matches an annotated id. Its names look like: {listed(by_name, 3)}.")
    by_id = {}
    for video_id, names in claims.items():
        by_id[video_id], *rivals = (array for name in names for array in by_name[name])
        if rivals:
            raise EventcapError(f"Two arrays have the id '{video_id}': {by_id[video_id].place} and {rivals[0].place}.")
    used = {array.name for array in by_id.values()}
    return by_id, [name for name in by_name if name not in used]


def _checked_values(array: StoredArray) -> np.ndarray:
    values = array.load()
    if values.ndim != 2 or not values.size:
        raise EventcapError(f"{array.place}: the shape is {values.shape}, and features must be (rows, width).")
    values = np.ascontiguousarray(values, np.float16 if values.dtype.name == "float16" else np.float32)
    if not np.isfinite(values).all():
        raise EventcapError(f"{array.place}: the features hold NaN or infinite values.")
    return values
