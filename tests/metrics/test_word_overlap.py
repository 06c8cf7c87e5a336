import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from eventcap.metrics.word_overlap import Corpora

sentences = st.lists(st.sampled_from(["a", "b", "c", "1\xa01/2"]), max_size=9).map(" ".join)
indices = st.integers(0, 4)


@given(st.lists(sentences, min_size=5, max_size=5), st.lists(st.tuples(indices, indices, st.integers(0, 2))))
def test_each_corpus_scores_as_in_pycocoevalcap(texts, pairs):
    scores = Corpora(
        [[(texts[own], texts[true]) for own, true, c in pairs if c == corpus] for corpus in range(3)]
    ).scores()
    for corpus, found in enumerate(zip(scores["bleu4"], scores["rouge_l"], scores["cider"], strict=True)):
        own = {i: [texts[hypothesis]] for i, (hypothesis, _, c) in enumerate(pairs) if c == corpus}
        true = {i: [texts[pairs[i][1]]] for i in own}
        bleu = Bleu(4).compute_score(true, own, verbose=0)[0][3]
        rouge = Rouge().compute_score(true, own)[0] if own else 0
        cider = Cider().compute_score(true, own)[0] if any(text for (text,) in true.values()) else 0
        assert found == pytest.approx((bleu, rouge, cider), abs=1e-9)
