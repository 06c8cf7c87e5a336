"""The 2018 ActivityNet Captions protocol and SODA_c, for one batch of videos."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from eventcap.metrics.localisation import THRESHOLDS, Overlaps, precision_and_recall
from eventcap.metrics.meteor import Meteor, meteor_score
from eventcap.metrics.scores import THRESHOLD_METRICS, Statistics
from eventcap.metrics.soda import soda_c
from eventcap.metrics.word_overlap import Corpora

NO_MATCH = "abc123!@#"
"""The reference for a prediction that overlaps no annotated event enough."""


def video_statistics(overlaps: Overlaps, tokens: Mapping[str, str], meteor: Meteor) -> Statistics:
    """`tokens` maps every caption, and NO_MATCH, to its tokenised form."""
    numbers = {tokens[NO_MATCH]: 0}
    predicted, annotated = (
        np.array([numbers.setdefault(tokens[event.sentence], len(numbers)) for event in events], int)
        for events in (overlaps.predicted, overlaps.annotated)
    )
    sentences = list(numbers)
    corpora = _caption_corpora(overlaps, sentences, predicted, annotated)
    pairs = corpora.distinct_pairs()
    # SODA gives METEOR the annotation as the hypothesis, and METEOR is not symmetric.
    swapped = zip(annotated[overlaps.pair_annotated].tolist(), predicted[overlaps.pair_predicted].tolist(), strict=True)
    soda_pairs = [(sentences[true], sentences[own]) for true, own in swapped]

    with ThreadPoolExecutor(1) as while_java_aligns:
        word_scores = while_java_aligns.submit(corpora.scores)
        aligned, soda_aligned = np.split(meteor.statistics(pairs + soda_pairs), [len(pairs)])
    values = word_scores.result() | {"meteor": meteor_score(corpora.totals(aligned))}
    values["precision"], values["recall"] = precision_and_recall(overlaps)
    return Statistics(
        100 * np.stack([values[name].reshape(-1, len(THRESHOLDS)) for name in THRESHOLD_METRICS], axis=1),
        100 * soda_c(overlaps, meteor_score(soda_aligned)),
        overlaps.predicted_counts,
        overlaps.annotated_counts,
    )


def _caption_corpora(overlaps: Overlaps, sentences: list[str], predicted: np.ndarray, annotated: np.ndarray) -> Corpora:
    """A corpus for each video and threshold, pooled over files. Sentence 0 is NO_MATCH."""
    hypotheses, references, corpora = [], [], []
    for step, threshold in enumerate(THRESHOLDS):
        hits = (overlaps.pair_tiou >= threshold) & overlaps.within_limit[overlaps.pair_predicted]
        unmatched = overlaps.within_limit.copy()
        unmatched[overlaps.pair_predicted[hits]] = False
        events = np.concatenate([overlaps.pair_predicted[hits], np.flatnonzero(unmatched)])
        hypotheses.append(predicted[events])
        references += [annotated[overlaps.pair_annotated[hits]], np.zeros(unmatched.sum(), int)]
        corpora.append(overlaps.predicted_video[events] * len(THRESHOLDS) + step)
    hypothesis, reference, corpus = map(np.concatenate, (hypotheses, references, corpora))
    return Corpora(sentences, hypothesis, reference, corpus, len(overlaps.predicted_counts) * len(THRESHOLDS))
