"""Captions to words, words to numbers, and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

MAX_TRAINING_WORDS = 28

# These part words even with no space after them, except within a number such as 1,000 or 1:30.
_SEPARATORS = re.compile(r"[\s;!?()\[\]\"，、。；：！？（）]+|(?<!\d)[,:]|[,:](?!\d)")
_NUMBER_WITH_A_MARK = re.compile(r"[-.]\d")  # -18 and .5 are not 18 and 5
_READ_ALOUD = "%&"


def split_words(sentence: str) -> list[str]:
    """Lower-case words in any script. Marks inside a word stay, as in "under-eye" and "1/2"."""
    pieces = _SEPARATORS.split(unicodedata.normalize("NFC", sentence).lower().replace("’", "'"))
    return [word for piece in pieces if (word := _strip_punctuation(piece))]


def _strip_punctuation(piece: str) -> str:
    if piece.isalnum():
        return piece
    marks = "".join(c for c in piece if unicodedata.category(c)[0] in "PC" and c not in _READ_ALOUD)
    return piece.rstrip(marks) if _NUMBER_WITH_A_MARK.match(piece) else piece.strip(marks)


class Vocabulary:
    """Every training word, so no unknown word is needed. Number 0 starts and ends a sentence."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self._numbers = {word: number for number, word in enumerate(self.words, start=1)}

    @classmethod
    def from_sentences(cls, sentences: Iterable[str]) -> "Vocabulary":
        counts = Counter(word for sentence in sentences for word in split_words(sentence))
        return cls(sorted(counts, key=lambda word: (-counts[word], word)))

    def __len__(self) -> int:
        return len(self.words) + 1

    def encode(self, sentence: str) -> list[int]:
        return [self._numbers[word] for word in split_words(sentence)[:MAX_TRAINING_WORDS]]

    def decode(self, numbers: Iterable[int]) -> str:
        sentence = " ".join(self.words[number - 1] for number in numbers)
        return sentence[:1].title() + sentence[1:]
