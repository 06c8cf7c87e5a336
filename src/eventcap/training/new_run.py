"""A new run's record and first weights."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from eventcap import __version__
from eventcap.cache.profiles import stored_profiles
from eventcap.concepts.detection import Concepts, default_stream, train_concepts, training_fingerprint
from eventcap.concepts.mining import mine_concepts
from eventcap.concepts.stream import stored_concepts
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.progress import log
from eventcap.core.settings import NetworkSettings
from eventcap.core.vocabulary import Vocabulary
from eventcap.dataset.batches.nesting import count_tiers
from eventcap.dataset.batches.sampler import Excerpt
from eventcap.dataset.corpus import Corpus
from eventcap.hardware import Hardware
from eventcap.inference.context import script_of
from eventcap.inference.reading import to_inputs
from eventcap.model.settings import Settings, segmenter_class
from eventcap.runs.record import UNLABELLED, Memory, RunRecord
from eventcap.runs.run import Run
from eventcap.training.batches import to_targets
from eventcap.training.finetuning import check_fits, copy_weights, inherited, remembered_videos, weights_fingerprint
from eventcap.training.holding_back import choose_held_back
from eventcap.training.measuring import at_most, fit_sampler, measure_footage, thinned_samples

MOST_SCRIPTS = 2000
MOST_MEMORIES = 200


def new_run(
    corpus: Corpus, settings: Settings, init: Path | None, hardware: Hardware, preset_name: str | None = None
) -> Run:
    """A record and an untrained network, or one that starts from the run `init`."""
    settings = settings.changed({"streams": corpus.streams})
    vocabulary = Vocabulary.from_sentences(corpus.sentences, as_typed=settings.network.as_typed)
    if not any(map(vocabulary.terms, vocabulary.words)):
        raise EventcapError("The training captions hold no words, only punctuation.")
    parent = Run.load(init) if init else None
    if parent:
        check_fits(parent.record, corpus)
    words, stream, concepts = _choose_concepts(corpus, settings.network, parent, hardware)
    videos = corpus.footage(corpus.train.videos)
    sampler = fit_sampler(videos, settings)
    excerpts = sampler.excerpts(videos)
    annotated = [excerpt for excerpt in excerpts if excerpt.events]
    calibrated = settings.training.calibrate
    rehearsed = remembered_videos(parent.record, corpus) if parent and settings.training.rehearse else []
    record = RunRecord(
        preset=preset_name,
        settings=settings.values(),
        recipes={stream: json.loads(corpus.cache.recipe(stream).to_json()) for stream in corpus.streams},
        words=vocabulary.words,
        labels=_labels(corpus) if settings.network.classification else (UNLABELLED,),
        concepts=tuple(words),
        concept_stream=stream,
        scripts=tuple(map(script_of, at_most(MOST_SCRIPTS, annotated))),
        training_ids=tuple(cached.video.id for cached in corpus.train.videos),
        validation_ids=tuple(cached.video.id for cached in corpus.val.videos),
        fingerprints=fingerprints(corpus, init),
        versions={"eventcap": __version__, "torch": torch.__version__, "numpy": np.__version__},
        profiles=stored_profiles(corpus),
        longest_caption=vocabulary.longest,
        tiers=count_tiers([excerpt.events for excerpt in annotated]),
        window_rows=sampler.window_rows,
        value_limits=tuple(sampler.value_limits),
        usual_footage=(measure_footage(excerpts, sampler),) if calibrated else (),
        held_back=choose_held_back(videos, sampler, parent.record if parent else None) if calibrated else None,
        memories=_memories(corpus),
        rehearsed_ids=tuple(cached.video.id for cached in rehearsed),
    )
    if parent:
        record = inherited(record, parent.record)
        if rehearsed:
            log.info("Also rehearsing %d videos that %s has learnt from.", len(rehearsed), init)
        elif settings.training.rehearse and parent.record.learnt_ids.isdisjoint(videos):
            log.warning(
                "None of the videos of %s can be rehearsed, so the new run will forget them. To keep them, "
                "have their features in this cache and repeat --annotations with their file.",
                init,
            )
    if calibrated and not (record.held_back or record.calibration):
        log.warning("There is too little footage to hold any back, so the scores and the threshold are not fitted.")
    torch.manual_seed(settings.training.seed)
    run = Run.untrained(record)
    if parent:
        copy_weights(parent, run)
        return run
    if concepts and run.network.concept_detector:
        run.network.concept_detector.load_state_dict(concepts.detector.state_dict())
    _fit_statistics(run, excerpts)
    return run


def fingerprints(corpus: Corpus, init: Path | None) -> dict[str, str]:
    return corpus.fingerprints() | {"init": weights_fingerprint(init) if init else ""}


def _labels(corpus: Corpus) -> tuple[str, ...]:
    events = (event for cached in corpus.train.videos for event in cached.video.events)
    return tuple(sorted({label for event in events for label in event.labels or (UNLABELLED,)}))


def _memories(corpus: Corpus) -> dict[str, Memory]:
    return {
        cached.video.id: Memory(
            duration=cached.duration,
            sources={stream: cached.sources[stream] for stream in corpus.streams},
            steps=tuple((event.start, event.end, event.sentence, event.labels) for event in cached.video.events),
        )
        for cached in at_most(MOST_MEMORIES, corpus.train.videos)
    }


def _choose_concepts(
    corpus: Corpus, settings: NetworkSettings, parent: Run | None, hardware: Hardware
) -> tuple[Sequence[str], str, Concepts | None]:
    """The concept words, the stream that they are detected in, and the detector unless it is unused or inherited."""
    candidates = [settings.concept_stream] if settings.concept_stream else corpus.streams
    stream = default_stream(candidates)
    if stream not in corpus.streams:
        raise UsageError(f"concept_stream={stream} is not among the run's streams: {', '.join(corpus.streams)}.")
    if not (settings.concepts or segmenter_class(settings).learns_concepts):
        return (), stream, None
    if settings.concepts and parent:
        if parent.network.concept_detector is None:
            raise EventcapError("--init: that run has no concept detector. Add --set concepts=false.")
        return parent.record.concepts, parent.record.concept_stream, None
    stored = stored_concepts(corpus.cache)
    if stored and stored.stream in candidates:
        expected = training_fingerprint(corpus.train.videos, stored.stream, corpus.cache.recipe(stored.stream))
        if stored.trained_on == expected:
            log.info("Using the cache's %d concepts.", len(stored.words))
            return stored.words, stored.stream, stored
    words = mine_concepts(corpus.sentences)
    log.info("The cache has no concepts from these training videos, so this run builds its own %d.", len(words))
    detector = train_concepts(corpus.cache, corpus.train.videos, stream, words, hardware) if settings.concepts else None
    return words, stream, detector


@torch.no_grad()
def _fit_statistics(run: Run, excerpts: Sequence[Excerpt]) -> None:
    samples = thinned_samples(excerpts, run.sampler)
    processor = Hardware(torch.device("cpu"))
    inputs = run.network.with_concepts(to_inputs(samples, processor))
    targets = to_targets(samples, run, processor)
    for part in (run.network.segmenter, run.network.describer):
        part.fit(inputs, targets)
