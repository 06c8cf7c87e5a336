"""Which annotated videos have usable features in a cache, and why the others do not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from eventcap.core.cache import Entry, FeatureCache, Recipe
from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import IdMatcher
from eventcap.core.progress import log
from eventcap.core.records import Video
from eventcap.dataset.annotations import Annotations

TOLERANCE_SECONDS = 2.0
TOLERANCE_SHARE = 0.02
_MIN_VIDEOS_FOR_A_RATIO = 2
_RATIO_SPREAD = 0.05
_RATIO_MAJORITY = 0.8


@dataclass(frozen=True)
class CachedVideo:
    """An annotated video with features in every stream. `cache_ids` and `sources` are by stream."""

    video: Video
    cache_ids: Mapping[str, str]
    duration: float
    sources: Mapping[str, str]


@dataclass(frozen=True)
class Coverage:
    """The usable videos of `total` annotated ones. `causes` has a sentence for each way in which others are missing."""

    videos: tuple[CachedVideo, ...]
    total: int
    causes: tuple[str, ...] = ()

    def describe(self) -> str:
        return f"{len(self.videos)} of {self.total} videos"


def find_cached(
    annotations: Annotations, cache: FeatureCache, streams: Sequence[str], *, skip_missing: bool
) -> Coverage:
    """Find each annotated video in all of `streams`. A missing one is an error, unless `skip_missing`."""
    coverage = survey(annotations, cache, streams)
    if coverage.causes:
        missing = coverage.total - len(coverage.videos)
        headline = f"{annotations.path}: {missing} of {coverage.total} videos are missing from {cache.directory}."
        report = "\n  ".join([headline, *coverage.causes])
        if not coverage.videos:
            raise EventcapError(report)
        if not skip_missing:
            raise EventcapError(f"{report}\nExtract or import them, or pass --skip-missing to go on without them.")
        log.warning("%s\nGoing on with %s.", report, coverage.describe())
    return coverage


def survey(annotations: Annotations, cache: FeatureCache, streams: Sequence[str]) -> Coverage:
    """As `find_cached`, but missing videos are only described."""
    if not streams:
        raise EventcapError(f"{cache.directory}: the cache holds no features. Run extract or import-features first.")
    causes: list[str] = []
    matcher = IdMatcher(annotations.videos)
    cache_ids: dict[str, dict[str, str]] = {}
    entries: dict[str, dict[str, Entry]] = {}
    for stream in streams:
        recipe = cache.recipe(stream)
        cache_ids[stream], absences = _locate(annotations, matcher, cache.videos(stream), stream)
        entries[stream] = {name: checked_entry(cache, stream, held, recipe) for name, held in cache_ids[stream].items()}
        causes += absences

    # Where no duration is stated, the streams must at least agree with one another.
    stated = {name: video.duration for name, video in annotations.videos.items() if video.duration is not None}
    by_trust = sorted(streams, key=lambda stream: cache.recipe(stream).kind != "backbone")
    expected = {
        name: entry.duration for stream in reversed(by_trust) for name, entry in entries[stream].items()
    } | stated
    usable = set(annotations.videos)
    for stream in streams:
        slack = {name: _row_slack(entries, name) for name in entries[stream]}
        wrong = [
            name for name, entry in entries[stream].items() if _differ(entry.duration, expected[name], slack[name])
        ]
        usable &= entries[stream].keys() - wrong
        if wrong:
            causes.append(_describe_durations(stream, entries[stream], expected, wrong))

    videos = []
    for name, video in annotations.videos.items():
        if name in usable:
            best = entries[by_trust[0]][name]
            duration = best.duration if best.recipe.kind == "backbone" else expected[name]
            held_as = {stream: cache_ids[stream][name] for stream in streams}
            videos.append(CachedVideo(video, held_as, duration, {s: entries[s][name].source for s in streams}))
    return Coverage(tuple(videos), len(annotations.videos), tuple(causes))


def checked_entry(cache: FeatureCache, stream: str, cache_id: str, recipe: Recipe) -> Entry:
    """A file's entry, refused if the file was made another way than its stream, as when copied from another cache."""
    entry = cache.entry(stream, cache_id)
    if entry.recipe != recipe:
        raise EventcapError(
            f"{cache.path(stream, cache_id)}: made another way than other files of its stream "
            f"({entry.recipe.differences(recipe)}). A stream cannot mix recipes."
        )
    return entry


def _locate(
    annotations: Annotations, matcher: IdMatcher, held: list[str], stream: str
) -> tuple[dict[str, str], list[str]]:
    """Cache ids by annotated id, and why other videos have none."""
    claims = matcher.claims(held)
    causes = []
    if absent := [name for name in annotations.videos if name not in claims]:
        hint = "" if claims else f" Its ids look like: {listed(held, 3)}."
        causes.append(f"No features in '{stream}': {listed(absent)}.{hint}")
    if tied := [f"{name} ({' or '.join(names)})" for name, names in claims.items() if len(names) > 1]:
        causes.append(f"Ambiguous, as several files in '{stream}' fit: {listed(tied)}.")
    return {name: claims[name][0] for name in annotations.videos if len(claims.get(name, ())) == 1}, causes


def _row_slack(entries: Mapping[str, Mapping[str, Entry]], name: str) -> float:
    """An imported stream's duration is known only to within one row."""
    recipes = [held[name].recipe for held in entries.values() if name in held]
    return max((1 / recipe.fps for recipe in recipes if recipe.kind != "backbone"), default=0.0)


def _differ(cached: float, expected: float, slack: float) -> bool:
    return abs(cached - expected) > max(TOLERANCE_SECONDS, TOLERANCE_SHARE * expected, slack)


def _describe_durations(
    stream: str, entries: Mapping[str, Entry], expected: Mapping[str, float], wrong: list[str]
) -> str:
    examples = (f"{name} ({entries[name].duration:.1f} s cached, {expected[name]:.1f} s expected)" for name in wrong)
    cause = f"Another duration in '{stream}': {listed(examples)}."
    ratios = [entry.duration / expected[name] for name, entry in entries.items()]
    ratio = median(ratios)
    alike = sum(abs(each - ratio) <= _RATIO_SPREAD * ratio for each in ratios)
    if alike < max(_MIN_VIDEOS_FOR_A_RATIO, _RATIO_MAJORITY * len(ratios)) or abs(ratio - 1) <= TOLERANCE_SHARE:
        return cause
    recipe = entries[wrong[0]].recipe
    cause += f" The ratio is constant, {ratio:.3g}, which means a wrong rate"
    if recipe.kind == "imported":
        return f"{cause}: delete the stream's folder and import it with --fps {recipe.fps * ratio:.3g}."
    return f"{cause} (--frame-rate, for folders of frames), or annotations in another unit than seconds."
