"""PDVC's paragraph scores: each video's captions as one text, and all videos as one corpus."""

from collections.abc import Mapping, Sequence

import numpy as np

from eventcap.metrics.meteor import Meteor, meteor_score


def paragraph_scores(own: Mapping[str, str], files: Sequence[Mapping[str, str]], meteor: Meteor) -> dict[str, float]:
    """`bleu4`, `meteor` and `cider`, ×100, from the predicted paragraphs and each annotation file's, by video."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider

    annotated = {video_id: [file[video_id] for file in files if video_id in file] for video_id in own}
    pairs = [(own[video_id], true) for video_id, choices in annotated.items() for true in choices]
    by_video = np.split(meteor.statistics(pairs), np.cumsum([len(choices) for choices in annotated.values()])[:-1])
    best = np.array([choices[meteor_score(choices).argmax()] for choices in by_video])
    predicted = {video_id: [paragraph] for video_id, paragraph in own.items()}
    has_words = any(true for _, true in pairs)  # Cider fails on references with no words, where every score is zero
    return {
        "bleu4": 100 * float(Bleu(4).compute_score(annotated, predicted, verbose=0)[0][3]),
        "meteor": 100 * float(meteor_score(best.sum(axis=0))),
        "cider": 100 * float(Cider().compute_score(annotated, predicted)[0]) if has_words else 0.0,
    }
