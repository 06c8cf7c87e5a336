"""Captions to words, words to numbers, and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

MOST_PLAIN_WORDS = 28
"""As in the paper, a plain caption is cut here for training."""

# These part words even with no space after them, except within a number such as 1,000 or 1:30.
_SEPARATORS = re.compile(r"[\s;!?()\[\]\"，、。；：！？（）]+|(?<!\d)[,:]|[,:](?!\d)")
_NUMBER_WITH_A_MARK = re.compile(r"[-.]\d")  # -18 and .5 are not 18 and 5
_READ_ALOUD = "%&"
# How the Unicode names of letters begin, in the scripts that put no spaces between words.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO ", "KHMER", "MYANMAR")


def split_words(sentence: str) -> list[str]:
    """Lower-case words in any script. Marks inside a word stay, as in "under-eye" and "1/2"."""
    pieces = _SEPARATORS.split(unicodedata.normalize("NFC", sentence).lower().replace("’", "'"))
    return [word for piece in pieces if (word := _strip_punctuation(piece))]


def _strip_punctuation(piece: str) -> str:
    if piece.isalnum():
        return piece
    marks = "".join(c for c in piece if unicodedata.category(c)[0] in "PC" and c not in _READ_ALOUD)
    return piece.rstrip(marks) if _NUMBER_WITH_A_MARK.match(piece) else piece.strip(marks)


@lru_cache(maxsize=2**16)
def split_as_typed(sentence: str) -> tuple[str, ...]:
    """Words and single signs, each with the space before it. Where a script has no spaces, each letter is a word."""
    tokens = []
    for piece in unicodedata.normalize("NFC", sentence).split():
        tokens.append(f" {piece[0]}")
        in_word = _joins(piece[0])
        for character in piece[1:]:
            if unicodedata.category(character)[0] == "M" or (in_word and _joins(character)):
                tokens[-1] += character
            else:
                tokens.append(character)
                in_word = _joins(character)
    return tuple(tokens)


def split_units(sentence: str) -> list[str]:
    """As `split_words`, with single letters where a script has no spaces."""
    words = split_words(sentence)
    return [
        unit.strip() for word in words for unit in (split_as_typed(word) if any(map(is_unspaced, word)) else [word])
    ]


@cache
def is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED)


def _joins(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


class Vocabulary:
    """Every training word, so no unknown word is needed. Number 0 starts and ends a sentence.

    Plain words are the paper's: lower case, with no signs. `longest` is the most words that a sentence may be given.
    """

    def __init__(self, words: Sequence[str], *, as_typed: bool = False, longest: int = MOST_PLAIN_WORDS + 2) -> None:
        self.words = tuple(words)
        self.as_typed = as_typed
        self.longest = longest
        self._numbers = {word: number for number, word in enumerate(self.words, start=1)}

    @classmethod
    def from_sentences(cls, sentences: Iterable[str], *, as_typed: bool = False) -> "Vocabulary":
        split = [split_as_typed(sentence) if as_typed else split_words(sentence) for sentence in sentences]
        counts = Counter(word for words in split for word in words)
        longest = max(map(len, split), default=0) if as_typed else MOST_PLAIN_WORDS
        return cls(sorted(counts, key=lambda word: (-counts[word], word)), as_typed=as_typed, longest=longest + 2)

    def __len__(self) -> int:
        return len(self.words) + 1

    def encode(self, sentence: str) -> list[int]:
        words = split_as_typed(sentence) if self.as_typed else split_words(sentence)[:MOST_PLAIN_WORDS]
        return [self._numbers[word] for word in words]

    def decode(self, numbers: Iterable[int]) -> str:
        words = [self.words[number - 1] for number in numbers]
        if self.as_typed:
            return "".join(words).strip()
        sentence = " ".join(words)
        return sentence[:1].title() + sentence[1:]

    def terms(self, sentence: str) -> list[str]:
        """The words by which sentences are compared: without case or signs."""
        if not self.as_typed:
            return split_words(sentence)[:MOST_PLAIN_WORDS]
        return [word.strip().lower() for word in split_as_typed(sentence) if word.strip()[0].isalnum()]
