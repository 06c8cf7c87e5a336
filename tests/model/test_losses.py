from math import exp, log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor

from eventcap.model.losses import focal_loss, gaussian_counter_loss
from eventcap.model.query.criterion import QueryOutputs, query_criterion
from eventcap.model.query.matcher import match
from eventcap.model.query.segmenter import QuerySegmenter
from eventcap.model.records import Targets
from eventcap.model.segments import generalised_iou, iou

segments = st.tuples(st.integers(0, 50), st.integers(1, 50)).map(lambda pair: tensor([pair[0], sum(pair)]) / 100)


def targets(counts, segments, labels):
    return Targets(
        counts,
        tensor(segments),
        tensor(labels).float(),
        torch.zeros(len(labels), 0),
        ["a b"] * len(labels),
        [0] * len(labels),
    )


@pytest.mark.parametrize(("other", "expected"), [([0.2, 0.6], 1 / 3), ([0.6, 1.0], -0.2), ([0.0, 0.4], 1.0)])
def test_generalised_iou(other, expected):
    assert generalised_iou(tensor([0.0, 0.4]), tensor(other)) == pytest.approx(expected)


@given(segments, segments)
def test_generalised_iou_is_symmetric_and_at_most_iou(first, second):
    torch.testing.assert_close(generalised_iou(first, second), generalised_iou(second, first))
    assert -1 < generalised_iou(first, second) <= iou(first, second) + 1e-6 <= 1 + 1e-5


def test_focal_loss():
    at_80_percent = focal_loss(tensor([log(4), log(4)]), tensor([1.0, 0.0]))
    assert at_80_percent.tolist() == pytest.approx([0.25 * 0.2**2 * -log(0.8), 0.75 * 0.8**2 * -log(0.2)], rel=1e-5)


def test_gaussian_counter_loss():
    expected = log(2) * ((1 - exp(-4 / 8)) + (1 - exp(-1 / 8)) + (1 - 0.1934)) / 3
    assert gaussian_counter_loss(torch.zeros(1, 3), tensor([2])).item() == pytest.approx(expected)


def test_matching_is_optimal_where_greed_is_not():
    predicted = tensor([[[[0.1, 0.5], [0.0, 0.25], [0.9, 1.0]]]])
    found = match(predicted, torch.zeros(1, 1, 3, 1), targets([2], [[0.0, 0.5], [0.2, 0.6]], [[1], [1]]))
    assert found[2:].T.tolist() == [[1, 0], [0, 1]]


def test_labels_decide_between_equal_segments():
    predicted, logits = tensor([0.0, 0.5]).expand(1, 1, 2, 2), tensor([[[[3.0, -3.0], [-3.0, 3.0]]]])
    assert match(predicted, logits, targets([1], [[0.0, 0.5]], [[0, 1]]))[2].tolist() == [1]


def test_the_four_losses_on_a_worked_example():
    """Two layers with the same outputs, two queries, one event with one of two labels, and a video with no event."""
    outputs = QueryOutputs(
        queries=torch.randn(2, 2, 2, 4),
        segments=tensor([[0.8, 0.9], [0.2, 0.6]]).expand(2, 2, 2, 2),
        label_logits=torch.zeros(2, 2, 2, 2),
        count_logits=tensor([0.0, log(2), 0.0]).expand(2, 2, 3),
    )
    lesson = query_criterion(outputs, targets([1, 0], [[0.0, 0.4]], [[1, 0]]), gaussian_counter=False)

    assert torch.equal(lesson.spans.queries, outputs.queries[:, 0, 1])
    assert (lesson.events, lesson.repeats) == ([0, 0], 2)
    a_layer = {name: loss.total.item() / loss.divisor / 2 for name, loss in lesson.losses.items()}
    assert a_layer == pytest.approx(
        {
            "localisation": 1 - 1 / 3,
            "classification": (1 * 0.25 + 7 * 0.75) * 0.5**2 * log(2),
            "counter": (-log(2 / 4) - log(1 / 4)) / 2,
        }
    )
    assert QuerySegmenter.loss_weights == {"caption": 2, "localisation": 4, "classification": 2, "counter": 0.5}
