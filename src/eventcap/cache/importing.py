"""Bringing features that other tools made into the cache."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from eventcap.cache.stored_arrays import StoredArray, open_arrays
from eventcap.core.cache import CONCEPTS, DamagedEntryError, FeatureCache, Recipe
from eventcap.core.errors import EventcapError, UsageError, listed
from eventcap.core.ids import IdMatcher, strip_extension
from eventcap.core.progress import log, progress
from eventcap.dataset.coverage import AnnotationPaths, Coverage, read_each, survey

DEFAULT_FPS = 1.0
MIN_FPS, MAX_FPS = 0.001, 1000.0
CONTENT_HASH = "values-sha256:"

# What PDVC and video_features put after the id, as in v_GGSY1Qvo990_rgb.npy.
_FEATURE_KEYS = r"(?:(?:i3d|r21d)_)?(?:rgb|flow)|resnet\d*|bn|clip|r21d|s3d|timm|vggish|i3d|c3d"
_SIDE_KEYS = ("fps", "timestamps_ms", "timestamps")


@dataclass
class ImportSummary:
    """Ids by what became of them. `unmatched` holds names and `failures` messages. `coverage` is by file."""

    imported: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    coverage: dict[str, Coverage] = field(default_factory=dict)


def import_features(
    source: str | Path,
    cache: str | Path | FeatureCache,
    name: str,
    *,
    fps: float | None = None,
    annotations: AnnotationPaths = (),
    key: str | None = None,
) -> ImportSummary:
    """Copy each video's (rows, dim) array into the stream `name`. A bad array fails alone, and is not cached."""
    if name.lower() == CONCEPTS or name.startswith("."):
        raise UsageError(f"The stream name '{name}' is reserved. Choose another --name.")
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise UsageError(f"--fps is the number of rows a second, from {MIN_FPS:g} to {MAX_FPS:g}, not {fps:g}.")
    source = Path(source)
    cache = FeatureCache(cache)
    cache.stream_directory(name)  # refuses a name that cannot be a folder's
    files = read_each(annotations)
    matcher = IdMatcher(video_id for file in files for video_id in file.videos) if files else None
    with open_arrays(source) as (arrays, own_fps):
        if fps and own_fps and fps != own_fps:
            raise EventcapError(f"{source}: these features were exported at {own_fps:g} rows a second, not {fps:g}.")
        by_id, unmatched = _assign_ids(arrays if own_fps else _split_suffixes(arrays, matcher, key), matcher, source)
        key = _choose_key([array for own in by_id.values() for array in own], key, name, source)
        chosen = {video_id: _pick(video_id, own, key) for video_id, own in by_id.items()}
        recipe = Recipe("imported", fps or own_fps or DEFAULT_FPS, _common_width(chosen.values(), source))

        summary = ImportSummary(unmatched=unmatched)
        with progress(f"Importing {name}", len(chosen)) as advance:
            for video_id, array in chosen.items():
                advance(1)
                try:
                    existed = cache.path(name, video_id).exists()
                    values = _load(video_id, array, key, recipe.dim)
                except EventcapError as error:
                    summary.failures.append(str(error))
                    continue
                if existed and _already_cached(cache, name, video_id, values, recipe):
                    summary.unchanged.append(video_id)
                    continue
                duration = len(values) / recipe.fps
                cache.write(name, video_id, values, duration=duration, source=content_hash(values), recipe=recipe)
                (summary.replaced if existed else summary.imported).append(video_id)
    if not summary.failures:
        summary.coverage = {file.name: survey(file, cache, [name]) for file in files}
    return summary


def content_hash(values: np.ndarray) -> str:
    """The `source` of an imported video: the same for the same values, wherever they came from."""
    return CONTENT_HASH + hashlib.sha256(values.data).hexdigest()


def _split_suffixes(arrays: list[StoredArray], matcher: IdMatcher | None, key: str | None) -> list[StoredArray]:
    """Read `<id>_rgb` as an id and a key, unless the whole of it is the id."""
    keys = "|".join([_FEATURE_KEYS, *_SIDE_KEYS, *([re.escape(key)] if key else [])])
    suffixed = re.compile(f"(.+?)_({keys})")
    if matcher is None and not all(suffixed.fullmatch(array.name) for array in arrays):
        return arrays

    def split(array: StoredArray) -> StoredArray:
        parts = suffixed.fullmatch(array.name)
        if not parts or (matcher and matcher.match(array.name) not in (None, matcher.match(parts[1]))):
            return array
        return replace(array, name=strip_extension(parts[1]), key=parts[2])

    return [split(array) for array in arrays]


