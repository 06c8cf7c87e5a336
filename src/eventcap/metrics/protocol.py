"""The 2018 ActivityNet Captions protocol and SODA_c, for one batch of videos."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from eventcap.metrics.localisation import THRESHOLDS, Overlaps, precision_and_recall
from eventcap.metrics.meteor import Meteor, meteor_score
from eventcap.metrics.scores import THRESHOLD_METRICS, Statistics
from eventcap.metrics.soda import soda_c
from eventcap.metrics.word_overlap import Corpora

NO_MATCH = "abc123!@#"
"""The reference for a prediction that overlaps no annotated event enough."""


def video_statistics(videos: Sequence[Sequence[Overlaps]], tokens: Mapping[str, str], meteor: Meteor) -> Statistics:
    """`videos` has each one's overlaps by file. `tokens` maps every caption, and NO_MATCH, to its tokenised form."""
    cases = [(by_file, threshold) for by_file in videos for threshold in THRESHOLDS]
    corpora = Corpora([_caption_pairs(by_file, threshold, tokens) for by_file, threshold in cases])
    soda_pairs = [  # SODA gives METEOR the annotation as the hypothesis, and METEOR is not symmetric
        (tokens[overlaps.annotated[true].sentence], tokens[overlaps.predicted[own].sentence])
        for by_file in videos
        for overlaps in by_file
        for own, true, _ in overlaps.pairs
    ]
    with ThreadPoolExecutor(1) as while_java_aligns:
        word_scores = while_java_aligns.submit(corpora.scores)
        aligned, soda_aligned = np.split(meteor.statistics(corpora.pairs + soda_pairs), [len(corpora.pairs)])
    values = word_scores.result() | {"meteor": meteor_score(corpora.totals(aligned))}
    values["precision"], values["recall"] = np.array([precision_and_recall(*case) for case in cases]).T
    soda_meteors = iter(meteor_score(soda_aligned).tolist())
    return Statistics(
        100 * np.stack([values[name].reshape(-1, len(THRESHOLDS)) for name in THRESHOLD_METRICS], axis=1),
        100 * np.array([[soda_c(overlaps, soda_meteors) for overlaps in by_file] for by_file in videos]),
        np.array([len(by_file[0].predicted) for by_file in videos]),
        np.array([[len(overlaps.annotated) for overlaps in by_file] for by_file in videos]),
    )


def _caption_pairs(by_file: Sequence[Overlaps], threshold: float, tokens: Mapping[str, str]) -> list[tuple[str, str]]:
    """A video's (hypothesis, reference) pairs at one threshold, pooled over files."""
    predicted = by_file[0].predicted
    references: list[list[str]] = [[] for _ in predicted]
    for overlaps in by_file:
        for own, true, overlap in overlaps.pairs:
            if overlap >= threshold:
                references[own].append(overlaps.annotated[true].sentence)
    matches = zip(predicted, references, strict=True)
    return [(tokens[event.sentence], tokens[true]) for event, found in matches for true in found or [NO_MATCH]]
