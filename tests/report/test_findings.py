"""The split of errors into missed, spurious, loosely bounded and wrongly described."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.records import Event
from eventcap.report.findings import diagnose

TRUTH = Event(10, 20, "Apply blush on the cheeks with brushes.")


@pytest.mark.parametrize(
    ("predicted", "verdicts"),
    [
        (Event(10, 17, "apply blush to cheek using a brush"), [("matched",)]),
        (Event(10, 16.9, TRUTH.sentence), [("loose",)]),
        (Event(10, 20, "apply blush on the cheeks with sponge"), [("misdescribed",)]),
        (Event(10, 20, ""), [("misdescribed",)]),
        (Event(10, 13.1, "stir"), [("loose", "misdescribed")]),
        (Event(11, 13.9, TRUTH.sentence), [("missed",), ("spurious",)]),
    ],
)
def test_verdicts(predicted, verdicts):
    assert [finding.verdicts for finding in diagnose([predicted], [TRUTH])] == verdicts


def test_the_words_that_differ_are_given_as_written():
    (finding,) = diagnose([Event(10, 20, "apply Powder on cheek with brush")], [TRUTH])
    assert finding.differing == ("Powder", "blush")


def test_a_second_prediction_of_one_step_is_spurious():
    worse, better = Event(11, 18, TRUTH.sentence), Event(10, 19, TRUTH.sentence)
    findings = diagnose([worse, better], [TRUTH])
    assert [(each.predicted, each.verdicts) for each in findings] == [(better, ("matched",)), (worse, ("spurious",))]


events = st.lists(st.builds(lambda start, length: Event(start, start + length, "x"), *[st.integers(0, 20)] * 2))


@given(events, events)
def test_every_step_is_in_exactly_one_finding(predicted, truth):
    findings = diagnose(predicted, truth)
    assert Counter(finding.predicted for finding in findings if finding.predicted) == Counter(predicted)
    assert Counter(finding.truth for finding in findings if finding.truth) == Counter(truth)
