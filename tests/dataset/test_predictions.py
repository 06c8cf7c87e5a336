import json

import numpy as np
import pytest

from eventcap.core.errors import EventcapError
from eventcap.core.records import Event
from eventcap.dataset.predictions import parse_predictions, read_predictions, write_predictions

PREDICTIONS = {"b": [Event(5.25, 9, "Café ||| au\nlait", ("lip",), 0.5), Event(0, 1, "")], "results": []}


@pytest.mark.parametrize("bare", [False, True])
def test_what_is_written_is_read_back_in_order(tmp_path, bare):
    write_predictions(tmp_path / "p.json", PREDICTIONS, bare=bare)
    assert list(read_predictions(tmp_path / "p.json").items()) == list(PREDICTIONS.items())
    document = json.loads((tmp_path / "p.json").read_text("ascii"))
    assert set(document) == (set(PREDICTIONS) if bare else {"results", "version", "external_data"})
    assert (document if bare else document["results"])["b"][0]["timestamp"] == [5.25, 9]


def test_events_and_numpy_numbers_in_memory():
    assert parse_predictions(PREDICTIONS, "memory") == PREDICTIONS
    event = {"timestamp": (np.float32(1.5), np.int64(2)), "sentence": "x", "score": [1, 2], "query_id": 3}
    assert parse_predictions({7: [event]}, "memory") == {"7": [Event(1.5, 2, "x")]}


def test_times_that_the_official_tools_accept_are_kept(caplog):
    events = [{"timestamp": span, "sentence": "x"} for span in ([-1, 2], [5, 3])]
    assert parse_predictions({"a": events}, "memory") == {"a": [Event(-1, 2, "x"), Event(5, 3, "x")]}
    assert "end before they start, and so match nothing: 1" in caplog.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "not predictions"),
        ({"a": {"timestamps": [], "sentences": []}}, "annotations, not predictions"),
        ({"a": None}, "video 'a': expected a list"),
        ({"a": [{"segment": [1, 2], "sentence": "x"}]}, "video 'a', event 1: expected .*timestamp"),
        ({"a": [{"timestamp": [1, float("inf")], "sentence": "x"}]}, "not a time"),
        ({"a": [{"timestamp": [1, 2], "sentence": ["x"]}]}, "not text"),
    ],
)
def test_errors_name_the_origin_and_the_cause(data, cause):
    with pytest.raises(EventcapError, match=f"^mine.*{cause}"):
        parse_predictions(data, "mine")
