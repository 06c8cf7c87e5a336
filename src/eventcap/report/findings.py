"""Pair a video's predicted steps with its true ones, and name what is wrong with each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from eventcap.core.records import Event
from eventcap.core.vocabulary import split_as_typed
from eventcap.metrics.localisation import segments_of, tiou

PAIRED_TIOU = 0.3  # the protocol's lowest threshold
TIGHT_TIOU = 0.7
SHARED_WORDS = 0.8  # one wrong word in four, such as the product or the tool, falls short
FUNCTION_WORDS = re.compile(
    "a|an|the|some|it|its|his|her|their|your|is|are|and|then|of|on|onto|in|into|to|at|by|for|from|over|with|using"
)

VERDICTS = {
    "matched": ("Matched", "true steps found, tightly bounded and in much the same words"),
    "missed": ("Missed", f"true steps with no prediction of their own at tIoU {PAIRED_TIOU}"),
    "spurious": ("Spurious", "predictions with no true step of their own"),
    "loose": ("Loosely bounded", f"found, but with tIoU under {TIGHT_TIOU}"),
    "misdescribed": ("Wrongly described", f"found, but under {SHARED_WORDS:.0%} of the content words agree"),
}
"""Each verdict's name and meaning."""


@dataclass(frozen=True)
class Finding:
    """A pair, or a step left over on either side. `differing` holds the words that one sentence of a pair lacks."""

    predicted: Event | None
    truth: Event | None
    verdicts: tuple[str, ...]
    tiou: float = 0.0
    differing: tuple[str, ...] = ()


def diagnose(predicted: Sequence[Event], truth: Sequence[Event]) -> list[Finding]:
    """Put each step in exactly one finding, in time order. Pairs are one to one, with the greatest total tIoU."""
    overlaps = tiou(segments_of(predicted)[:, None], segments_of(truth)).round(6)  # 7 s of 10 is 0.7
    overlaps = np.where(overlaps >= PAIRED_TIOU, overlaps, 0)
    pairs = {p: t for p, t in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True) if overlaps[p, t]}
    found = set(pairs.values())
    timed = [(truth[t].start, _compare(predicted[p], truth[t], float(overlaps[p, t]))) for p, t in pairs.items()]
    timed += [(step.start, Finding(None, step, ("missed",))) for t, step in enumerate(truth) if t not in found]
    timed += [(step.start, Finding(step, None, ("spurious",))) for p, step in enumerate(predicted) if p not in pairs]
    return [finding for _, finding in sorted(timed, key=lambda item: item[0])]


def word_agreement(first: str, second: str) -> float:
    """Twice the content words that two sentences share, over those of both."""
    said, meant = (set(_content_words(sentence).values()) for sentence in (first, second))
    return 2 * len(said & meant) / (len(said) + len(meant)) if said or meant else 1.0


def _compare(predicted: Event, truth: Event, overlap: float) -> Finding:
    said = _content_words(predicted.sentence)
    meant = _content_words(truth.sentence)
    shared = set(said.values()) & set(meant.values())
    faults = {
        "loose": overlap < TIGHT_TIOU,
        "misdescribed": word_agreement(predicted.sentence, truth.sentence) < SHARED_WORDS,
    }
    verdicts = tuple(fault for fault, present in faults.items() if present) or ("matched",)
    differing = tuple(word for word, stem in (said | meant).items() if stem not in shared)
    return Finding(predicted, truth, verdicts, overlap, differing)


def _content_words(sentence: str) -> dict[str, str]:
    """Each word as written, with a stem that ignores case and the plural."""
    tokens = map(str.strip, split_as_typed(sentence))
    words = (word for word in tokens if word[0].isalnum() and not FUNCTION_WORDS.fullmatch(word.lower()))
    return {word: re.sub(r"e?s*e?$", "", word.lower()) for word in words}
