"""Section 3.2.2: choosing the concepts, and marking those of each caption (equation 2)."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.vocabulary import split_units

DEFAULT_COUNT = 100
AUXILIARIES = frozenset("am is are was were be been being has have had do does did".split())  # noqa: SIM905

Tagger = Callable[[list[str]], list[tuple[str, str]]]


def mine_concepts(sentences: Iterable[str], count: int = DEFAULT_COUNT, tagger: str = "lexicon") -> list[str]:
    """At most `count` words, by how often they are used as a noun or a verb."""
    if tagger not in ("lexicon", "perceptron"):
        raise UsageError(f"Unknown tagger '{tagger}'. Use lexicon or perceptron.")
    tag = _perceptron_tagger() if tagger == "perceptron" else _lexicon_tagger()
    uses: Counter[str] = Counter()
    for words, times in Counter(tuple(split_units(sentence)) for sentence in sentences).items():
        for word, part in tag(list(words)) if words else ():
            if part.startswith(("NN", "VB")) and word not in AUXILIARIES:
                uses[word] += times
    if not uses:
        raise EventcapError("The training captions hold no noun or verb to use as a concept.")
    return sorted(uses, key=lambda word: (-uses[word], word))[:count]


def concept_targets(sentences: Iterable[str], concepts: Sequence[str]) -> np.ndarray:
    """(sentences, concepts): 1 where the sentence holds the concept."""
    held = [set(split_units(sentence)) for sentence in sentences]
    marks = np.array([[word in words for word in concepts] for words in held], np.float32)
    return marks.reshape(len(held), len(concepts))


def _lexicon_tagger() -> Tagger:
    from textblob.en import parser

    return parser.find_tags


def _perceptron_tagger() -> Tagger:
    from nltk.tag import PerceptronTagger

    try:
        return PerceptronTagger().tag
    except LookupError as error:
        raise EventcapError(
            "The perceptron tagger's model is not installed. Get it with "
            "`python -m nltk.downloader averaged_perceptron_tagger_eng`, or point NLTK_DATA at a copy."
        ) from error
