"""PDVC's paragraph scores: each video's captions as one text, and all videos as one corpus."""

from collections.abc import Sequence

import numpy as np

from eventcap.core.records import Predictions
from eventcap.metrics.localisation import References
from eventcap.metrics.meteor import Meteor, meteor_score
from eventcap.metrics.tokenising import Text, tokenise_paragraph


def predicted_paragraphs(predictions: Predictions, video_ids: Sequence[str], text: Text) -> list[str]:
    return [tokenise_paragraph((event.sentence for event in predictions.get(v, ())), text) for v in video_ids]


def annotated_paragraphs(references: References, video_ids: Sequence[str], text: Text) -> list[list[str]]:
    """For each video, a paragraph from every file that has its events."""
    by_video = [[videos[v].events for videos in references if v in videos and videos[v].events] for v in video_ids]
    return [[tokenise_paragraph((event.sentence for event in events), text) for events in own] for own in by_video]


def paragraph_scores(predicted: Sequence[str], annotated: Sequence[list[str]], meteor: Meteor) -> dict[str, float]:
    """`bleu4`, `meteor` and `cider`, ×100."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider

    pairs = [(own, true) for own, choices in zip(predicted, annotated, strict=True) for true in choices]
    by_video = np.split(meteor.statistics(pairs), np.cumsum([len(choices) for choices in annotated])[:-1])
    best = np.array([choices[meteor_score(choices).argmax()] for choices in by_video])
    corpus = dict(enumerate(annotated)), {index: [paragraph] for index, paragraph in enumerate(predicted)}
    has_words = any(map(any, annotated))  # Cider fails on references with no words, where every score is zero
    return {
        "bleu4": 100 * float(Bleu(4).compute_score(*corpus, verbose=0)[0][3]),
        "meteor": 100 * float(meteor_score(best.sum(axis=0))),
        "cider": 100 * float(Cider().compute_score(*corpus)[0]) if has_words else 0.0,
    }
