"""BLEU-4, ROUGE-L and CIDEr-D as pycocoevalcap defines them, for many small corpora at once.

The 2018 protocol makes a corpus of every video at every threshold, so each sentence's n-grams are counted once here,
and all corpora are scored by the same sparse products.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_ORDERS = 4
_ROUGE_BETA = 1.2
_CIDER_SIGMA = 6.0

_Ngrams = list[tuple[sparse.csr_array, sparse.csr_array]]
"""For each order, the counts in the distinct pairs' hypotheses and in their references, (pairs, n-grams)."""


class Corpora:
    """Corpora of (hypothesis, reference) pairs. `pairs` has the distinct ones."""

    def __init__(self, corpora: Sequence[Sequence[tuple[str, str]]]) -> None:
        numbers: dict[tuple[str, str], int] = {}
        self._distinct_pair = np.array([numbers.setdefault(p, len(numbers)) for pairs in corpora for p in pairs], int)
        self.pairs = list(numbers)
        self._sizes = np.array([len(pairs) for pairs in corpora])
        self._corpus = np.repeat(np.arange(len(corpora)), self._sizes)
        cells = (self._corpus, self._distinct_pair)
        self._members = sparse.csr_array((np.ones(len(self._corpus)), cells), (len(corpora), len(numbers)))

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Each corpus's sum of `values`, which has a row for each of the `pairs`."""
        return self._members @ values

    def scores(self) -> dict[str, np.ndarray]:
        """`bleu4`, `rouge_l` and `cider`: (corpora,) each, and 0 for an empty corpus."""
        sentences: dict[str, int] = {}
        numbered = [sentences.setdefault(sentence, len(sentences)) for pair in self.pairs for sentence in pair]
        own, true = np.array(numbered, int).reshape(-1, 2).T
        lengths, by_order = _count_ngrams(list(sentences))
        ngrams = [(counts[own], counts[true]) for counts in by_order]
        return {
            "bleu4": self._bleu4(ngrams, lengths[own], lengths[true]),
            "rouge_l": self.totals(np.array([_rouge_l(*pair) for pair in self.pairs])) / self._sizes.clip(1),
            "cider": self._cider(ngrams, lengths[own], lengths[true]),
        }

    def _bleu4(self, ngrams: _Ngrams, own_length: np.ndarray, true_length: np.ndarray) -> np.ndarray:
        def smoothed_ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
            return (self.totals(part) + 1e-15) / (self.totals(whole) + 1e-9)

        precisions = [smoothed_ratio(own.minimum(true).sum(axis=1), own.sum(axis=1)) for own, true in ngrams]
        brevity = np.exp(1 - 1 / smoothed_ratio(own_length, true_length).clip(max=1))
        return np.prod(precisions, axis=0) ** (1 / _ORDERS) * brevity

    def _cider(self, ngrams: _Ngrams, own_length: np.ndarray, true_length: np.ndarray) -> np.ndarray:
        similarity = sum(self._tf_idf_similarity(own, true) for own, true in ngrams) / _ORDERS
        gap = (own_length - 1).clip(0) - (true_length - 1).clip(0)  # counted in bigrams
        penalty = np.exp(-(gap**2) / (2 * _CIDER_SIGMA**2))[self._distinct_pair]
        return 10 * np.bincount(self._corpus, similarity * penalty, len(self._sizes)) / self._sizes.clip(1)

    def _tf_idf_similarity(self, own: sparse.csr_array, true: sparse.csr_array) -> np.ndarray:
        """Each pair's clipped cosine for one order, with the document frequencies of the pair's own corpus."""
        frequency = self._members @ true.sign()
        frequency.sort_indices()

        def weighted_sum(products: sparse.csr_array) -> np.ndarray:
            if not products.nnz:
                return np.zeros(len(self._corpus))
            cells = products[self._distinct_pair].tocoo()
            corpus = self._corpus[cells.row]
            idf = np.log(self._sizes[corpus] / frequency[corpus, cells.col].clip(1))
            return np.bincount(cells.row, cells.data * idf**2, len(self._corpus))

        norms = np.sqrt(weighted_sum(own.power(2)) * weighted_sum(true.power(2)))
        return weighted_sum(own.minimum(true).multiply(true)) / np.where(norms > 0, norms, 1)


def _count_ngrams(sentences: Sequence[str]) -> tuple[np.ndarray, list[sparse.csr_array]]:
    """The sentences' lengths, and for each order their counts, (sentences, n-grams)."""
    split = [sentence.split() for sentence in sentences]
    lengths = np.array([len(words) for words in split], int)
    vocabulary: dict[str, int] = {}
    word = np.array([vocabulary.setdefault(w, len(vocabulary)) for words in split for w in words], int)
    sentence = np.repeat(np.arange(len(sentences)), lengths)
    ngram = np.zeros_like(word)
    by_order = []
    for last in range(_ORDERS):  # an n-gram is the one before it and one more word
        starts = max(len(word) - last, 0)
        kinds, ngram = np.unique(ngram[:starts] * len(vocabulary) + word[last:], return_inverse=True)
        inside = sentence[:starts] == sentence[last:]
        cells = (sentence[:starts][inside], ngram[inside])
        by_order.append(sparse.csr_array((np.ones(inside.sum()), cells), (len(sentences), len(kinds) + 1)))
    return lengths, by_order


def _rouge_l(hypothesis: str, reference: str) -> float:
    """By the usual table for the longest common subsequence, with each row's steps in the bits of one integer."""
    own = hypothesis.split(" ")
    true = reference.split(" ")
    positions: dict[str, int] = {}
    for index, word in enumerate(own):
        positions[word] = positions.get(word, 0) | 1 << index
    flat = -1
    for word in true:
        matched = flat & positions.get(word, 0)
        flat = (flat + matched) | (flat - matched)
    common = (~flat & ((1 << len(own)) - 1)).bit_count()
    return (1 + _ROUGE_BETA**2) * common / (len(own) + _ROUGE_BETA**2 * len(true))
