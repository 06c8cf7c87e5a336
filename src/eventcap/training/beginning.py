"""Making a new run, or making sure that an existing one is the run that was asked for."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import torch

from eventcap.concepts.detection import Concepts, default_stream, train_concepts, training_fingerprint
from eventcap.concepts.mining import mine_concepts
from eventcap.concepts.stream import stored_concepts
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.progress import log
from eventcap.core.settings import Settings
from eventcap.dataset.batches.samples import read_sample
from eventcap.dataset.batches.vocabulary import Vocabulary
from eventcap.dataset.corpus import Corpus
from eventcap.inference.prediction import to_inputs
from eventcap.model.dense.detector import DenseDetector
from eventcap.runs.record import UNLABELLED, Run, RunRecord, Script, load_run
from eventcap.training.finetuning import START_FINGERPRINT, check_fits, copy_weights, weights_fingerprint

VIDEOS_FOR_STATISTICS, ROWS_A_VIDEO_FOR_STATISTICS = 128, 64
MOST_SCRIPTS = 2000


def new_run(corpus: Corpus, settings: Settings, init: Path | None, device: torch.device) -> Run:
    """A record and an untrained network, or one that starts from the run `init`."""
    if not (vocabulary := Vocabulary.from_sentences(corpus.sentences)).words:
        raise EventcapError("The training captions hold no words, only punctuation.")
    parent = load_run(init) if init else None
    if parent:
        check_fits(parent.record, corpus)
    words, stream, concepts = _choose_concepts(corpus, settings, parent, device)
    record = RunRecord(
        settings=settings,
        recipes={stream: corpus.cache.recipe(stream) for stream in corpus.streams},
        words=vocabulary.words,
        labels=_labels(corpus, settings),
        concepts=tuple(words),
        concept_stream=stream,
        scripts=_scripts(corpus) if settings.context else (),
        training_ids=tuple(cached.video.id for cached in corpus.train.videos),
        validation_ids=tuple(cached.video.id for cached in corpus.val.videos),
        fingerprints=_fingerprints(corpus, init),
        versions={package: version(package) for package in ("torch", "numpy")},
    )
    torch.manual_seed(settings.seed)
    run = Run(record, record.build_network())
    if parent:
        copy_weights(parent, run)
        return run
    if concepts and run.network.concept_detector:
        run.network.concept_detector.load_state_dict(concepts.detector.state_dict())
    _fit_normalisation(run, corpus)
    return run


def check_same_run(directory: Path, record: RunRecord, corpus: Corpus, settings: Settings, init: Path | None) -> None:
    changes = [f"{key} was {old} and is now {new}" for key, (old, new) in record.changed_settings(settings).items()]
    if record.streams == corpus.streams:
        for stream, recipe in record.recipes.items():
            if differences := corpus.cache.recipe(stream).differences(recipe):
                changes.append(f"the recipe of '{stream}' changed ({differences})")
    changes += [
        f"{what} changed" for what, now in _fingerprints(corpus, init).items() if record.fingerprints[what] != now
    ]
    if changes:
        raise EventcapError(f"{directory} holds another run: {'; '.join(changes)}. Choose a new directory.")


def _fingerprints(corpus: Corpus, init: Path | None) -> dict[str, str]:
    return {**corpus.fingerprints(), START_FINGERPRINT: weights_fingerprint(init) if init else ""}


def _labels(corpus: Corpus, settings: Settings) -> tuple[str, ...]:
    if not settings.classification:
        return (UNLABELLED,)
    events = (event for cached in corpus.train.videos for event in cached.video.events)
    return tuple(sorted({label for event in events for label in event.labels or (UNLABELLED,)}))


def _scripts(corpus: Corpus) -> tuple[Script, ...]:
    videos = [cached for cached in corpus.train.videos if cached.video.events]
    return tuple(
        tuple(
            (round((event.start + event.end) / 2 / cached.duration, 3), event.sentence) for event in cached.video.events
        )
        for cached in videos[:: -(-len(videos) // MOST_SCRIPTS)]
    )


def _choose_concepts(
    corpus: Corpus, settings: Settings, parent: Run | None, device: torch.device
) -> tuple[Sequence[str], str, Concepts | None]:
    """The concept words, the stream that they are detected in, and the detector unless it is unused or inherited."""
    candidates = [settings.concept_stream] if settings.concept_stream else corpus.streams
    if (stream := default_stream(candidates)) not in corpus.streams:
        raise UsageError(f"concept_stream={stream} is not among the run's streams: {', '.join(corpus.streams)}.")
    if not settings.concepts and settings.detector == "queries":
        return (), stream, None
    if settings.concepts and parent:
        return parent.record.concepts, parent.record.concept_stream, None
    stored = stored_concepts(corpus.cache)
    if stored and stored.stream in candidates:
        expected = training_fingerprint(corpus.train.videos, stored.stream, corpus.cache.recipe(stored.stream))
        if stored.trained_on == expected:
            log.info("Using the cache's %d concepts.", len(stored.words))
            return stored.words, stored.stream, stored
    words = mine_concepts(corpus.sentences)
    log.info("The cache has no concepts from these training videos, so this run builds its own %d.", len(words))
    detector = train_concepts(corpus.cache, corpus.train.videos, stream, words, device) if settings.concepts else None
    return words, stream, detector


@torch.no_grad()
def _fit_normalisation(run: Run, corpus: Corpus) -> None:
    if not isinstance(run.network.detector, DenseDetector):
        return
    videos, rows = corpus.train.videos, []
    sparse = run.record.settings.changed({"max_rows": ROWS_A_VIDEO_FOR_STATISTICS, "resize_all": True})
    for cached in videos[:: -(-len(videos) // VIDEOS_FOR_STATISTICS)]:
        inputs = to_inputs([read_sample(corpus.cache, cached, corpus.streams, sparse)], torch.device("cpu"))
        rows.append(torch.cat(run.network.with_concepts(inputs).streams, dim=1))
    shares = [(event.end - event.start) / cached.duration for cached in videos for event in cached.video.events]
    run.network.detector.fit(torch.cat(rows), torch.tensor(shares))
