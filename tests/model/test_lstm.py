import itertools

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from eventcap.core.settings import DecodingSettings, TrainingSettings
from eventcap.core.vocabulary import Vocabulary
from eventcap.model.lstm import BOUNDARY, LstmDescriber, LstmSettings
from eventcap.model.parts import Blueprint
from eventcap.model.records import Spans

VOCABULARY = Vocabulary(["1", "2", "3"])  # each word is its own number
MAX_WORDS = 30


def numbers(caption):
    return [int(word) for word in caption.sentence.split()]


def generate(captioner, queries, beam=1):
    return captioner.describe(None, Spans(None, None, queries), DecodingSettings(beam=beam))


@pytest.fixture(params=[False, True], ids=["plain", "shortcut"])
def captioner(request):
    torch.manual_seed(0)
    settings = LstmSettings.model_construct(caption_width=8, caption_dropout=0.0, caption_shortcut=request.param)
    captioner = LstmDescriber(settings, Blueprint((), VOCABULARY, (), (), TrainingSettings()), 6).requires_grad_(False)
    for parameter in captioner.parameters():
        nn.init.normal_(parameter, std=0.8)
    captioner.output.bias.copy_(torch.tensor([1.0, 0, 0, 0]))
    return captioner


def log_probabilities(captioner, query, words):
    """(words + 1, vocabulary) from torch's own LSTM, fed each word beside the query."""
    lstm = nn.LSTM(8 + 6, 8, bias=False).requires_grad_(False)
    lstm.weight_ih_l0.copy_(torch.cat([captioner.word_gates.weight, captioner.query_gates.weight], dim=1))
    lstm.weight_hh_l0.copy_(captioner.state_gates.weight)
    read = captioner.embedding(torch.tensor([BOUNDARY, *words]))
    logits = captioner.output(lstm(torch.cat([read, query.expand(len(read), -1)], dim=1))[0])
    return (logits + (captioner.shortcut(query) if captioner.shortcut else 0)).log_softmax(1)


def sentence_scores(captioner, query, words):
    return log_probabilities(captioner, query, words)[range(len(words) + 1), [*words, BOUNDARY]]


def test_the_loss_is_each_captions_mean_cross_entropy_under_a_plain_lstm(captioner):
    queries, captions = torch.randn(4, 6), [[1, 2], [3, 3, 1, 2, 1], [], [2, 1]]
    expected = [-sentence_scores(captioner, *pair).mean() for pair in zip(queries, captions, strict=True)]
    assert_close(
        captioner(None, Spans(None, None, queries), list(map(VOCABULARY.decode, captions))), torch.stack(expected)
    )


def test_a_beam_of_one_takes_the_likeliest_word_at_each_step(captioner):
    queries = torch.randn(30, 6)
    found = generate(captioner, queries)
    assert len({len(numbers(best)) for (best,) in found}) > 1
    for query, (best,) in zip(queries, found, strict=True):
        following = log_probabilities(captioner, query, numbers(best))
        following[0, BOUNDARY] = -torch.inf
        assert following.argmax(1).tolist()[:MAX_WORDS] == [*numbers(best), BOUNDARY][:MAX_WORDS]


def test_a_wide_beam_gives_distinct_sentences_with_their_true_scores_and_the_likeliest_first(captioner):
    queries = 0.3 * torch.randn(2, 6)
    short = [list(words) for length in (1, 2, 3) for words in itertools.product((1, 2, 3), repeat=length)]
    for query, found in zip(queries, generate(captioner, queries, beam=32), strict=True):
        assert len({caption.sentence for caption in found}) == 32
        assert found[0].log_probability >= max(sentence_scores(captioner, query, words).sum() for words in short) - 1e-4
        for caption in found:
            each = sentence_scores(captioner, query, numbers(caption))
            assert list(caption[1:3]) == pytest.approx([each.sum().item(), each[:-1].sum().item()], abs=1e-3)


@pytest.mark.parametrize(("end_bias", "length"), [(50, 1), (-50, MAX_WORDS)])
def test_a_sentence_has_one_to_thirty_words(captioner, end_bias, length):
    captioner.output.bias[BOUNDARY] = end_bias
    assert [len(numbers(found)) for found in generate(captioner, torch.randn(1, 6), beam=2)[0]] == [length, length]
