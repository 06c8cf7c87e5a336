"""Cutting METEOR's paraphrase table down to the entries that a corpus can use.

Loading all 5.3 million entries is nearly all of METEOR's start. An entry takes part in an alignment only if one of its
phrases occurs in the annotated sentence and the other in the predicted one. The rest can go, and as long as the order
is kept no alignment changes. Phrases are compared by hash: a collision only keeps an entry that is never used.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from isal import igzip

from eventcap.metrics.java import official_file

_TABLE = "meteor/data/paraphrase-en.gz"
_LINES_PER_ENTRY = 3  # a probability, a phrase, its paraphrase
_LONGEST_PHRASE = 7  # words
_BLOCK_BYTES = 1 << 19  # small enough to stay in the processor's cache
_MARGIN = b"\0" * 8  # around a text, so that eight bytes can be read from either end of any phrase
_ANNOTATED = np.uint8(1)
_PREDICTED = np.uint8(2)


def write_usable_paraphrases(target: Path, annotated: Collection[str], predicted: Collection[str] | None) -> None:
    """Write the table for these normalised sentences. With `predicted` None it serves any predictions."""
    phrase_count = _LONGEST_PHRASE * sum(s.count(" ") + 1 for side in (annotated, predicted or ()) for s in side)
    bits = min(max((8 * phrase_count).bit_length(), 18), 27)
    occurs_in = np.full(1 << bits, _PREDICTED if predicted is None else 0, np.uint8)
    for side, sentences in ((_ANNOTATED, annotated), (_PREDICTED, predicted or ())):
        for hashes in _phrase_hashes(sentences, bits):
            occurs_in[hashes] |= side

    with igzip.open(target, "wb", compresslevel=0) as table:
        for block, line_ends in _blocks():
            after_probability, after_phrase, after_paraphrase = line_ends.T
            first = occurs_in[_hash(block, after_probability + 1, after_phrase, bits)]
            rows = np.flatnonzero(first)
            second = occurs_in[_hash(block, after_phrase[rows] + 1, after_paraphrase[rows], bits)]
            usable = rows[(second != 0) & (first[rows] | second == _ANNOTATED | _PREDICTED)]
            # METEOR skips the probability, so only the end of its line is kept.
            spans = zip(after_probability[usable].tolist(), after_paraphrase[usable].tolist(), strict=True)
            table.write(b"".join([block[start : end + 1] for start, end in spans]))


def _blocks() -> Iterator[tuple[bytes, np.ndarray]]:
    """The table in pieces, each with the positions of its whole entries' line ends, (entries, 3)."""
    rest = b""
    with igzip.open(official_file(_TABLE)) as table:
        while piece := table.read(_BLOCK_BYTES):
            block = b"".join((_MARGIN, rest, piece, _MARGIN))
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            ends = ends[: len(ends) - len(ends) % _LINES_PER_ENTRY]
            rest = block[ends[-1] + 1 : -len(_MARGIN)]
            yield block, ends.reshape(-1, _LINES_PER_ENTRY)


def _phrase_hashes(sentences: Collection[str], bits: int) -> Iterator[np.ndarray]:
    """The hashes of all runs of one word, then of two, and so on."""
    text = _MARGIN + f" {' '.join(filter(None, sentences))} ".encode() + _MARGIN
    spaces = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(" "))
    for words in range(1, _LONGEST_PHRASE + 1):
        yield _hash(text, spaces[:-words] + 1, spaces[words:], bits)


def _hash(text: bytes, starts: np.ndarray, ends: np.ndarray, bits: int) -> np.ndarray:
    """Hash each `text[start:end]` by its length and its first and last eight bytes."""
    eight_from = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    lengths = (ends - starts).view(np.uint64)
    outside = (8 - np.minimum(lengths, 8)) << 3  # the bits of those eight bytes that lie outside a short phrase
    mixed = ((eight_from[starts] << outside) + lengths) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 32) ^ (eight_from[ends - 8] >> outside)) * 0xD6E8FEB86659FD93
    return (mixed >> (64 - bits)).view(np.int64)
