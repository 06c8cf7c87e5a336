from itertools import combinations, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap import Event
from eventcap.core.records import Video
from eventcap.metrics.localisation import find_overlaps, segments_of, tiou
from eventcap.metrics.soda import soda_c

events = st.lists(st.builds(lambda s, n: Event(s, s + n, ""), st.integers(0, 5), st.integers(0, 6)), max_size=5)


def by_trying_every_match(predicted, true):
    rows, columns = (segments_of(sorted(side, key=lambda event: event.start)) for side in (true, predicted))
    worth = tiou(rows[:, None], columns)
    best = max(
        worth[list(chosen_rows), list(chosen_columns)].sum()
        for size in range(min(worth.shape) + 1)
        for chosen_rows in combinations(range(len(rows)), size)
        for chosen_columns in combinations(range(len(columns)), size)
    )
    return 2 * best / (len(rows) + len(columns))


@given(st.lists(st.tuples(events, events.filter(len), events), min_size=1, max_size=3))
def test_soda_finds_the_best_match_that_keeps_the_order(videos):
    ids = [str(number) for number in range(len(videos))]
    predictions = {v: video[0] for v, video in zip(ids, videos, strict=True)}
    files = [{v: Video(v, None, video[file]) for v, video in zip(ids, videos, strict=True)} for file in (1, 2)]
    found = [[soda_c(overlaps, repeat(1.0)) for overlaps in find_overlaps(predictions, files, v)] for v in ids]
    expected = [[by_trying_every_match(own, true) if true else np.nan for true in rest] for own, *rest in videos]
    assert np.array(found) == pytest.approx(np.array(expected), nan_ok=True)
