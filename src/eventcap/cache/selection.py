"""Which of a source's arrays hold features, and of which video."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from eventcap.cache.padding import LENGTH_KEYS, MASK_KEYS
from eventcap.cache.stored_arrays import StoredArray
from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import IdMatcher, strip_extension
from eventcap.core.progress import log

# What PDVC and video_features put after the id, as in v_GGSY1Qvo990_rgb.npy.
_FEATURE_KEYS = r"(?:(?:i3d|r21d)_)?(?:rgb|flow)|resnet\d*|bn|clip|r21d|s3d|timm|vggish|i3d|c3d"
_SIDE_SUFFIXES = rf"fps|timestamps(?:_ms)?|(?:(?:{_FEATURE_KEYS}|attention|padding|pad)_)?masks?|length"
_SIDE_KEYS = re.compile(rf"fps|timestamps(?:_ms)?|{MASK_KEYS.pattern}|{LENGTH_KEYS.pattern}")


@dataclass(frozen=True)
class VideoArrays:
    """A video's features, and the masks, lengths and times that came with them."""

    features: StoredArray
    beside: list[StoredArray]


def regroup_collection(arrays: list[StoredArray], matcher: IdMatcher | None, key: str | None) -> list[StoredArray]:
    """Read one `.npz` or `.pt` file's keys as video ids, if that is what they are."""
    shapes = [array.matrix for array in arrays if array.matrix]
    if matcher:
        by_video = any(matcher.match(array.key.partition("/")[0]) for array in arrays if array.key)
    else:
        unlike_lengths = len({rows for rows, _ in shapes}) > 1 and len({width for _, width in shapes}) == 1
        known_keys = any(array.key == key or re.fullmatch(_FEATURE_KEYS, array.key) for array in arrays)
        by_video = len(shapes) > 1 and (all("/" in a.key for a in arrays) or (unlike_lengths and not known_keys))
    if not by_video:
        return arrays
    parts = ((array, *array.key.partition("/")) for array in arrays)
    return [replace(array, name=strip_extension(name), key=inner) for array, name, _, inner in parts]


def split_suffixes(arrays: list[StoredArray], matcher: IdMatcher | None, key: str | None) -> list[StoredArray]:
    """Read `<id>_rgb` as an id and a key, unless the whole of it is the id."""
    keys = "|".join([_FEATURE_KEYS, _SIDE_SUFFIXES, *([re.escape(key)] if key else [])])
    suffixed = re.compile(f"(.+?)_({keys})")
    names = {array.name for array in arrays}
    all_suffixed = all(suffixed.fullmatch(name) for name in names)

    def split(array: StoredArray) -> StoredArray:
        parts = suffixed.fullmatch(array.name)
        if not parts:
            return array
        if _SIDE_KEYS.fullmatch(parts[2]) and array.matrix and min(array.matrix) > 1 and parts[1] not in names:
            return array  # features of a video such as "face_mask"
        if matcher and matcher.match(array.name) not in (None, matcher.match(parts[1])):
            return array
        if not (matcher or all_suffixed or (parts[1] in names and _SIDE_KEYS.fullmatch(parts[2]))):
            return array
        return replace(array, name=strip_extension(parts[1]), key=array.key if _is_beside(array) else parts[2])

    return [split(array) for array in arrays]


def with_folders(arrays: list[StoredArray], annotated_ids: list[str]) -> list[StoredArray]:
    """Name arrays by their folders too, where the annotations tell namesakes apart so, as in `day1/clip`."""
    namesakes = {video_id.rpartition("/")[2] for video_id in annotated_ids if "/" in video_id}
    return [
        replace(array, name=f"{array.file.absolute().parent.as_posix()}/{array.name}")
        if array.file and array.name in namesakes
        else array
        for array in arrays
    ]


def assign_ids(
    arrays: list[StoredArray], matcher: IdMatcher | None, source: Path
) -> tuple[dict[str, list[StoredArray]], list[str]]:
    """Each video's arrays, by the id that it is stored under, and the names that match no annotation."""
    by_name = defaultdict(list)
    for array in arrays:
        by_name[array.name].append(array)
    videos = [name for name, own in by_name.items() if not all(map(_is_beside, own))]
    if not videos:
        raise EventcapError(f"{source}: no features found. Give an HDF5 file, or .npy, .npz, .pt or .pth files.")
    claims = matcher.claims(videos) if matcher else {name: [name] for name in videos}
    if not claims:
        raise EventcapError(f"{source}: no video matches an annotated id. Its names look like: {listed(videos, 3)}.")
    claimed = {name for names in claims.values() for name in names}
    by_id = {video_id: [array for name in names for array in by_name[name]] for video_id, names in claims.items()}
    return by_id, [name for name in videos if name not in claimed]


def choose_key(arrays: list[StoredArray], key: str | None, stream: str, source: Path) -> str:
    """The kind of array to import: the one asked for, the only one, or the one that the stream is named after."""
    candidates = [array for array in arrays if array.key == key or not _is_beside(array)]
    keys = sorted({array.key for array in candidates if array.matrix}) or [candidates[0].key]
    if key is None and len(keys) == 1:
        return keys[0]
    if key in keys:
        return key
    wanted = _words(stream if key is None else key)
    fitting = [each for each in keys if each and (_words(each) <= wanted or wanted <= _words(each))]
    if len(fitting) != 1:
        found = f"{source}: the videos' arrays are named {listed(map(repr, keys))}."
        if key is None:
            raise EventcapError(f"{found} Choose one with --key. If these are video ids, give --annotations.")
        raise EventcapError(f"{found} --key {key} picks out none of them.")
    log.info("%s: importing the arrays named '%s'.", source, fitting[0])
    return fitting[0]


def pick(video_id: str, arrays: list[StoredArray], key: str) -> VideoArrays | None:
    """A video's array of that kind. Else a damaged file of it, whose error says more than "none" would."""
    fitting = [array for array in arrays if array.key == key]
    if len(fitting) > 1:
        raise EventcapError(f"Two arrays have the id '{video_id}': {fitting[0].place} and {fitting[1].place}.")
    fitting = fitting or [array for array in arrays if array.shape is None]
    beside = [array for array in arrays if array.key != key and _is_beside(array)]
    return VideoArrays(fitting[0], beside) if fitting else None


def _is_beside(array: StoredArray) -> bool:
    return bool(_SIDE_KEYS.fullmatch(array.key.lower()))


def _words(name: str) -> set[str]:
    return set(re.split(r"[\W_]+", name.lower()))
