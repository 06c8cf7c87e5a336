"""METEOR 1.5. The official jar aligns each distinct pair once; scores are computed here from its counts."""

import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from eventcap.metrics.java import Dialogue, filter_lines, official_file
from eventcap.metrics.paraphrases import write_usable_paraphrases
from eventcap.metrics.synonyms import write_usable_synonyms
from eventcap.metrics.tokenising import Text

_JAR = "meteor/meteor-1.5.jar"
_NORMALISER = ("edu.cmu.meteor.util.Normalizer", "en", "true")
_ALREADY_NORMAL = re.compile(r"(?:[a-z0-9 ]| [@#](?![^ ]))*")

# The jar's settings for English.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase

STATISTICS = 6
"""Columns that add up over pairs: weighted matches and weighted length of each side, chunks, matched words."""


class Meteor:
    """Keeps one Java process and its answers. Call `expect` with the sentences, then `statistics` with pairs."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._normal: dict[str, str] = {}
        self._known: dict[tuple[str, str], list[float]] = {}
        self._annotated: set[str] = set()
        self._predicted: set[str] | None = set()
        self._java: Dialogue | None = None

    def __len__(self) -> int:
        """The number of pairs remembered."""
        return len(self._known)

    def expect(self, annotated: Collection[str], predicted: Collection[str]) -> None:
        """Get ready for pairs of one annotated and one predicted sentence, in either order."""
        self._normalise({*annotated, *predicted})
        covered = self._predicted is None or self._predicted.issuperset(predicted)
        if covered and self._annotated.issuperset(annotated):
            return
        # One evaluation needs only small tables. A second shows that more will follow, as in training, and gets the
        # tables that serve any predictions, so Java is not started a third time.
        self._predicted = None if self._annotated else set(predicted)
        self._annotated.update(annotated)
        self.close()

    def statistics(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """(pairs, STATISTICS) for (hypothesis, reference) pairs."""
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._known]:
            normal = self._normal
            answers = self._ask([f"SCORE ||| {normal[reference]} ||| {normal[test]} " for test, reference in new])
            self._known.update(zip(new, _reduce(np.loadtxt(answers, ndmin=2)).tolist(), strict=True))
        return np.array([self._known[pair] for pair in pairs]).reshape(-1, STATISTICS)

    def forget_pairs(self) -> None:
        self._known.clear()

    def close(self) -> None:
        if self._java:
            self._java.close()
        self._java = None

    def _normalise(self, sentences: set[str]) -> None:
        """The jar's `-norm`, once a sentence and not once a pair. It would split other scripts into letters."""
        new = sentences - self._normal.keys()
        odd = [s for s in new if not _ALREADY_NORMAL.fullmatch(s)] if self._text is Text.official else []
        normalised = dict(zip(odd, filter_lines(_JAR, _NORMALISER, odd), strict=True))
        self._normal.update({sentence: " ".join(normalised.get(sentence, sentence).split()) for sentence in new})

    def _ask(self, lines: list[str]) -> list[str]:
        try:
            if self._java:
                return self._java.ask(lines)
            with tempfile.TemporaryDirectory(prefix="eventcap-") as folder:
                self._java = Dialogue(_JAR, ["Meteor", "-", "-", "-stdio", "-l", "en", *self._tables(Path(folder))])
                first = self._java.ask(lines[:1])  # once Java answers, it has read the tables
            return first + self._java.ask(lines[1:])
        except BaseException:
            self.close()  # or its late answers would be taken for the next call's
            raise

    def _tables(self, folder: Path) -> list[str]:
        """Write the tables for the expected sentences, and give the jar's options for them."""
        annotated = sorted({self._normal[sentence] for sentence in self._annotated})
        predicted = None if self._predicted is None else sorted({self._normal[s] for s in self._predicted})
        paraphrases = folder / "paraphrases.gz"
        write_usable_paraphrases(paraphrases, annotated, predicted)
        if predicted is None:
            return ["-a", str(paraphrases)]
        write_usable_synonyms(folder, official_file(_JAR), set(" ".join(annotated + predicted).split()))
        return ["-a", str(paraphrases), "-d", str(folder)]


def meteor_score(statistics: np.ndarray) -> np.ndarray:
    """METEOR from 0 to 1, for the rows of single pairs or for their sums."""
    test_matches, reference_matches, test_length, reference_length, chunks, matched_words = statistics.T
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = 1 / ((1 - _ALPHA) * test_length / test_matches + _ALPHA * reference_length / reference_matches)
        score = mean * (1 - _GAMMA * (chunks / matched_words) ** _BETA)
    return np.where(matched_words > 0, np.maximum(score, 0), 0)


def _reduce(counts: np.ndarray) -> np.ndarray:
    """From the jar's 23 counts a pair to STATISTICS. Wherever there are two, the hypothesis comes first."""
    words, function_words, chunks, matched = counts[:, 0:2], counts[:, 2:4], counts[:, 20], counts[:, 21:23]
    by_kind = np.einsum("m,pmks->kps", _MATCHER_WEIGHTS, counts[:, 4:20].reshape(-1, 4, 2, 2))
    matches = _DELTA * by_kind[0] + (1 - _DELTA) * by_kind[1]
    lengths = _DELTA * (words - function_words) + (1 - _DELTA) * function_words
    unbroken = (matched == words).all(axis=1) & (chunks == 1)
    return np.column_stack([matches, lengths, np.where(unbroken, 0, chunks), matched.mean(axis=1)])
