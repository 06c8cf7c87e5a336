"""Choosing a video's sentences together, from each event's few likeliest.

A step is easier to name beside the other steps. The training videos whose words are closest show which steps belong
with these and when they come, and the corpus shows how seldom a step is done twice. Sentences are compared by their
words, so none has to recur exactly, and both effects are as strong as the training videos bear out.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from eventcap.core.vocabulary import Vocabulary
from eventcap.dataset.batches.sampler import Excerpt
from eventcap.model.records import Caption
from eventcap.runs.record import Script

NEIGHBOURS = 8
NEIGHBOUR_SHARPNESS = 10
LIKENESS_POWER = 3  # cosine cubed: sharing one word counts for little
TIMING_WIDTH = 0.2  # in fractions of a video
TIMING_FLOOR = 0.1
RARE = 0.005  # a likeness too small to be evidence
ROUNDS = 12
STEPS_SAMPLED = 2000
VIDEOS_SAMPLED = 100


def script_of(excerpt: Excerpt) -> Script:
    window = excerpt.window
    centres = (((event.start + event.end) / 2 - window.start) / window.seconds for event in excerpt.events)
    return tuple((round(centre, 3), event.sentence) for centre, event in zip(centres, excerpt.events, strict=True))


class StepContext:
    def __init__(self, scripts: Sequence[Script], vocabulary: Vocabulary, weight: float = 1.0) -> None:
        """`weight` is that of the other steps' evidence against the Describer's."""
        self._weight = weight
        self._terms = vocabulary.terms
        terms = dict.fromkeys(term for word in vocabulary.words for term in vocabulary.terms(word))
        self._columns = {term: column for column, term in enumerate(terms)}
        self._video = np.repeat(np.arange(len(scripts)), [len(script) for script in scripts])
        self._centres = np.array([centre for script in scripts for centre, _ in script])
        counts = self._count([sentence for script in scripts for _, sentence in script])
        self._rarity = np.log((1 + counts.shape[0]) / (0.5 + (counts > 0).sum(0)))
        self._steps = _unit_rows(counts * self._rarity)
        self._any_steps = self._steps[:: 1 + len(self._video) // STEPS_SAMPLED]
        membership = sparse.csr_array((np.ones(len(self._video)), (self._video, np.arange(len(self._video)))))
        self._topics = _unit_rows(membership @ self._steps)
        self.belonging_weight, self.repeat_cost = self._measure_corpus()

    def choose(
        self, centres: np.ndarray, confidence: np.ndarray, presence: np.ndarray, options: Sequence[Sequence[Caption]]
    ) -> list[tuple[Caption, float]]:
        """One of each event's options, and its probability among them.

        `centres` are fractions of the video. `presence` is the chance that an event is kept, and so a rival to others.
        """
        if not options:
            return []
        sizes = [len(each) for each in options]
        owner = np.repeat(np.arange(len(options)), sizes)
        bounds = np.cumsum(sizes)[:-1]
        flat = [caption for each in options for caption in each]
        sentences = _unit_rows(self._count([caption.sentence for caption in flat]) * self._rarity)
        logits = np.array([caption.log_probability for caption in flat]) / self._weight

        def beliefs(logits: np.ndarray) -> np.ndarray:
            return np.concatenate([softmax(part) for part in np.split(logits, bounds)])

        steps, weights = self._neighbouring_steps((beliefs(logits) * confidence[owner]) @ sentences)
        timing = np.exp(-0.5 * ((centres[owner, None] - self._centres[steps]) / TIMING_WIDTH) ** 2) + TIMING_FLOOR
        here = np.average(_likeness(sentences, self._steps[steps]), axis=1, weights=timing * weights)
        anywhere = _likeness(sentences, self._any_steps).mean(1)
        logits += self.belonging_weight * np.log((here + RARE) / (anywhere + RARE))

        # Each event backs away from what the others probably say, by halves so that two rivals settle.
        rivalry = self.repeat_cost * _likeness(sentences, sentences) * (owner[:, None] != owner)
        belief = beliefs(logits)
        for _ in range(ROUNDS):
            belief = (belief + beliefs(logits - rivalry @ (belief * presence[owner]))) / 2
        return [
            (each[int(part.argmax())], part.max()) for each, part in zip(options, np.split(belief, bounds), strict=True)
        ]

    def _neighbouring_steps(self, words: np.ndarray, apart_from: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The steps of the training videos closest to these words, and a weight for each."""
        closeness = self._topics @ words / (np.linalg.norm(words) + 1e-12)
        nearest = [video for video in np.argsort(-closeness, kind="stable") if video != apart_from][:NEIGHBOURS]
        steps = np.flatnonzero(np.isin(self._video, nearest))
        return steps, np.exp(NEIGHBOUR_SHARPNESS * closeness[self._video[steps]])

    def _measure_corpus(self) -> tuple[float, float]:
        """The log-odds of finding a step in its video's neighbours: over anywhere, and over again in its own video."""
        videos = self._topics.shape[0]
        likenesses = []
        for video in range(0, videos, 1 + videos // VIDEOS_SAMPLED):
            own = self._steps[np.flatnonzero(self._video == video)]
            if own.shape[0] > 1 and videos > 1:
                steps, weights = self._neighbouring_steps(own.sum(0), apart_from=video)
                nearby = np.average(_likeness(own, self._steps[steps]).mean(0), weights=weights)
                again = _likeness(own, own)[~np.eye(own.shape[0], dtype=bool)].mean()
                likenesses.append((nearby, _likeness(own, self._any_steps).mean(), again))
        if not likenesses:
            return 0.0, 0.0
        nearby, anywhere, again = np.mean(likenesses, axis=0) + RARE / 10
        return max(0.0, float(np.log(nearby / anywhere))), max(0.0, float(np.log(nearby / again)))

    def _count(self, sentences: Sequence[str]) -> sparse.csr_array:
        words = map(self._terms, sentences)
        known = [[self._columns[word] for word in each if word in self._columns] for each in words]
        rows = np.repeat(np.arange(len(known)), [len(each) for each in known])
        columns = np.array([column for each in known for column in each], int)
        return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(known), len(self._columns)))


def _unit_rows(matrix: sparse.sparray) -> sparse.csr_array:
    return sparse.csr_array(matrix * (1 / np.sqrt((matrix * matrix).sum(1) + 1e-12))[:, None])


def _likeness(first: sparse.csr_array, second: sparse.csr_array) -> np.ndarray:
    return (first @ second.T).toarray() ** LIKENESS_POWER
