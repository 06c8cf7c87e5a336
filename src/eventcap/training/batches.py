"""The batch of each training step, streamed from the cache."""

import math
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from eventcap.concepts.mining import concept_targets
from eventcap.dataset.batches.disguise import disguised, strength_at
from eventcap.dataset.batches.order import shuffled_batches
from eventcap.dataset.batches.samples import Grid, Sample, read_sample, read_streams, varied_sample
from eventcap.dataset.corpus import Corpus
from eventcap.hardware import Hardware
from eventcap.model.records import Targets
from eventcap.runs.record import UNLABELLED
from eventcap.runs.run import Run
from eventcap.training.processes import Processes

BATCHES_READ_AHEAD = 2


@dataclass(frozen=True)
class Batch:
    ids: list[str]  # of every process's videos
    samples: list[Sample]  # this process's share, which may be empty


def steps_an_epoch(corpus: Corpus, run: Run) -> int:
    videos = len(corpus.train.videos)
    return math.ceil(videos / run.settings.training.batch_size_for(videos))


def stream_batches(corpus: Corpus, run: Run, processes: Processes, first_step: int) -> Generator[Batch]:
    """Endless. A step's batch depends only on the seed and the step's number, so a resumed run sees the same ones."""
    settings = run.settings.training
    videos = corpus.train.videos
    batch_size = settings.batch_size_for(len(videos))
    durations = [cached.duration for cached in videos]

    def read_one(epoch: int, index: int) -> Sample:
        random = np.random.default_rng([settings.seed, epoch, index, 1])
        streams = read_streams(corpus.cache, videos[index], corpus.streams)
        grid = Grid.for_video(videos[index].duration, max(stream.fps for stream in streams), run.settings.network)
        sample = varied_sample(streams, videos[index], grid, settings, random)
        if not settings.disguise:
            return sample
        other = read_sample(corpus.cache, videos[random.integers(len(videos))], run.settings.network)
        return disguised(sample, other, strength_at(epoch), random)

    def read(epoch: int, indices: list[int]) -> Batch:
        samples = [read_one(epoch, index) for index in indices[processes.index :: processes.count]]
        return Batch([videos[index].video.id for index in indices], samples)

    plan = (
        (epoch, indices)
        for epoch in count()
        for indices in shuffled_batches(durations, batch_size, np.random.default_rng([settings.seed, epoch]))
    )
    with ThreadPoolExecutor(BATCHES_READ_AHEAD) as readers:
        ahead: deque[Future[Batch]] = deque()
        for step in islice(plan, first_step, None):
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
    )
