"""Videos a second in training and inference, reading from a cache as `eventcap train` does.

python benchmarks/training.py ANNOTATIONS CACHE [--preset paper] [--steps N] [--device auto] [--profile]
"""

import argparse
import time
from contextlib import closing, nullcontext
from pathlib import Path

import torch

from eventcap import FeatureCache
from eventcap.dataset.corpus import load_corpus
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.model.presets import preset
from eventcap.training.batches import Syllabus, stream_batches
from eventcap.training.learner import Learner
from eventcap.training.new_run import new_run
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("cache", type=FeatureCache)
    parser.add_argument("--preset", type=preset, default="paper")
    parser.add_argument("--steps", type=int, help="default: one epoch")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()

    corpus = load_corpus(options.annotations, options.annotations, options.cache)
    processes, videos = Processes.join(options.device), corpus.train.videos
    run = new_run(corpus, options.preset, None, processes.hardware)
    learner, schedule = Learner(run, processes), Schedule(10_000)
    steps = options.steps or len(videos) // options.preset.training.batch_size_for(len(videos))

    # Before any training, nearly every caption runs to the longest length: the slowest case.
    started = time.perf_counter()
    predictions = predict_videos(Predictor(run, processes.hardware), corpus.cache, videos)
    rate = len(predictions) / (time.perf_counter() - started)
    words = [len(event.sentence.split()) for events in predictions.values() for event in events]
    print(f"inference: {rate:.2f} videos/s, {sum(words) / len(words):.0f} words a caption")

    with closing(stream_batches(Syllabus(corpus, run), run, processes, 0)) as batches:
        learner.step(next(batches).samples, schedule).cpu()  # warm-up
    with (
        closing(stream_batches(Syllabus(corpus, run), run, processes, 0)) as batches,
        torch.profiler.profile() if options.profile else nullcontext() as profile,
    ):
        started, seen, rows = time.perf_counter(), 0, 0
        for schedule.step in range(steps):
            samples = next(batches).samples
            losses = learner.step(samples, schedule)
            seen, rows = seen + len(samples), rows + sum(sample.grid.rows for sample in samples)
        losses.cpu()
        print(f"training: {seen / (time.perf_counter() - started):.2f} videos/s, {rows / seen:.0f} rows a video")
    if profile:
        order = "self_cuda_time_total" if processes.hardware.device.type == "cuda" else "self_cpu_time_total"
        print(profile.key_averages().table(sort_by=order, row_limit=22))


if __name__ == "__main__":
    main()