def _assign_ids(
    arrays: list[StoredArray], matcher: IdMatcher | None, source: Path
) -> tuple[dict[str, list[StoredArray]], list[str]]:
    """Each video's arrays, by the id that it is stored under, and the names that match no annotation."""
    by_name = defaultdict(list)
    for array in arrays:
        if array.key not in _SIDE_KEYS:
            by_name[array.name].append(array)
    if not by_name:
        raise EventcapError(f"{source}: no features found. Give an HDF5 file, or a folder of .npy or .npz files.")
    claims = matcher.claims(by_name) if matcher else {name: [name] for name in by_name}
    if not claims:
        raise EventcapError(f"{source}: no video matches an annotated id. Its names look like: {listed(by_name, 3)}.")
    claimed = {name for names in claims.values() for name in names}
    by_id = {video_id: [array for name in names for array in by_name[name]] for video_id, names in claims.items()}
    return by_id, [name for name in by_name if name not in claimed]


def _choose_key(arrays: list[StoredArray], key: str | None, stream: str, source: Path) -> str:
    """The kind of array to import: the one asked for, the only one, or the one that the stream is named after."""
    keys = sorted({array.key for array in arrays if array.matrix}) or [arrays[0].key]
    if key is None and len(keys) == 1:
        return keys[0]
    if key in keys:
        return key
    wanted = _words(stream if key is None else key)
    fitting = [each for each in keys if each and (_words(each) <= wanted or wanted <= _words(each))]
    if len(fitting) != 1:
        found = f"{source}: the videos' arrays are named {listed(map(repr, keys))}."
        raise EventcapError(
            f"{found} Choose one with --key." if key is None else f"{found} --key {key} picks out none of them."
        )
    log.info("%s: importing the arrays named '%s'.", source, fitting[0])
    return fitting[0]


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_]+", name.lower()))


def _pick(video_id: str, arrays: list[StoredArray], key: str) -> StoredArray | None:
    """A video's array of that kind. Else a damaged file of it, whose error says more than "none" would."""
    fitting = [array for array in arrays if array.key == key]
    if len(fitting) > 1:
        raise EventcapError(f"Two arrays have the id '{video_id}': {fitting[0].place} and {fitting[1].place}.")
    return next(iter(fitting or (array for array in arrays if array.shape is None)), None)


def _common_width(arrays: Collection[StoredArray | None], source: Path) -> int:
    """The width of most arrays, so that an odd one fails even if it comes first."""
    shapes = [(array.name, *array.matrix) for array in arrays if array and array.matrix]
    width, count = next(iter(Counter(width for _, _, width in shapes).most_common(1)), (0, 0))
    if shapes and 2 * count <= len(shapes):
        one_of_each = {width: f"{name} has width {width}" for name, _, width in reversed(shapes)}
        swapped = " Are rows and columns swapped?" if len({rows for _, rows, _ in shapes}) == 1 else ""
        raise EventcapError(f"{source}: mixed widths: {listed(reversed(one_of_each.values()))}.{swapped}")
    return width


def _load(video_id: str, array: StoredArray | None, key: str, width: int) -> np.ndarray:
    if array is None:
        raise EventcapError(f"{video_id}: it has no array named '{key}', as the other videos do.")
    values = array.load()
    if values.shape[1] != width:
        raise EventcapError(f"{array.place}: its width is {values.shape[1]}, and that of the others {width}.")
    return values


def _already_cached(cache: FeatureCache, stream: str, video_id: str, values: np.ndarray, recipe: Recipe) -> bool:
    """Compares the values themselves, so that a rerun also mends a damaged file."""
    try:
        same_recipe = cache.entry(stream, video_id).recipe == recipe
        return same_recipe and cache.read(stream, video_id).values.tobytes() == values.tobytes()
    except DamagedEntryError:
        return False
