"""From captions to the words that are scored."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import StrEnum

from eventcap.core.vocabulary import is_unspaced
from eventcap.metrics.java import filter_lines

_JAR = "tokenizer/stanford-corenlp-3.4.1.jar"
_ARGUMENTS = ("edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase")
# Brackets are absent: the official list spells them in capitals, so their lower-cased tokens stay and are scored.
_PUNCTUATION = frozenset({"''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"})
# The tokeniser looks past the end of a line, for a new sentence after an initial and for the end of a quoted
# attribute. This line follows every caption, so that no caption's words depend on its neighbour.
_FENCE = 'The "\'" .'
_UNPRINTABLE = re.compile(r"[^ -~]")
_PARAGRAPH_WORD = re.compile(r"[a-zA-Z]+")


class Text(StrEnum):
    """How captions become words. The value stands in the signature."""

    official = "ptb-ascii"
    unicode = "unicode-words"


def choose_text(annotated: Iterable[str]) -> Text:
    """The official way, unless erasing non-ASCII letters would spoil the corpus rather than the odd loan word."""
    spaced = " ".join(annotated).split()
    words = [unit for word in spaced for unit in ([word] if word.isascii() else _unicode_words(word).split())]
    spoilt = sum(not word.isascii() for word in words)
    another_script = spoilt > 0.2 * len(words)
    accented_language = spoilt > 0.02 * len(words) and spoilt >= 10
    return Text.unicode if another_script or accented_language else Text.official


def tokenise(sentences: Sequence[str], text: Text) -> list[str]:
    """Each sentence as lower-case words joined by spaces."""
    if text is Text.unicode:
        return [_unicode_words(sentence) for sentence in sentences]
    lines = [line for sentence in sentences for line in (_UNPRINTABLE.sub(" ", sentence), _FENCE)]
    return [
        " ".join(token for token in line.rstrip().split(" ") if token not in _PUNCTUATION)
        for line in filter_lines(_JAR, _ARGUMENTS, lines)[::2]
    ]


def tokenise_paragraph(sentences: Iterable[str], text: Text) -> str:
    """PDVC's paragraph scores keep letters only."""
    paragraph = " ".join(sentences)
    if text is Text.unicode:
        return _unicode_words(paragraph)
    return " ".join(_PARAGRAPH_WORD.findall(paragraph)).lower()


def _unicode_words(sentence: str) -> str:
    """Runs of letters and digits, but single letters where a script has no spaces. Marks stay with their letter."""
    pieces = []
    after_unspaced = False
    for character in unicodedata.normalize("NFKC", sentence).casefold():
        category = unicodedata.category(character)[0]
        if category != "M":  # Indic and Thai vowels are marks
            unspaced = is_unspaced(character)
            pieces.append(" " if unspaced or after_unspaced else "")
            after_unspaced = unspaced
        pieces.append(character if category in "LMN" else " ")
    return " ".join("".join(pieces).split())
