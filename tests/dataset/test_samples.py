import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.cache import FeatureCache, Features, Recipe
from eventcap.core.records import Event
from eventcap.core.vocabulary import Vocabulary, split_as_typed, split_words
from eventcap.dataset.batches.nesting import count_tiers, tiers_of
from eventcap.dataset.batches.order import shuffled_batches
from eventcap.dataset.batches.sampler import Footage, Sampler
from eventcap.dataset.batches.samples import Grid
from eventcap.inference.windows import join_rows
from eventcap.model.presets import preset


def clock(seconds, fps):
    """A stream whose one channel is the time at the middle of each row."""
    return Features(((np.arange(round(seconds * fps)) + 0.5) / fps).astype(np.float32)[:, None], fps, seconds)


def make_sample(streams, seconds, settings):
    footage = replace(Footage.in_memory(streams), duration=seconds)
    return Sampler(settings).sample(footage, Sampler(settings).whole(footage))


def varied(seconds, name, events, seed):
    sampler, footage = Sampler(preset(name).network), Footage.in_memory([clock(seconds, 1)], events)
    return sampler.varied(footage, sampler.whole(footage), preset(name).training, np.random.default_rng(seed))


@given(st.integers(1, 400), st.sampled_from([0.5, 1, 3]), st.integers(2, 60), st.sampled_from([0, 0.5]))
def test_windows_cover_a_video_at_its_own_rate_and_read_only_their_rows(tmp_path_factory, rows, fps, window, overlap):
    cache, whole = FeatureCache(tmp_path_factory.mktemp("cache")), clock(rows / fps, fps)
    cache.write("clock", "v", whole.values, duration=whole.duration, source="", recipe=Recipe("imported", fps, 1))
    footage = replace(Footage.in_memory([whole]), read=lambda *seconds: [cache.read("clock", "v", seconds)])
    sampler = Sampler(preset("tuned").network, window)
    windows = sampler.windows(footage, overlap)
    seen = [sampler.sample(footage, grid).streams[0] for grid in windows]
    assert all(len(values) == min(rows, window) for values in seen)
    assert all(len(footage.read(grid.start, grid.start + grid.seconds)[0].values) <= window + 4 for grid in windows)
    assert np.array_equal(join_rows(windows, seen), whole.values)


def test_an_event_is_a_tier_above_those_that_it_encloses():
    steps = [Event(*span, "") for span in [(0, 100), (0, 50), (5, 15), (20, 45), (48, 70), (72, 90), (73, 91)]]
    assert tiers_of(steps).tolist() == [2, 1, 0, 0, 0, 0, 0]
    flat = [Event(start, start + 9, "") for start in range(0, 100, 10)]
    assert [count_tiers(corpus) for corpus in ([steps], [flat], [flat] * 9 + [steps[1:]])] == [3, 1, 1]


@given(st.text(max_size=40))
def test_any_caption_comes_back_as_typed(sentence):
    vocabulary = Vocabulary.from_sentences([sentence], as_typed=True)
    assert vocabulary.decode(vocabulary.encode(sentence)) == " ".join(unicodedata.normalize("NFC", sentence).split())
    assert len(vocabulary.encode(sentence)) <= vocabulary.longest


def test_words_as_typed():
    assert split_as_typed("To 180°C (切成 PVC块) चेहरे.") == (
        " To",
        " 180",
        "°",
        "C",
        " (",
        "切",
        "成",
        " PVC",
        "块",
        ")",
        " चेहरे",
        ".",
    )


def test_an_event_that_ends_before_it_starts_is_not_learnt(toy):
    cached = toy.corpus().train.videos[0]
    odd = replace(cached, video=replace(cached.video, events=(Event(30, 20, "reversed"), Event(5, 5, "instant"))))
    assert Footage.cached(toy.cache, odd, ["motion"]).events == (Event(5, 5, "instant"),)


def test_streams_of_other_rates_are_aligned_by_time():
    slow, fast = make_sample([clock(4, 0.5), clock(4, 2)], 4, preset("paper").network).streams
    assert fast[:, 0].tolist() == [0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3.25, 3.75]
    assert slow[:, 0].tolist() == [1, 1, 1, 1, 3, 3, 3, 3]


def test_paper_interpolates_a_long_video_and_leaves_a_short_one():
    (long,) = make_sample([clock(3000, 1)], 3000, preset("paper").network).streams
    np.testing.assert_allclose(long[:, 0], (np.arange(1024) + 0.5) * 3000 / 1024, rtol=1e-5)
    assert np.array_equal(make_sample([clock(449, 1)], 449.3, preset("paper").network).streams[0], clock(449, 1).values)


@pytest.mark.parametrize("seconds", [7, 900])
def test_baseline_takes_the_100_nearest_rows_and_30_events(seconds):
    events = [Event(0, 1, str(number)) for number in range(35)]
    sample = varied(seconds, "baseline", events, 0)
    assert sample.streams[0][:, 0].tolist() == [int((row + 0.5) * seconds / 100) + 0.5 for row in range(100)]
    assert len(set(sample.events)) == 30


@given(st.integers(0, 1000))
def test_events_move_with_a_cropped_and_stretched_video(seed):
    sample = varied(100, "tuned", [Event(45, 55, "")], seed)
    ((start, end),) = sample.grid.fractions(sample.events) * sample.grid.rows
    shown = sample.streams[0][round(start) : round(end), 0]
    assert [shown[0], shown[-1]] == pytest.approx([45.5, 54.5], abs=1.01)


@given(st.floats(0, 30), st.floats(0, 30), st.integers(1, 20))
def test_a_target_lies_inside_its_video_and_is_a_row_or_longer(start, length, rows):
    ((first, last),) = Grid(0, 20, rows).fractions([Event(start, start + length, "")])
    assert 0 <= first <= last - 1 / rows + 1e-6 <= 1 - 1 / rows + 2e-6


@given(st.lists(st.floats(1, 999), min_size=1, max_size=80), st.integers(1, 12))
def test_an_epoch_holds_every_video_once(durations, size):
    batches = shuffled_batches(durations, size, np.random.default_rng(0))
    assert sorted(index for batch in batches for index in batch) == list(range(len(durations)))
    assert len(batches) == -(-len(durations) // size)


def test_batches_hold_videos_of_similar_length():
    batches = shuffled_batches(range(400), 10, np.random.default_rng(0))
    assert np.mean([np.ptp(batch) for batch in batches]) < 120  # random batches span about 330


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ("  Apply it on the Under-eye area,and (nose).", "apply it on the under-eye area and nose"),
        ("Add 1/2 cup, 1,000 ml of 2% milk", "add 1/2 cup 1,000 ml of 2% milk"),
        ("Chill .5 cup to -18.", "chill .5 cup to -18"),
        ("brush，sponge; don’t…", "brush sponge don't"),
        ("«Нанесите крем» — चेहरे पर।", "нанесите крем चेहरे पर"),
    ],
)
def test_words(sentence, words):
    assert split_words(sentence) == words.split()


@given(st.text(max_size=40))
def test_every_training_word_is_kept(sentence):
    vocabulary = Vocabulary.from_sentences([sentence])
    assert [vocabulary.words[number - 1] for number in vocabulary.encode(sentence)] == split_words(sentence)


def test_captions_are_cut_at_28_words_for_training():
    vocabulary = Vocabulary.from_sentences(["stir"])
    assert vocabulary.decode(vocabulary.encode("stir " * 40)) == "Stir" + " stir" * 27
