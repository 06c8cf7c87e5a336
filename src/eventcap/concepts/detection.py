"""Training the concept detector on event frames, and measuring it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from eventcap.concepts.mining import concept_targets
from eventcap.core.cache import FeatureCache, Features, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.files import digest
from eventcap.core.progress import progress
from eventcap.core.records import Event
from eventcap.dataset.coverage import CachedVideo
from eventcap.hardware import Hardware
from eventcap.model.layers import ConceptDetector
from eventcap.model.losses import focal_loss

VIDEOS_IN_MEMORY = 32
FRAMES_A_STEP = 256
LEARNING_RATE = 2e-3
# The number of steps aims at this many passes over the frames, within these bounds.
PASSES = 6
FEWEST_STEPS = 200
MOST_STEPS = 3000


@dataclass(frozen=True)
class Concepts:
    """A trained detector, with what it reads and a fingerprint of what it was trained on."""

    words: tuple[str, ...]
    stream: str
    trained_on: str
    detector: ConceptDetector

    @torch.no_grad()
    def probabilities(self, values: np.ndarray) -> np.ndarray:
        rows = Hardware(self.detector.standardiser.mean.device).send(values)
        return self.detector(rows).sigmoid().cpu().numpy()


def default_stream(streams: Sequence[str]) -> str:
    return "swin" if "swin" in streams else min(streams)


def training_fingerprint(videos: Sequence[CachedVideo], stream: str, recipe: Recipe) -> str:
    steps = {v.video.id: [v.sources[stream], [(e.start, e.end, e.sentence) for e in v.video.events]] for v in videos}
    return digest([recipe.to_json(), steps])


def event_frames(features: Features, events: Sequence[Event], words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows inside events, and the concepts of the captions that cover each. Every event has at least a row."""
    rows = len(features.values)
    inside = np.zeros(rows, bool)
    targets = np.zeros((rows, len(words)), np.float32)
    for event, marks in zip(events, concept_targets((event.sentence for event in events), words), strict=True):
        if event.start > min(event.end, features.duration):
            continue
        first = min(max(0, round(event.start * features.fps)), rows - 1)
        span = slice(first, max(first + 1, round(event.end * features.fps)))
        inside[span] = True
        targets[span] = np.maximum(targets[span], marks)
    return features.values[inside], targets[inside]


def train_concepts(
    cache: FeatureCache, videos: Sequence[CachedVideo], stream: str, words: Sequence[str], hardware: Hardware
) -> Concepts:
    """The same videos always give the same detector, so a stored one can stand in for a new one."""
    recipe = cache.recipe(stream)
    rates = [recipe.fps or cache.read(stream, cached.cache_ids[stream]).fps for cached in videos]
    frames = sum(
        rate * (e.end - e.start) for rate, cached in zip(rates, videos, strict=True) for e in cached.video.events
    )
    steps = int(np.clip(PASSES * frames / FRAMES_A_STEP, FEWEST_STEPS, MOST_STEPS))
    torch.manual_seed(0)
    detector = ConceptDetector(recipe.dim, len(words)).to(hardware.device)
    optimiser = torch.optim.AdamW(detector.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    groups = _frame_groups(cache, [cached for cached in videos if cached.video.events], stream, words)
    step = 0
    with progress("Training the concept detector", steps) as advance:
        while step < steps:
            rows, targets = map(hardware.send, next(groups))
            if step == 0:
                detector.standardiser.fit(rows)
            for batch in torch.randperm(len(rows)).split(FRAMES_A_STEP)[: steps - step]:
                optimiser.zero_grad()
                focal_loss(detector(rows[batch]), targets[batch]).sum(1).mean().backward()
                optimiser.step()
                schedule.step()
                advance(1)
                step += 1
    return Concepts(tuple(words), stream, training_fingerprint(videos, stream, recipe), detector.eval())


def _frame_groups(
    cache: FeatureCache, videos: Sequence[CachedVideo], stream: str, words: Sequence[str]
) -> Iterator[tuple[np.ndarray, ...]]:
    """Endless passes over the videos, a few at a time so that memory does not grow with the corpus."""
    random = np.random.default_rng(0)
    while True:
        for group in np.array_split(random.permutation(len(videos)), -(-len(videos) // VIDEOS_IN_MEMORY)):
            parts = [_read_event_frames(cache, videos[index], stream, words) for index in group]
            yield tuple(np.concatenate(part) for part in zip(*parts, strict=True))


def _read_event_frames(
    cache: FeatureCache, cached: CachedVideo, stream: str, words: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    return event_frames(cache.read(stream, cached.cache_ids[stream]), cached.video.events, words)


def mean_average_precision(concepts: Concepts, cache: FeatureCache, videos: Sequence[CachedVideo]) -> float:
    """×100, over the event frames of `videos` and the concepts that occur in them."""
    frames = (_read_event_frames(cache, cached, concepts.stream, concepts.words) for cached in videos)
    parts = [(concepts.probabilities(rows), targets > 0) for rows, targets in frames]
    scores, truth = (np.concatenate(part).T for part in zip(*parts, strict=True))
    each = [average_precision(*concept) for concept in zip(scores, truth, strict=True) if concept[1].any()]
    if not each:
        raise EventcapError("No concept occurs in the validation captions, so the detector cannot be scored on them.")
    return 100 * float(np.mean(each))


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """The mean, over true items, of the precision among all items that score as high or higher."""
    every = np.sort(scores)
    true = np.sort(scores[truth])
    return float(np.mean((len(true) - np.searchsorted(true, true)) / (len(every) - np.searchsorted(every, true))))
