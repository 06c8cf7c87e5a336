import pytest
import torch
from torch import nn
from torch.testing import assert_close
from toy_corpus import small

from eventcap.core.vocabulary import Vocabulary
from eventcap.model.dense.consensus import cast_votes, choose_segments
from eventcap.model.dense.criterion import edge_loss
from eventcap.model.dense.encoder import CHANGE_SPANS, changes
from eventcap.model.dense.frames import Frames
from eventcap.model.network import Network
from eventcap.model.packing import Layout
from eventcap.model.parts import Blueprint
from eventcap.model.records import Inputs

DIMS = (6, 4)


def segmenter_of(settings):
    blueprint = Blueprint(DIMS, Vocabulary("abcdefgh"), tuple("xyz"), tuple("abcde"), settings.training)
    return Network(settings.changed({"concepts": False}), blueprint).segmenter.eval()


def inputs(videos):
    rows, lengths = torch.cat(videos), tuple(map(len, videos))
    return Inputs(list(rows.split(DIMS, dim=1)), Layout(lengths, rows.device), torch.tensor(lengths).float())


@pytest.mark.parametrize("preset", ["paper", "baseline", "tuned"])
def test_a_video_gives_the_same_alone_and_among_longer_and_shorter_ones(preset):
    torch.manual_seed(0)
    network = segmenter_of(small(preset, width=256, stream_width=256))
    for parameter in network.parameters():  # layers that start at zero would hide a leak
        parameter.data += 0.03 * torch.randn_like(parameter)
    videos = [torch.randn(rows, 10) for rows in (37, 1, 90, 8)]

    for video, together in zip(videos, network.propose(network(inputs(videos)), 0.45, None), strict=True):
        (alone,) = network.propose(network(inputs([video])), 0.45, None)
        assert_close(vars(alone), vars(together), atol=2e-4, rtol=1e-3)


def test_bf16_keeps_segments_in_fp32():
    torch.manual_seed(0)
    network, batch = segmenter_of(small("paper")), inputs([torch.randn(50, 10)])
    for heads in network.heads:
        nn.init.normal_(heads.localisation.output.weight, std=0.1)
    with torch.autocast("cpu", torch.bfloat16):
        segments = network(batch).segments
    assert not torch.equal(segments, segments.bfloat16().float())
    assert_close(segments, network(batch).segments, atol=0.03, rtol=0)


def test_queries_start_as_the_paper_says():
    outputs = segmenter_of(small("paper"))(inputs([torch.randn(20, 10)]))
    assert outputs.segments.shape == (2, 1, 35, 2)
    assert outputs.count_logits.shape == (2, 1, 11)
    assert_close(outputs.segments.diff(dim=-1), torch.sigmoid(torch.full((2, 1, 35, 1), -2.0)), atol=1e-4, rtol=0)
    assert outputs.label_logits.sigmoid().median().item() == pytest.approx(0.01, rel=0.3)


def certain_votes(spans, rows):
    """The rows of each (first, last, voters) all point at its edges."""
    edges, weights = torch.zeros(2, rows, rows), torch.zeros(rows)
    edges[:, range(rows), range(rows)] = 1
    for first, last, voters in spans:
        edges[:, voters] = 0
        edges[0, voters, first] = edges[1, voters, last] = weights[voters] = 1
    return cast_votes(edges, weights)


def test_consensus_finds_long_short_and_overlapping_events_once_each():
    spans = [(0, 39, range(36)), (32, 59, range(36, 60)), (70, 72, range(70, 73))]
    segments, confidence = choose_segments([certain_votes(spans, rows=100)], threshold=0.4)
    assert_close(segments, torch.tensor([[0.70, 0.73], [0.0, 0.40], [0.32, 0.60]]))
    assert_close(confidence, torch.tensor([1, 36 / 40, 24 / 28]))


def test_consensus_has_no_cap_and_never_comes_back_empty():
    many = [(first, first + 3, range(first, first + 4)) for first in range(0, 300, 5)]
    assert len(choose_segments([certain_votes(many, rows=300)], threshold=0.4)[0]) == 60
    assert len(choose_segments([certain_votes([], rows=9)], threshold=0.4)[0]) == 1


def test_change_features_mark_a_cut_on_both_sides_of_it():
    likeness = changes(torch.cat([torch.ones(10, 3), -torch.ones(10, 3)]))
    assert (likeness[:, 0].argmin(), likeness[:, 6].argmin()) == (10, 9)


def test_the_edge_loss_is_least_where_the_edges_are():
    def loss(first, last):
        edges = torch.zeros(40, 2, 4)
        edges[first, 0, 0] = edges[last, 1, 0] = 5
        frames = Frames(torch.zeros(40, 1), torch.zeros(40, 1), torch.zeros(40), edges, torch.zeros(40, 1))
        return edge_loss(frames, torch.tensor([[10 / 40, 30 / 40]])).item()

    assert loss(10, 29) < min(loss(9, 29), loss(11, 29), loss(10, 28), loss(10, 30))


@pytest.mark.parametrize("rows", [1, 2, 31, 100])
def test_change_features_are_the_cosines_of_the_spans_on_either_side(rows):
    features = torch.randn(rows, 5, generator=torch.Generator().manual_seed(rows))
    cosines = torch.tensor(
        [
            [
                torch.cosine_similarity(
                    features[max(0, edge - span) : edge].sum(0), features[edge : edge + span].sum(0), dim=0
                )
                for span in CHANGE_SPANS
            ]
            for edge in range(rows + 1)
        ]
    )
    expected = 3 * (cosines - cosines.mean(0))
    assert torch.allclose(changes(features), torch.cat([expected[:-1], expected[1:]], dim=1), atol=1e-4)
