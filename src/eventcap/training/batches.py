"""The batch of each training step, streamed from the cache."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from eventcap.concepts.mining import concept_targets
from eventcap.dataset.batches.disguise import disguised, strength_at
from eventcap.dataset.batches.nesting import tiers_of
from eventcap.dataset.batches.order import shuffled_batches
from eventcap.dataset.batches.samples import Sample
from eventcap.dataset.corpus import Corpus
from eventcap.hardware import Hardware
from eventcap.model.records import Targets
from eventcap.runs.record import UNLABELLED, HeldBack
from eventcap.runs.run import Run
from eventcap.training.finetuning import remembered_videos
from eventcap.training.processes import Processes

BATCHES_READ_AHEAD = 2
FEWEST_IDLE_ROWS = 8
REHEARSED_FOR_EACH_NEW = 2


@dataclass(frozen=True)
class Batch:
    ids: list[str]  # of every process's videos
    samples: list[Sample]  # this process's share, which may be empty


class Syllabus:
    """An epoch is each of the corpus's excerpts, and in fine-tuning a changing choice of earlier ones."""

    def __init__(self, corpus: Corpus, run: Run, without: HeldBack | None = None) -> None:
        videos = corpus.footage(corpus.train.videos)
        own = run.sampler.excerpts(videos)
        remembered = remembered_videos(run.record, corpus) if run.record.rehearsed_ids else []
        rehearsed = [cached for cached in remembered if cached.video.id in run.record.rehearsed_ids]
        earlier = run.sampler.excerpts(corpus.footage(rehearsed))
        for name, start in without.starts.items() if without else ():
            videos[name] = replace(videos[name], duration=start)
        self._settings = run.settings.training
        self._rehearsed = min(len(earlier), REHEARSED_FOR_EACH_NEW * len(own))
        self.size = len(own) + self._rehearsed
        self.batch_size = self._settings.batch_size_for(self.size)
        self.steps_an_epoch = math.ceil(self.size / self.batch_size)
        self.excerpts = (
            run.sampler.excerpts({name: video for name, video in videos.items() if video.duration}) + earlier
        )
        self._first_earlier = len(self.excerpts) - len(earlier)

    def steps(self) -> Iterator[tuple[int, list[int]]]:
        """Endless: each step's epoch, and the places of its excerpts."""
        for epoch in count():
            random = np.random.default_rng([self._settings.seed, epoch])
            earlier = random.permutation(range(self._first_earlier, len(self.excerpts)))[: self._rehearsed]
            places = [*range(self._first_earlier), *earlier.tolist()]
            durations = [self.excerpts[place].window.seconds for place in places]
            for batch in shuffled_batches(durations, self.batch_size, random):
                yield epoch, [places[index] for index in batch]


def stream_batches(syllabus: Syllabus, run: Run, processes: Processes, first_step: int) -> Generator[Batch]:
    """Endless. A step's batch depends only on the seed and the step's number, so a resumed run sees the same ones."""
    settings = run.settings.training
    excerpts = syllabus.excerpts

    def read_one(epoch: int, place: int) -> list[Sample]:
        random = np.random.default_rng([settings.seed, epoch, place, 1])
        samples = [run.sampler.varied(excerpts[place].footage, excerpts[place].window, settings, random)]
        if settings.idle and random.random() < settings.idle:
            idle = samples[0].between_events()
            samples += [idle] if idle.grid.rows >= FEWEST_IDLE_ROWS else []
        if not settings.disguise:
            return samples
        other = excerpts[random.integers(len(excerpts))]
        overlay = run.sampler.sample(other.footage, other.window)
        return [disguised(samples[0], overlay, strength_at(epoch), random), *samples[1:]]

    def read(epoch: int, places: list[int]) -> Batch:
        samples = [sample for place in places[processes.index :: processes.count] for sample in read_one(epoch, place)]
        return Batch([excerpts[place].id for place in places], samples)

    with ThreadPoolExecutor(BATCHES_READ_AHEAD) as readers:
        ahead: deque[Future[Batch]] = deque()
        for step in islice(syllabus.steps(), first_step, None):
            ahead.append(readers.submit(read, *step))
            if len(ahead) > BATCHES_READ_AHEAD:
                yield ahead.popleft().result()


def to_targets(samples: Sequence[Sample], run: Run, hardware: Hardware) -> Targets:
    events = [event for sample in samples for event in sample.events]
    sentences = [event.sentence for event in events]
    own = [(event.labels if run.settings.network.classification else ()) or (UNLABELLED,) for event in events]
    labels = np.array([[label in names for label in run.record.labels] for names in own])
    return Targets(
        counts=[len(sample.events) for sample in samples],
        segments=hardware.send(np.concatenate([sample.grid.fractions(sample.events) for sample in samples])),
        labels=hardware.send(labels.reshape(-1, len(run.record.labels))),
        concepts=hardware.send(concept_targets(sentences, run.record.concepts)),
        sentences=sentences,
        tiers=[min(tier, run.record.tiers - 1) for sample in samples for tier in tiers_of(sample.events).tolist()],
    )
