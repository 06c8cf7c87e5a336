import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.records import Event
from eventcap.dataset.batches.disguise import disguised, strength_at
from eventcap.dataset.batches.samples import Grid, Sample


def sample_of(*streams):
    rows = len(streams[0])
    return Sample(streams, Grid(0, rows, rows), rows, (Event(0, rows, "stir"),))


def noise(rows, dim, seed):
    return np.random.default_rng(seed).normal(size=(rows, dim)).astype(np.float32)


@given(st.integers(1, 50), st.integers(1, 50), st.floats(0, 1), st.sampled_from([np.float16, np.float32]))
def test_any_two_lengths_keep_the_shape_the_events_and_the_original(rows, other_rows, strength, dtype):
    streams = [noise(rows, dim, 0).astype(dtype) for dim in (3, 5)]
    sample, other = sample_of(*(s.copy() for s in streams)), sample_of(noise(other_rows, 3, 1), noise(other_rows, 5, 1))
    result = disguised(sample, other, strength, np.random.default_rng(rows))
    assert (result.grid, result.events) == (sample.grid, sample.events)
    assert [stream.shape for stream in result.streams] == [(rows, 3), (rows, 5)]
    assert all(map(np.array_equal, sample.streams, streams))


def test_the_first_epoch_sees_the_video_as_it_is():
    sample = sample_of(noise(30, 8, 0) + 5)
    result = disguised(sample, sample_of(noise(20, 8, 1)), strength_at(0), np.random.default_rng(0))
    assert result.streams[0] == pytest.approx(sample.streams[0], abs=1e-5)
    assert [strength_at(epoch) for epoch in (15, 30, 500)] == [0.5, 1, 1]


def test_half_the_channels_and_a_fifth_of_the_rows_hide_behind_the_videos_own_mean():
    own, elsewhere = noise(2000, 400, 0) + 5, np.full((70, 400), -9, np.float32)
    (shown,) = disguised(sample_of(own), sample_of(elsewhere), 1, np.random.default_rng(0)).streams
    hidden = shown == own.mean(0)
    assert (hidden.all(0).mean(), hidden.all(1).mean()) == pytest.approx((0.5, 0.2), abs=0.06)
    assert (hidden.all(1).reshape(-1, 4).std(1) == 0).all()
    assert np.allclose((shown - own.mean(0))[~hidden], 2 * (own - own.mean(0))[~hidden], atol=1e-2)


def test_the_other_video_shows_through_in_its_own_order():
    still, rising = np.zeros((40, 16), np.float32), np.arange(20, dtype=np.float32)[:, None].repeat(16, 1)
    (shown,) = disguised(sample_of(still), sample_of(rising), 1, np.random.default_rng(0)).streams
    track = shown[:, shown.std(0).argmax()]
    assert np.ptp(track) > 0
    assert (np.diff(track[track != 0]) < 0).sum() <= 1  # it starts anywhere and wraps round once
