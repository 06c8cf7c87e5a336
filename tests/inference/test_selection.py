import numpy as np

from eventcap.core.vocabulary import Vocabulary
from eventcap.inference.context import StepContext
from eventcap.inference.reading import rank
from eventcap.model.records import Caption

TEA, TOAST = ["boil water", "steep leaves", "add milk"], ["slice bread", "toast slices", "spread butter"]
VOCABULARY = Vocabulary.from_sentences(TEA + TOAST)


def context(procedures):
    return StepContext(
        [[((i + 0.5) / len(steps), step) for i, step in enumerate(steps)] for steps in procedures], VOCABULARY
    )


def choose(context, beliefs):
    options = [[Caption(step, np.log(p)) for step, p in each.items()] for each in beliefs]
    chosen = context.choose((np.arange(len(options)) + 0.5) / len(options), *np.ones((2, len(options))), options)
    return [caption.sentence for caption, _ in chosen]


def test_ranking_adds_the_captions_confidence():
    unsure, sure = Caption("a b", -9, -4, 2), Caption("a b", -9, -0.4, 2)  # −0.3 and −0.03
    assert rank([0.6, 0.5, 0.2], [unsure, sure, sure]) == [1, 0, 2]
    assert rank([0.8, 0.5], [unsure, sure]) == [0, 1]


def test_a_doubtful_step_is_named_to_fit_the_others():
    beliefs = [{"boil water": 0.9}, {"steep leaves": 0.9}, {"spread butter": 0.55, "add milk": 0.45}]
    assert choose(context([TEA, TOAST] * 10), beliefs) == TEA


def test_a_step_is_repeated_only_where_the_corpus_repeats_steps():
    beliefs = [{"boil water": 0.95}, {"boil water": 0.8, "steep leaves": 0.2}]
    assert choose(context([TEA, TEA[::-1]] * 5), beliefs) == ["boil water", "steep leaves"]
    assert choose(context([[step] * 3 for step in TEA]), beliefs) == ["boil water", "boil water"]


def test_one_training_video_changes_nothing():
    assert choose(context([TEA]), [{"slice bread": 0.51, "boil water": 0.49}]) == ["slice bread"]
