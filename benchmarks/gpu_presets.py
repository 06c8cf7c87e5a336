"""The presets' part of the GPU check, at their full size, on made-up float16 features."""

import copy
import json
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.dataset.corpus import load_corpus
from eventcap.hardware import Hardware, has_native_bf16, repeatable
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.metrics.localisation import segments_of, tiou
from eventcap.model.presets import PRESETS, preset
from eventcap.training.batches import Syllabus, stream_batches
from eventcap.training.learner import Learner
from eventcap.training.new_run import new_run
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

DIM, VIDEOS = 512, 20
PRODUCTS, AREAS = ("powder", "blush", "primer", "cream"), ("cheek", "nose", "forehead", "chin")
NO_CHANCE = {"dropout": 0, "caption_dropout": 0, "feature_dropout": 0, "jitter": 0}  # devices draw other numbers
LEAST_COSINE = {"fp32": 0.999, "bf16": 0.9}  # of the gradient with the CPU's
LEAST_SAME_EVENTS = {"fp32": 0.95, "bf16": 0.7}
CPU = Hardware(torch.device("cpu"))


def made_up_corpus(folder, steps_a_video):
    """Each word adds a direction of its own to the rows of its step."""
    random, cache, videos = np.random.default_rng(0), FeatureCache(folder / "cache"), {}
    directions = {word: random.normal(size=DIM) for word in PRODUCTS + AREAS}
    for number in range(VIDEOS):
        spans = np.cumsum(random.integers(10, 40, size=2 * steps_a_video)).reshape(-1, 2).tolist()
        values = random.normal(size=(spans[-1][1] + 5, DIM))
        words = [(random.choice(PRODUCTS), random.choice(AREAS)) for _ in spans]
        for (start, end), (product, area) in zip(spans, words, strict=True):
            values[start:end] += directions[product] + directions[area]
        stored = {"duration": len(values), "source": "", "recipe": Recipe("imported", 1, DIM)}
        cache.write("made-up", f"v{number}", values.astype(np.float16), **stored)
        sentences = [f"Apply {product} on the {area}" for product, area in words]
        videos[f"v{number}"] = {"duration": len(values), "timestamps": spans, "sentences": sentences}
    (folder / "steps.json").write_text(json.dumps(videos))
    return load_corpus(folder / "steps.json", None, cache)


def learn(corpus, run, hardware, steps):
    """A trained copy of the run, its first gradient, and the videos a second after that first step."""
    run, processes = replace(run, network=copy.deepcopy(run.network)), Processes(hardware)
    learner, schedule, seen = Learner(run, processes), Schedule(1 + steps), 0
    with repeatable(hardware), closing(stream_batches(Syllabus(corpus, run), run, processes, 0)) as batches:
        learner.step(next(batches).samples, schedule)
        gradient, started = learner.gradients.cpu().clone(), time.perf_counter()
        for schedule.step in range(1, 1 + steps):
            samples = next(batches).samples
            losses, seen = learner.step(samples, schedule), seen + len(samples)
        assert losses.isfinite().all().item()
    return run, gradient, seen / (time.perf_counter() - started)


def predict(corpus, run, hardware, *, one_at_a_time=False):
    """Events by video, and the videos a second."""
    predictor, videos = Predictor(run, hardware), corpus.train.videos
    predict_videos(predictor, corpus.cache, videos[:1])
    events, started = {}, time.perf_counter()
    for group in [[cached] for cached in videos] if one_at_a_time else [videos]:
        events |= predict_videos(predictor, corpus.cache, group)
    return events, len(videos) / (time.perf_counter() - started)


def share_of_same_events(found, expected):
    same = [
        tiou(segments_of(found[video])[:, None], segments_of(events)).max(0, initial=0) > 0.9
        for video, events in expected.items()
    ]
    return np.concatenate(same).mean()


def check_preset(name, corpus, device):
    values = preset(name).values()
    settings = preset(name).changed({key: 0 for key in NO_CHANCE if key in values})
    start, steps = new_run(corpus, settings, None, CPU), 2 if device == "cpu" else 40
    _, expected_gradient, _ = learn(corpus, start, CPU, 1)
    passed = True
    for precision in ("fp32", "bf16"):
        hardware = Hardware.choose(device, precision)
        trained, gradient, training_rate = learn(corpus, start, hardware, steps)
        trained = replace(trained, settings=trained.settings.with_decoding({"threshold": 0.1 * (name == "tuned")}))
        _, plain_rate = predict(corpus, trained, Hardware.choose(device, "fp32"), one_at_a_time=True)
        events, rate = predict(corpus, trained, hardware)
        cosine = torch.cosine_similarity(gradient.double(), expected_gradient.double(), dim=0).item()
        same = share_of_same_events(events, predict(corpus, trained, CPU)[0])
        agrees = cosine >= LEAST_COSINE[precision] and same >= LEAST_SAME_EVENTS[precision]
        figures = f"{cosine:.4f} | {same:.0%} | {training_rate:.1f} | {rate:.1f} | {plain_rate:.1f}"
        print(f"| {name} | {precision} | {figures} | {'ok' if agrees else 'FAILED'} |", flush=True)
        passed &= bool(agrees)
    return passed


def check(device):
    if device == "cpu" and not has_native_bf16(CPU.device):
        from emulated_bf16 import emulate

        emulation = emulate()  # noqa: F841  (it lasts as long as this name)
    print("\n| Preset | Precision | Gradient's cosine | Same events | Trains, videos/s | Predicts | A plain loop | |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        corpus = made_up_corpus(Path(folder), 3 if device == "cpu" else 9)
        return all([check_preset(name, corpus, device) for name in PRESETS])  # noqa: C419  (all must run)
