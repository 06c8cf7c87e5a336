"""The batch of each training step, streamed from the cache."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import torch

from eventcap.concepts.mining import concept_targets
from eventcap.dataset.batches.disguise import disguised, strength_at
from eventcap.dataset.batches.order import shuffled_batches
from eventcap.dataset.batches.samples import Sample, read_sample
from eventcap.dataset.corpus import Corpus
from eventcap.model.records import Targets
from eventcap.runs.record import UNLABELLED, RunRecord
from eventcap.training.processes import Processes

BATCHES_READ_AHEAD = 2


@dataclass(frozen=True)
class Batch:
    ids: list[str]  # of every process's videos
    samples: list[Sample]  # this process's share, which may be empty


def stream_batches(corpus: Corpus, record: RunRecord, processes: Processes, first_step: int) -> Generator[Batch]:
    """Endless. A step's batch depends only on the seed and the step's number, so a resumed run sees the same ones."""
    settings, videos = record.settings, corpus.train.videos
    batch_size, durations = settings.batch_size_for(len(videos)), [cached.duration for cached in videos]

    def read_one(epoch: int, index: int) -> Sample:
        random = np.random.default_rng([settings.seed, epoch, index, 1])
        sample = read_sample(corpus.cache, videos[index], record.streams, settings, random)
        if not settings.disguise:
            return sample
        other = read_sample(corpus.cache, videos[random.integers(len(videos))], record.streams, settings)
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


def to_targets(samples: Sequence[Sample], record: RunRecord, device: torch.device) -> Targets:
    events = [event for sample in samples for event in sample.events]
    own = [(event.labels if record.settings.classification else ()) or (UNLABELLED,) for event in events]
    labels = np.array([[label in names for label in record.labels] for names in own], np.float32)
    arrays = (
        np.concatenate([sample.grid.fractions(sample.events) for sample in samples]),
        labels.reshape(-1, len(record.labels)),
        concept_targets((event.sentence for event in events), record.concepts),
    )
    segments, classes, concepts = (torch.from_numpy(array).to(device) for array in arrays)
    captions = [record.vocabulary.encode(event.sentence) for event in events]
    return Targets([len(sample.events) for sample in samples], segments, classes, concepts, captions)
