"""Verifying a cache: every file whole and true to its stream, and every annotated video there."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mode

import numpy as np

from eventcap.cache.profiles import CONTENT_HASH, content_hash
from eventcap.core.cache import CONCEPTS, Entry, FeatureCache, Features, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.files import PARTIAL_SUFFIX
from eventcap.core.progress import log, progress
from eventcap.dataset.coverage import AnnotationPaths, read_each, survey
from eventcap.dataset.durations import compare_durations


@dataclass
class CheckReport:
    """`findings` has a line for each stream and annotation file. The cache is sound if there are no `problems`."""

    findings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def check_cache(cache: str | Path | FeatureCache, annotations: AnnotationPaths = ()) -> CheckReport:
    """Read every file in full, and change none."""
    cache = FeatureCache(cache)
    files = read_each(annotations)
    if not cache.streams():
        cause = "it holds no features" if cache.directory.is_dir() else "no such folder"
        raise EventcapError(f"{cache.directory}: {cause}. Run extract or import-features first.")
    report = CheckReport()
    sound = {stream: _check_stream(cache, stream, report) for stream in cache.streams()}
    sound.pop(CONCEPTS, None)  # derived when it is needed, so it may lag behind the others
    if not files:
        _, disagreements = compare_durations(sound, {})
        report.problems += disagreements
    for file in files:
        try:
            coverage = survey(file, cache, list(sound))
        except EventcapError as error:
            report.findings.append(f"{file.name}: coverage is unknown until the problems are mended")
            report.problems += [] if str(error) in report.problems else [str(error)]
        else:
            report.findings.append(f"{file.name}: {coverage.describe()}")
            report.problems += [f"{file.name}: {cause}" for cause in (*coverage.causes, *coverage.overruns)]
    if partial := list(cache.directory.glob(f"**/.*{PARTIAL_SUFFIX}")):
        log.info("Unfinished files, safe to delete if no job is running: %d, such as %s", len(partial), partial[0])
    return report


def _check_stream(cache: FeatureCache, stream: str, report: CheckReport) -> dict[str, Entry]:
    """Add the stream's findings to the report, and return its sound files' entries."""
    entries = {}
    videos = cache.videos(stream)
    recipe = _commonest_recipe(cache, stream)
    with progress(f"Checking {stream}", len(videos)) as advance:
        for video_id in videos:
            try:
                entry = cache.entry(stream, video_id, expected=recipe)
                if fault := _find_fault(entry, cache.read(stream, video_id)):
                    raise EventcapError(f"{cache.path(stream, video_id)}: {fault}. Delete it and make it again.")
                entries[video_id] = entry
            except EventcapError as error:
                report.problems.append(str(error))
            advance(1)
    hours = sum(entry.duration for entry in entries.values()) / 3600
    facts = ""
    if recipe:
        rate = f"{recipe.fps:g}" if recipe.fps else "per-video"
        facts = f" ({hours:.1f} hours, {recipe.kind}, {recipe.dim} wide, {rate} fps)"
    report.findings.append(f"{stream}: {len(entries)} of {len(videos)} videos are sound{facts}")
    return entries


def _find_fault(entry: Entry, features: Features) -> str | None:
    values = features.values
    recipe = entry.recipe
    if values.ndim != 2 or values.shape[1] != recipe.dim or values.dtype.kind != "f" or not len(values):
        return f"it holds {values.dtype} of shape {values.shape}, not rows of {recipe.dim} floats"
    if not np.isfinite(values).all():
        return "it holds NaN or infinite values"
    if not (entry.duration > 0 and abs(len(values) - entry.duration * features.fps) < 1):
        return f"{len(values)} rows do not fit {entry.duration:g} s at {features.fps:g} fps"
    # A derived stream's source is the hash of the values that it was derived from.
    if recipe.kind == "imported" and entry.source.startswith(CONTENT_HASH) and entry.source != content_hash(values):
        return "its values have changed since they were imported"
    return None


def _commonest_recipe(cache: FeatureCache, stream: str) -> Recipe | None:
    recipes = []
    for video_id in cache.videos(stream):
        with suppress(EventcapError):
            recipes.append(cache.entry(stream, video_id).recipe.to_json())
    return Recipe.from_json(mode(recipes)) if recipes else None
