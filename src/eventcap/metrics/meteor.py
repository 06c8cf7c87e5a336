"""METEOR 1.5. The official jar aligns each distinct pair once; scores are computed here from its counts."""

import os
import re
import tempfile
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from eventcap.metrics.java import JavaProgram, filter_lines, official_file
from eventcap.metrics.paraphrases import write_usable_paraphrases
from eventcap.metrics.synonyms import write_usable_synonyms
from eventcap.metrics.tokenising import Text

_JAR = "meteor/meteor-1.5.jar"
_NORMALISER = ("edu.cmu.meteor.util.Normalizer", "en", "true")
_ALREADY_NORMAL = re.compile(r"(?:[a-z0-9 ]| [@#](?![^ ]))*")
_MOST_REMEMBERED_PAIRS = 500_000
_CAN_REMOVE_OPEN_FILES = os.name != "nt"

# The jar's settings for English.
_ALPHA = 0.85
_BETA = 0.2
_GAMMA = 0.6
_DELTA = 0.75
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
        self._java: JavaProgram | None = None
        self._resources = ExitStack()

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
        if len(self._known) > _MOST_REMEMBERED_PAIRS:
            self._known.clear()
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._known]
        if new:
            normal = self._normal
            answers = self._ask([f"SCORE ||| {normal[reference]} ||| {normal[test]} " for test, reference in new])
            self._known.update(zip(new, _reduce(np.loadtxt(answers, ndmin=2)).tolist(), strict=True))
        return np.array([self._known[pair] for pair in pairs]).reshape(-1, STATISTICS)

    def close(self) -> None:
        self._resources.close()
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
            folder = tempfile.TemporaryDirectory(prefix="eventcap-", ignore_cleanup_errors=True)
            tables = self._write_tables(Path(self._resources.enter_context(folder)))
            self._java = JavaProgram(_JAR, ["Meteor", "-", "-", "-stdio", "-l", "en", *tables])
            self._resources.callback(self._java.close)
            first = self._java.ask(lines[:1])  # once Java answers, it has read the tables
            if _CAN_REMOVE_OPEN_FILES:
                folder.cleanup()  # now, so that a kill leaves nothing; otherwise once Java has ended
            return first + self._java.ask(lines[1:])
        except BaseException:
            self.close()  # or its late answers would be taken for the next call's
            raise

    def _write_tables(self, folder: Path) -> list[str]:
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
    words, function_words, by_matcher, chunks, matched = np.split(counts, [2, 4, 20, 21], axis=1)
    by_kind = np.einsum("m,pmks->kps", _MATCHER_WEIGHTS, by_matcher.reshape(-1, 4, 2, 2))
    matches = _DELTA * by_kind[0] + (1 - _DELTA) * by_kind[1]
    lengths = _DELTA * (words - function_words) + (1 - _DELTA) * function_words
    unbroken = (matched == words).all(axis=1, keepdims=True) & (chunks == 1)
    return np.column_stack([matches, lengths, np.where(unbroken, 0, chunks), matched.mean(axis=1)])
