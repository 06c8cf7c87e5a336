import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toy_corpus import STEADY, make_toy, small

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.dataset.annotations import read_annotations
from eventcap.dataset.corpus import load_corpus
from eventcap.inference.cached import predict
from eventcap.metrics.localisation import localisation_scores
from eventcap.training.batches import Syllabus, stream_batches
from eventcap.training.learner import Learner
from eventcap.training.new_run import new_run
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_the_papers_model_memorises_four_videos(tmp_path, fit):
    toy = make_toy(tmp_path, train=4, val=1)
    changes = {"epochs": 300, "batch_size": 4, "learning_rate": 2e-3, "schedule": "cosine", "queries": 8}
    fit(toy.corpus(), tmp_path / "run", small("paper", **STEADY, **changes))

    truth = read_annotations(toy.train)
    for true_segments in (False, True):
        predictions = predict(tmp_path / "run", toy.cache, [truth], true_segments=true_segments)
        for video in truth.videos.values():
            for found, true in zip(predictions[video.id], video.events, strict=True):
                assert (found.sentence, found.labels) == (true.sentence, true.labels)
                assert (found.start, found.end) == pytest.approx((true.start, true.end), abs=0 if true_segments else 1)


def test_tuned_finds_and_names_the_steps_of_unseen_videos(tmp_path, fit):
    toy = make_toy(tmp_path, train=24, val=6)
    fit(toy.corpus(), tmp_path / "run", small("tuned", epochs=25, caption_width=64, learning_rate=4e-3))

    truth = read_annotations(toy.val)
    predictions = predict(tmp_path / "run", toy.cache, [truth])
    assert localisation_scores(predictions, [truth.videos])["f1"] > 85
    assert all([e.sentence for e in predictions[v.id]] == [e.sentence for e in v.events] for v in truth.videos.values())


def test_tuned_names_clips_that_show_one_step_from_start_to_end(tmp_path, fit):
    cache, random, clips = FeatureCache(tmp_path / "cache"), np.random.default_rng(0), {}
    for number, word in enumerate(["chop", "stir", "pour"] * 4):
        rows = 1 + number
        values = np.eye(8)[number % 3] + 0.1 * random.normal(size=(rows, 8))
        cache.write("clips", f"c{number}", values, duration=rows, source="", recipe=Recipe("imported", 1, 8))
        clips[f"c{number}"] = {"duration": rows, "timestamps": [[0, rows]], "sentences": [word.title()]}
    (path := tmp_path / "clips.json").write_text(json.dumps(clips))
    fit(load_corpus(path, None, cache), tmp_path / "run", small("tuned", epochs=25, learning_rate=4e-3))
    predictions = predict(tmp_path / "run", cache, [read_annotations(path)])
    assert all([event.sentence for event in predictions[name]] == clip["sentences"] for name, clip in clips.items())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("preset", ["paper", "baseline", "tuned"])
def test_a_bf16_step_is_close_to_an_fp32_one(toy, preset, device):
    gradients = []
    for precision in ("fp32", "bf16"):
        processes = Processes.join(device, precision)
        run = new_run(toy.corpus(), small(preset, **STEADY), None, processes.hardware)
        learner = Learner(run, processes)
        learner.step(next(stream_batches(Syllabus(toy.corpus(), run), run, processes, 0)).samples, Schedule(10))
        gradients.append(learner.gradients)
    assert not torch.equal(*gradients)
    assert torch.cosine_similarity(*gradients, dim=0) > 0.9


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_a_video_with_no_events_can_be_a_whole_batch(tmp_path, fit, preset):
    toy = make_toy(tmp_path, train=3, val=2)
    for path in (toy.train, toy.val):
        first, *others = json.loads(path.read_text())
        path.write_text(json.dumps([first | {"step": {}}, *others]))
    assert fit(toy.corpus(), tmp_path / "run", small(preset, epochs=1, batch_size=1)).validations[0]["step"] == 3
    assert predict(tmp_path / "run", toy.cache, toy.val, true_segments=True)["val0"] == []


def test_without_val_a_part_is_held_out(toy):
    corpus = load_corpus(toy.train, None, toy.cache)
    train, val = ({cached.video.id for cached in part.videos} for part in (corpus.train, corpus.val))
    assert (len(train), len(val), len(train | val)) == (6, 1, 7)


@pytest.mark.parametrize("steps_an_epoch", [1, 168])
def test_the_rate_halves_after_epochs_8_11_and_so_on_to_26(steps_an_epoch):
    factors = [Schedule(30 * steps_an_epoch, done * steps_an_epoch).rate_factor("halving") for done in range(30)]
    assert factors == [1] * 8 + [0.5**halvings for halvings in range(1, 8) for _ in range(3)] + [0.5**7]


@given(st.integers(200, 5000), st.floats(0.05, 3), st.floats(0, 0.9))
def test_a_time_limit_runs_the_rest_of_the_schedule_evenly(total, step_seconds, resumed_at):
    schedule, now, limit = Schedule(total, int(resumed_at * total)), 0.0, 100.0
    began_at = schedule.progress
    while schedule.progress < 1:
        schedule.step, now = schedule.step + 1, now + step_seconds
        schedule.keep_up(now / (limit - step_seconds), began_at)
        by_the_clock = began_at + (1 - began_at) * now / limit
        assert schedule.progress == pytest.approx(max(by_the_clock, schedule.step / total), abs=0.04)
    assert now <= limit


@given(st.integers(0, 1000))
def test_a_run_that_fits_its_time_limit_skips_nothing_although_its_steps_vary(seed):
    seconds = np.random.default_rng(seed).lognormal(sigma=0.5, size=3000)
    seconds[0] *= 5
    schedule = Schedule(len(seconds))
    for time_used in 0.8 * seconds.cumsum() / seconds.sum():
        schedule.step += 1
        schedule.keep_up(time_used, 0)
    assert schedule.skipped == 0
