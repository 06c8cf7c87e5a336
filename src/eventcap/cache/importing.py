"""Bringing features that other tools made into the cache."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from eventcap.cache import profiles, selection, timing
from eventcap.cache.padding import marks_of_padding, without_padding
from eventcap.cache.selection import VideoArrays
from eventcap.cache.stored_arrays import ARRAY_SUFFIXES, open_arrays
from eventcap.core.cache import CONCEPTS, PER_VIDEO, DamagedEntryError, Entry, FeatureCache, Recipe, describe_rate
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import remove_abandoned, write_text
from eventcap.core.ids import IdMatcher
from eventcap.core.progress import log, progress
from eventcap.dataset.annotations import Annotations
from eventcap.dataset.coverage import AnnotationPaths, Coverage, read_each, survey
from eventcap.dataset.durations import last_ends

DEFAULT_FPS = 1.0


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
    fps: float | str | None = None,
    annotations: AnnotationPaths = (),
    key: str | None = None,
    time_axis: int | None = None,
    same_source: bool = False,
) -> ImportSummary:
    """Copy each video's array into the stream `name`. A bad array fails alone, and is not cached."""
    if name.lower() == CONCEPTS or name.startswith("."):
        raise UsageError(f"The stream name '{name}' is reserved. Choose another --name.")
    if time_axis not in (None, 0, 1):
        raise UsageError(f"--time-axis is 0 or 1, not {time_axis}.")
    rate = None if fps is None else timing.parse_fps(fps)
    source = Path(source)
    cache = FeatureCache(cache)
    folder = cache.stream_directory(name)
    files = read_each(annotations)
    annotated_ids = [video_id for file in files for video_id in file.videos]
    matcher = IdMatcher(annotated_ids) if files else None
    with open_arrays(source) as (arrays, exported_rate):
        if exported_rate is None:
            if source.suffix.lower() in ARRAY_SUFFIXES:
                arrays = selection.regroup_collection(arrays, matcher, key)
            arrays = selection.with_folders(selection.split_suffixes(arrays, matcher, key), annotated_ids)
        elif rate in (None, exported_rate) and not time_axis:
            rate = exported_rate
            time_axis = 0
        else:
            raise EventcapError(f"{source}: it was exported at {describe_rate(exported_rate)}, with time on axis 0.")
        arrays = [replace(array, transposed=time_axis == 1) for array in arrays]
        by_id, unmatched = selection.assign_ids(arrays, matcher, source)
        key = selection.choose_key([array for own in by_id.values() for array in own], key, name, source)
        summary = ImportSummary(unmatched=unmatched)
        videos = {}
        for video_id, own in by_id.items():
            if video := selection.pick(video_id, own, key):
                videos[video_id] = video
            else:
                summary.failures.append(f"{video_id}: it has no array named '{key}', as the other videos do.")

        job = _Import(source, cache, name, videos, files, DEFAULT_FPS if rate is None else rate)
        job.check_timing(axis_is_given=time_axis is not None)
        cache.check_recipe(name, job.recipe)
        if not same_source:
            job.check_source()
        for written in {folder / video_id.rpartition("/")[0] for video_id in videos}:
            remove_abandoned(written)
        job.store(summary)
    if same_source:
        write_text(folder / profiles.VOUCHED_FILE, "")
    if not summary.failures:
        summary.coverage = {file.name: survey(file, cache, [name]) for file in files}
    return summary


