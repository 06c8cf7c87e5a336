"""What each part of `tuned` contributes: train without it, and score on a third of the training file, held out.

python benchmarks/contributions.py ANNOTATIONS CACHE [--seeds 1] [--epochs 60] [--only NAME]...
"""

import argparse
import math
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from eventcap import FeatureCache
from eventcap.dataset.corpus import Corpus, annotated_videos, input_streams
from eventcap.dataset.coverage import Coverage
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.metrics.scorer import Scorer
from eventcap.model.presets import preset
from eventcap.runs.record import Run
from eventcap.training.batches import stream_batches
from eventcap.training.learner import Learner
from eventcap.training.new_run import new_run
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

# Each variant is some changed settings, and a layer to hold at zero.
VARIANTS = {
    "all": ({}, None),
    "with the concept detector": ({"concepts": True}, None),
    "no disguise": ({"disguise": False}, None),
    "no change features": ({}, "detector.change"),
    "no concept loss": ({}, "detector.concept_head"),
    "no caption shortcut": ({}, "captioner.shortcut"),
    "no crop, stretch or jitter": ({"crop": 0, "stretch": 0, "jitter": 0}, None),
    "no feature dropout": ({"feature_dropout": 0}, None),
}


def readings(name, corpus, settings, silenced):
    """The trained run, and for the full one the parts that can be taken away without training again."""
    processes, videos = Processes.join("auto"), len(corpus.train.videos)
    run = new_run(corpus, settings, None, processes.device)
    if silenced:
        run.network.get_submodule(silenced).weight.requires_grad_(False).zero_()
    learner = Learner(run, processes, "auto")
    run, unaveraged = Run(run.record, learner.result), Run(run.record, learner.network)
    schedule = Schedule(settings.epochs * math.ceil(videos / settings.batch_size_for(videos)))
    with closing(stream_batches(corpus, run.record, processes, 0)) as batches:
        while schedule.progress < 1:
            learner.step(next(batches).samples, schedule)
            schedule.step += 1
            if name == "all" and schedule.step == schedule.total_steps // 3:
                yield "stopped after a third", run
                yield "stopped after a third, no weight averaging", unaveraged
    yield name, run
    if name == "all":
        yield "no weight averaging", unaveraged
        for label, changes in {"no context": {}, "no context or beam": {"beam": 1}}.items():
            plainer = run.record.settings.changed({"context": False, **changes})
            yield label, replace(run, record=run.record.model_copy(update={"settings": plainer}))
        run.network.detector.stretch = 0
        yield "votes at one speed", run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("cache", type=FeatureCache)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--only", action="append", choices=VARIANTS)
    options = parser.parse_args()

    streams = input_streams(options.cache)
    videos = annotated_videos(options.annotations, options.cache, streams, skip_missing=False).videos
    parts = (tuple(cached for index, cached in enumerate(videos) if index % 3), videos[::3])
    corpus = Corpus(options.cache, streams, *(Coverage(part, len(part)) for part in parts))
    truth = {cached.video.id: cached.video for cached in corpus.val.videos}
    print("| Variant | F1 | CIDEr | SODA_c |\n|---|--:|--:|--:|")
    with Scorer() as scorer:
        for name in options.only or VARIANTS:
            (changes, silenced), results = VARIANTS[name], {}
            for seed in range(options.seeds):
                settings = preset("tuned").changed({**changes, "seed": seed, "epochs": options.epochs})
                for label, run in readings(name, corpus, settings, silenced):
                    scores = scorer.score(predict_videos(Predictor(run), corpus.cache, corpus.val.videos), [truth])
                    results.setdefault(label, []).append((scores.f1, scores.cider, scores.soda_c))
                    print(f"seed {seed}, {label}:", np.round(results[label][-1], 1), file=sys.stderr)
            for label, by_seed in results.items():
                print("| {} | {:.1f} | {:.0f} | {:.1f} |".format(label, *np.mean(by_seed, axis=0)), flush=True)


if __name__ == "__main__":
    main()
