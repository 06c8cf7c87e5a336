"""Keeping each video's id from one job to the next, where files in several folders share a name."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from eventcap.core.cache import FeatureCache
from eventcap.core.progress import log
from eventcap.extract.plan import PendingVideo
from eventcap.video.finding import possible_ids
from eventcap.video.sources import VideoError


class CachedIds:
    """What a cache already knows of the ids that a job's `videos` would take."""

    def __init__(self, cache: FeatureCache, videos: Sequence[PendingVideo]) -> None:
        self._cache = cache
        self._videos = videos
        streams = (name for name in cache.streams() if (held := cache.held_recipe(name)) and held.kind == "backbone")
        self._stream_of = {video_id: stream for stream in streams for video_id in cache.videos(stream)}
        self._shared_names = {video_id.rpartition("/")[2] for video_id in self._stream_of if "/" in video_id}

    def settled(self, video: PendingVideo) -> PendingVideo:
        """The video under the id that it had before, or else under one that takes no other video's features away."""
        is_shared = video.id.rpartition("/")[2] in self._shared_names
        if not is_shared and not self._is_anothers(video.id, video):
            return video
        with_folders = possible_ids(video.source.path)[1:]
        earlier = [name for name in with_folders if self._content(name) == video.identity]
        free = [name for name in with_folders if len(name) >= len(video.id) and not self._is_anothers(name, video)]
        video_id = [*earlier, *(name for name in free if name in self._stream_of), *free, video.id][0]
        if video_id not in self._stream_of:
            log.info("%s gets the id '%s', since another video has its name.", video.source.path, video_id)
        return replace(video, id=video_id)

    def _content(self, video_id: str) -> str | None:
        return self._cache.source(self._stream_of[video_id], video_id) if video_id in self._stream_of else None

    def _origin(self, video_id: str) -> Path | None:
        return self._cache.origin(self._stream_of[video_id], video_id)

    def _is_anothers(self, video_id: str, video: PendingVideo) -> bool:
        """Whether the id's features are of another file that is still there, not of this one before an edit."""
        if self._content(video_id) in (None, video.identity):
            return False
        origin = self._origin(video_id)
        if origin is None or (origin.parent, video.source.path.parent) in self._copied_folders:
            return False
        with suppress(VideoError):
            return replace(video.source, path=origin).identity() == self._content(video_id)
        return False

    @cached_property
    def _copied_folders(self) -> set[tuple[Path, Path]]:
        """Each folder that unchanged videos came from, with the one that they are in now."""
        unchanged = (video for video in self._videos if self._content(video.id) == video.identity)
        return {(origin.parent, one.source.path.parent) for one in unchanged if (origin := self._origin(one.id))}
