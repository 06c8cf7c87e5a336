"""Telling whether two sets of imported features came from one extractor, which their files do not say.

On footage of one kind, a network has its own pattern of high and low columns, unrelated to another network's.
"""

import hashlib
import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError
from eventcap.core.files import digest
from eventcap.core.progress import log
from eventcap.dataset.corpus import Corpus

CONTENT_HASH = "values-sha256:"
VOUCHED_FILE = ".same-source"
"""In a stream's folder: the user has said that the stream is from the source that it is used with."""

SAMPLED_VIDEOS = 16
MOST_COLUMNS = 1024
FEWEST_COLUMNS = 8
CHANCE_DEVIATIONS = 3
CLEAR_AGREEMENT = 0.3
LARGEST_SIZE_RATIO = 2.0
LARGEST_SIGN_SHIFT = 0.25


@dataclass(frozen=True)
class Profile:
    """Statistics of a few videos.

    `pattern` is the mean over videos of their column means, centred and of unit length. `size` is a root mean square.
    """

    videos: int
    pattern: tuple[float, ...]
    size: float
    negative_share: float
    hashes: dict[str, str]

    def stored(self) -> dict[str, Any]:
        return {
            "videos": self.videos,
            "pattern": list(self.pattern),
            "size": self.size,
            "negative_share": self.negative_share,
            "hashes": self.hashes,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Profile":
        return cls(
            stored["videos"], tuple(stored["pattern"]), stored["size"], stored["negative_share"], stored["hashes"]
        )

    @property
    def agreement(self) -> float:
        """The mean correlation between the patterns of two of its videos."""
        return (self.videos * math.hypot(*self.pattern) ** 2 - 1) / (self.videos - 1) if self.videos > 1 else 0.0


def content_hash(values: np.ndarray) -> str:
    """The `source` of an imported video: the same for the same values, wherever they came from."""
    return CONTENT_HASH + hashlib.sha256(values.data).hexdigest()


def sample(video_ids: Iterable[str]) -> list[str]:
    """A few ids, spread over a corpus whose names are sorted by topic."""
    return sorted(video_ids, key=digest)[:SAMPLED_VIDEOS]


def make_profile(arrays: Iterable[np.ndarray], hashes: Mapping[str, str]) -> Profile | None:
    patterns = []
    sizes = []
    negative_shares = []
    for values in arrays:
        columns = values[:: math.ceil(len(values) / 256), :: math.ceil(values.shape[1] / MOST_COLUMNS)].astype(float)
        centred = columns.mean(axis=0) - columns.mean()
        patterns.append(centred / (np.linalg.norm(centred) or 1))
        sizes.append(np.sqrt(np.square(columns).mean()))
        negative_shares.append((columns < 0).mean())
    if not patterns:
        return None
    pattern = tuple(np.mean(patterns, axis=0).round(5).tolist())
    return Profile(len(patterns), pattern, float(np.median(sizes)), float(np.median(negative_shares)), dict(hashes))


def stream_profile(
    cache: FeatureCache, stream: str, video_ids: Collection[str], hashed: Iterable[str]
) -> Profile | None:
    """Of a sample of `video_ids`, with the hashes of those in `hashed` that the stream has."""

    def readable() -> Iterable[np.ndarray]:
        for video_id in sample(video_ids):
            with suppress(EventcapError):
                yield cache.read(stream, video_id).values

    hashes = {video_id: cache.source(stream, video_id) for video_id in hashed}
    return make_profile(readable(), {video_id: found for video_id, found in hashes.items() if found})


def compare(known: Profile, new: Profile) -> tuple[bool | None, str]:
    """Whether both are from one extractor (None if that cannot be told), and if not, what shows it."""
    columns = len(known.pattern)
    if columns >= FEWEST_COLUMNS:
        if max(known.size, new.size) > LARGEST_SIZE_RATIO * min(known.size, new.size):
            return False, f"the values' typical size is {new.size:.2g}, not {known.size:.2g}"
        if abs(known.negative_share - new.negative_share) > LARGEST_SIGN_SHIFT:
            return False, f"{new.negative_share:.0%} of the values are negative, not {known.negative_share:.0%}"
        chance = CHANCE_DEVIATIONS / math.sqrt(columns)
        within = min((profile.agreement for profile in (known, new) if profile.videos > 1), default=0.0)
        across = float(np.dot(known.pattern, new.pattern))
        if across > chance * math.hypot(*known.pattern) * math.hypot(*new.pattern):
            return True, ""
        if within > max(chance, CLEAR_AGREEMENT) and across < within / 3:
            return False, f"the columns' means are unrelated: a correlation of {across:.2f}, not about {within:.2f}"
    shared = known.hashes.keys() & new.hashes.keys()
    if any(known.hashes[video_id] == new.hashes[video_id] for video_id in shared):
        return True, ""
    return (False, "the same videos have other values") if len(shared) > 1 else (None, "")


def stored_profiles(corpus: Corpus) -> dict[str, dict[str, Any]]:
    """What a run keeps of each imported stream that it learns from."""
    stored = {}
    for stream in corpus.streams:
        if corpus.cache.recipe(stream).kind == "imported":
            ids = sample({cached.cache_ids[stream] for cached in (*corpus.train.videos, *corpus.val.videos)})
            if profile := stream_profile(corpus.cache, stream, ids, ids):
                stored[stream] = profile.stored()
    return stored


def check_source(cache: FeatureCache, stream: str, stored: Mapping[str, Any]) -> None:
    """Refuse an imported stream that is from another extractor than the one that a run learnt from."""
    learnt = Profile.from_stored(stored)
    if any(cache.source(stream, video_id) == known for video_id, known in learnt.hashes.items()):
        return
    held = stream_profile(cache, stream, cache.videos(stream), learnt.hashes)
    same, evidence = compare(learnt, held) if held else (True, "")
    folder = cache.stream_directory(stream)
    if same is False and not (folder / VOUCHED_FILE).exists():
        raise EventcapError(
            f"{folder}: these features seem to be from another source than those the run was trained on ({evidence}). "
            "If the same extractor made both, repeat import-features with --same-source."
        )
    if not same:
        log.warning("%s: nothing shows that these features are from the source that the run was trained on.", folder)