class _Import:
    """The chosen arrays on their way into a stream. Only one is in memory at a time."""

    def __init__(
        self,
        source: Path,
        cache: FeatureCache,
        stream: str,
        videos: Mapping[str, VideoArrays],
        files: Sequence[Annotations],
        fps: float,
    ) -> None:
        self.source = source
        self.cache = cache
        self.stream = stream
        self.videos = videos
        self.shapes = {video_id: video.features.matrix for video_id, video in videos.items() if video.features.matrix}
        self.recipe = Recipe("imported", fps, timing.common_width(self.shapes, source))
        annotated = [video for file in reversed(files) for video in file.videos.values()]
        self.ends = last_ends(annotated)
        self.durations = timing.durations_beside(videos, cache)
        self.durations |= {video.id: video.duration for video in annotated if video.duration}

    def check_timing(self, *, axis_is_given: bool) -> None:
        timed = self.durations.keys() & self.shapes.keys()
        per_video = self.recipe.fps == PER_VIDEO
        # Known durations, or a stream of this width, put a wrong axis to the test without asking.
        if not axis_is_given and (per_video or not timed) and self.cache.held_recipe(self.stream) != self.recipe:
            timing.question_axes(self.shapes.values(), self.source)
        if per_video:
            if not timed:
                raise EventcapError(
                    f"{self.source}: --fps per-video needs each video's duration, and none is known. "
                    "Give --annotations that state them; in a table, that is a column named duration."
                )
            return
        rows = {video_id: shape[0] for video_id, shape in self.shapes.items()}
        padded = [video_id for video_id in rows if marks_of_padding(self.videos[video_id].beside)]
        rows |= {video_id: len(values) for video_id, values in self._readable(padded)}
        entries = {video_id: Entry(n, n / self.recipe.fps, "", self.recipe) for video_id, n in rows.items()}
        timing.refuse_wrong_rate(entries, self.durations, self.ends, self.stream, self.source)
        if entries and not timed:
            timing.report_unconfirmed(entries, self.source)

    def check_source(self) -> None:
        """Refuse to mix two extractors' features in one stream."""
        held = set(self.cache.videos(self.stream))
        if not held:
            return
        shared = profiles.sample(held & self.videos.keys())
        hashes = {video_id: profiles.content_hash(values) for video_id, values in self._readable(shared)}
        judged = profiles.sample(self.videos.keys() - held) or shared
        new = profiles.make_profile((values for _, values in self._readable(judged)), hashes)
        known = profiles.stream_profile(self.cache, self.stream, held, shared)
        same, evidence = profiles.compare(known, new) if known and new else (True, "")
        folder = self.cache.stream_directory(self.stream)
        if same is None:
            log.warning("%s: nothing shows that %s is from the same source as this stream.", folder, self.source)
        elif not same:
            raise EventcapError(
                f"{self.source}: these features seem to be from another source than those in {folder} ({evidence}). "
                "Choose another --name, or delete that folder. If the same extractor made both, give --same-source."
            )

    def store(self, summary: ImportSummary) -> None:
        with progress(f"Importing {self.stream}", len(self.videos)) as advance:
            for video_id in self.videos:
                advance(1)
                try:
                    existed = self.cache.path(self.stream, video_id).exists()
                    self.cache.check_replaceable(self.stream, video_id)
                    values = self._load(video_id)
                    duration = self._duration(video_id, len(values))
                except EventcapError as error:
                    summary.failures.append(str(error))
                    continue
                if existed and self._is_cached(video_id, values, duration):
                    summary.unchanged.append(video_id)
                    continue
                source = profiles.content_hash(values)
                self.cache.write(self.stream, video_id, values, duration=duration, source=source, recipe=self.recipe)
                (summary.replaced if existed else summary.imported).append(video_id)

    def _load(self, video_id: str) -> np.ndarray:
        video = self.videos[video_id]
        place = video.features.place
        values = without_padding(video.features.load(), video.features, video.beside)
        finite = np.isfinite(values).all(axis=1)
        if not finite.all():
            raise EventcapError(f"{place}: NaN or infinite values, first in row {finite.argmin()}.")
        if values.shape[1] != self.recipe.dim:
            raise EventcapError(f"{place}: its width is {values.shape[1]}, and that of the others {self.recipe.dim}.")
        return values

    def _readable(self, video_ids: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
        for video_id in video_ids:
            with suppress(EventcapError):  # reported when its turn comes to be stored
                yield video_id, self._load(video_id)

    def _duration(self, video_id: str, rows: int) -> float:
        if self.recipe.fps != PER_VIDEO:
            return rows / self.recipe.fps
        if video_id not in self.durations:
            raise EventcapError(f"{video_id}: --fps per-video needs its duration, which the annotations do not state.")
        return self.durations[video_id]

    def _is_cached(self, video_id: str, values: np.ndarray, duration: float) -> bool:
        """Compares the values themselves, so that a rerun also mends a damaged file."""
        try:
            entry = self.cache.entry(self.stream, video_id)
            same_facts = entry.recipe == self.recipe and entry.duration == duration
            return same_facts and self.cache.read(self.stream, video_id).values.tobytes() == values.tobytes()
        except DamagedEntryError:
            return False
