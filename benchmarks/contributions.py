"""What each part of `tuned` contributes: train without it, and score on a third of the training file, held out.

python benchmarks/contributions.py ANNOTATIONS CACHE [--seeds 1] [--epochs 60] [--only NAME]...
"""

import argparse
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from eventcap import FeatureCache
from eventcap.concepts.detection import default_stream, train_concepts
from eventcap.concepts.mining import mine_concepts
from eventcap.core.cache import Recipe
from eventcap.dataset.corpus import Corpus, annotated_videos, input_streams
from eventcap.dataset.coverage import Coverage
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.metrics.scorer import Scorer
from eventcap.model.presets import preset
from eventcap.training.batches import Syllabus, stream_batches
from eventcap.training.learner import Learner
from eventcap.training.new_run import new_run
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

# Decoding and words are held fixed, so that the rows differ in the network and its training alone.
FIXED = {"calibrate": False, "threshold": 0.45, "context_weight": 1, "as_typed": False, "windows": False}
FOLDS = 4

# Each variant is some changed settings, and a layer to hold at zero.
VARIANTS = {
    "all": ({}, None),
    "with the concept detector": ({"concepts": True}, None),
    "with out-of-fold concepts": ({}, None),
    "no disguise": ({"disguise": False}, None),
    "no change features": ({}, "segmenter.change"),
    "no concept loss": ({}, "segmenter.concept_head"),
    "no caption shortcut": ({}, "describer.shortcut"),
    "no crop, stretch or jitter": ({"crop": 0, "stretch": 0, "jitter": 0}, None),
    "no feature dropout": ({"feature_dropout": 0}, None),
}


def split(annotations, cache):
    streams = input_streams(cache)
    videos = annotated_videos(annotations, cache, streams, skip_missing=False).videos
    parts = (tuple(cached for index, cached in enumerate(videos) if index % 3), videos[::3])
    return Corpus(cache, streams, *(Coverage(part, len(part)) for part in parts))


def with_out_of_fold_concepts(corpus, folder, hardware):
    """A cache with one more stream: each video's concepts, from a detector that has not learnt from that video."""
    source, words, cache = default_stream(corpus.streams), mine_concepts(corpus.sentences), FeatureCache(folder)
    for stream in corpus.streams:
        cache.stream_directory(stream).symlink_to(corpus.cache.stream_directory(stream).resolve())
    for fold in range(FOLDS):
        rest = [cached for index, cached in enumerate(corpus.train.videos) if index % FOLDS != fold]
        concepts = train_concepts(corpus.cache, rest, source, words, hardware)
        for cached in (*corpus.train.videos[fold::FOLDS], *corpus.val.videos[fold::FOLDS]):
            rows = corpus.cache.read(source, cached.cache_ids[source])
            stored = {"duration": rows.duration, "source": "", "recipe": Recipe("imported", rows.fps, len(words))}
            cache.write("unseen-concepts", cached.video.id, concepts.probabilities(rows.values), **stored)
    return cache


def readings(name, corpus, settings, silenced, processes):
    """The trained run, and for the full one the parts that can be taken away without training again."""
    run = new_run(corpus, settings, None, processes.hardware)
    if silenced:
        run.network.get_submodule(silenced).weight.requires_grad_(False).zero_()
    learner, syllabus = Learner(run, processes), Syllabus(corpus, run)
    run, unaveraged = replace(run, network=learner.result), run
    schedule = Schedule(settings.training.epochs * syllabus.steps_an_epoch)
    with closing(stream_batches(syllabus, run, processes, 0)) as batches:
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
            yield label, replace(run, settings=run.settings.with_decoding({"context": False, **changes}))
        run.network.segmenter.blueprint = replace(run.blueprint, training=settings.changed({"stretch": 0}).training)
        yield "votes at one speed", run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("cache", type=FeatureCache)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--only", action="append", choices=VARIANTS)
    options = parser.parse_args()

    processes, plain = Processes.join(), split(options.annotations, options.cache)
    truth = {cached.video.id: cached.video for cached in plain.val.videos}
    print("| Variant | F1 | CIDEr | SODA_c |\n|---|--:|--:|--:|")
    with Scorer() as scorer, tempfile.TemporaryDirectory() as scratch:
        for name in options.only or VARIANTS:
            (changes, silenced), results, corpus = VARIANTS[name], {}, plain
            if name == "with out-of-fold concepts":
                corpus = split(options.annotations, with_out_of_fold_concepts(plain, scratch, processes.hardware))
            for seed in range(options.seeds):
                settings = preset("tuned").changed({**FIXED, **changes, "seed": seed, "epochs": options.epochs})
                for label, run in readings(name, corpus, settings, silenced, processes):
                    predictions = predict_videos(Predictor(run, processes.hardware), corpus.cache, corpus.val.videos)
                    scores = scorer.score(predictions, [truth])
                    results.setdefault(label, []).append((scores.f1, scores.cider, scores.soda_c))
                    print(f"seed {seed}, {label}:", np.round(results[label][-1], 1), file=sys.stderr)
            for label, by_seed in results.items():
                print("| {} | {:.1f} | {:.0f} | {:.1f} |".format(label, *np.mean(by_seed, axis=0)), flush=True)


if __name__ == "__main__":
    main()
