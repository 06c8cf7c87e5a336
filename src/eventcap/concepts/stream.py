"""The cache's derived `concepts` stream, and the detector stored beside it."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open

from eventcap.concepts.detection import Concepts, default_stream, mean_average_precision, train_concepts
from eventcap.concepts.mining import DEFAULT_COUNT, mine_concepts
from eventcap.core.cache import CONCEPTS, DamagedEntryError, FeatureCache, Recipe
from eventcap.core.errors import EventcapError, listed
from eventcap.core.files import PARTIAL_SUFFIX, scratch_folder, write_bytes
from eventcap.core.progress import log, progress
from eventcap.dataset.corpus import annotated_videos, input_streams
from eventcap.dataset.coverage import AnnotationPaths, Coverage
from eventcap.hardware import Hardware
from eventcap.model.layers import ConceptDetector

DETECTOR_FILE = "detector.safetensors"


@dataclass(frozen=True)
class ConceptReport:
    words: tuple[str, ...]
    mean_ap: float | None
    train: Coverage
    val: Coverage | None


def build_concepts(
    annotations: AnnotationPaths,
    cache: str | Path | FeatureCache,
    *,
    val: str | Path | None = None,
    stream: str | None = None,
    count: int = DEFAULT_COUNT,
    tagger: str = "lexicon",
    device: str = "auto",
    skip_missing: bool = False,
) -> ConceptReport:
    """Mine the concepts, train their detector, and replace the cache's `concepts` stream."""
    cache = FeatureCache(cache)
    stream = default_stream(input_streams(cache, [stream] if stream else []))
    train = annotated_videos(annotations, cache, [stream], skip_missing=skip_missing)
    held_out = annotated_videos(val, cache, [stream], skip_missing=skip_missing) if val else None
    _check_replaceable(cache)
    words = mine_concepts((event.sentence for cached in train.videos for event in cached.video.events), count, tagger)
    concepts = train_concepts(cache, train.videos, stream, words, Hardware.choose(device, "fp32"))
    _replace_stream(cache, concepts)
    mean_ap = mean_average_precision(concepts, cache, held_out.videos) if held_out else None
    return ConceptReport(concepts.words, mean_ap, train, held_out)


def stored_concepts(cache: FeatureCache) -> Concepts | None:
    path = cache.stream_directory(CONCEPTS) / DETECTOR_FILE
    if not path.exists():
        return None
    try:
        weights = safetensors.torch.load(path.read_bytes())
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["concepts"])
    except SafetensorError as error:
        raise EventcapError(f"{path}: damaged ({error}). Run build-concepts again.") from error
    detector = ConceptDetector(len(weights["standardiser.mean"]), len(facts["words"]))
    detector.load_state_dict(weights)
    return Concepts(tuple(facts["words"]), facts["stream"], facts["trained_on"], detector.eval())


def _check_replaceable(cache: FeatureCache) -> None:
    """The stream's folder is replaced whole, so it must hold nothing else."""
    folder = cache.stream_directory(CONCEPTS)
    own = ["*.h5", DETECTOR_FILE] if any(folder.glob(".recipe-*.json")) or cache.held_recipe(CONCEPTS) else []
    own += [".recipe-*.json", f".*{PARTIAL_SUFFIX}", "._*", ".DS_Store"]
    paths = sorted(path for path in folder.rglob("*") if not path.is_dir())
    if others := [path.name for path in paths if not any(map(path.match, own))]:
        raise EventcapError(f"{folder}: eventcap did not write {listed(others)}. Move that out of this folder.")
    for video in cache.videos(CONCEPTS):
        cache.check_replaceable(CONCEPTS, video)


def _replace_stream(cache: FeatureCache, concepts: Concepts) -> None:
    """Write the new stream aside and swap it in, so that old and new probabilities never mix."""
    facts = {"words": concepts.words, "stream": concepts.stream, "trained_on": concepts.trained_on}
    recipe = Recipe("concepts", cache.recipe(concepts.stream).fps, len(concepts.words), facts)
    videos = cache.videos(concepts.stream)
    for left in cache.directory.glob(".concepts-*/"):  # by a killed 0.2.0 or 0.1.0
        if re.fullmatch(r"\.concepts-\w+", left.name) and {p.name for p in left.iterdir()} <= {CONCEPTS, "replaced"}:
            shutil.rmtree(left, ignore_errors=True)
    with (
        scratch_folder(cache.directory) as folder,
        progress("Detecting concepts", len(videos)) as advance,
    ):
        aside = FeatureCache(folder)
        for video in videos:
            try:
                features = cache.read(concepts.stream, video)
            except DamagedEntryError as error:  # not an annotated video, or it would have counted as missing
                log.warning("Left out of the concepts stream: %s", error)
                continue
            source = cache.entry(concepts.stream, video).source
            values = concepts.probabilities(features.values)
            aside.write(CONCEPTS, video, values, duration=features.duration, source=source, recipe=recipe)
            advance(1)
        weights = safetensors.torch.save(concepts.detector.state_dict(), {"concepts": json.dumps(facts)})
        write_bytes(aside.stream_directory(CONCEPTS) / DETECTOR_FILE, weights)
        target = cache.stream_directory(CONCEPTS)
        if target.exists():
            target.rename(aside.directory / "replaced")
        aside.stream_directory(CONCEPTS).rename(target)
