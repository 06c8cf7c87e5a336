"""`build-concepts`, `train` and `ablate`."""

import json
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eventcap.cli.options import (
    CacheOption,
    DeviceOption,
    JsonOption,
    Precision,
    PrecisionOption,
    RunOption,
    ShardOption,
    SkipMissingOption,
    parse_pairs,
    parse_shard,
    suggest,
)
from eventcap.core.progress import log

if TYPE_CHECKING:
    from eventcap.core.settings import Settings

commands = typer.Typer()

TrainOption = Annotated[Path, typer.Option("--annotations", metavar="TRAIN", help="The training annotations.")]
ValOption = Annotated[Path | None, typer.Option("--val", metavar="FILE", help="The validation annotations.")]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")]


class Tagger(StrEnum):
    lexicon = "lexicon"
    perceptron = "perceptron"


@commands.command("build-concepts")
def build_concepts(
    annotations: TrainOption,
    cache: CacheOption,
    val: ValOption = None,
    stream: Annotated[str | None, typer.Option(help="The stream to read: swin, else the first by name.")] = None,
    count: Annotated[int, typer.Option(min=1, help="The most concepts to keep.")] = 100,
    tagger: Annotated[Tagger, typer.Option(help="perceptron is the paper's, and needs NLTK's model.")] = Tagger.lexicon,
    device: DeviceOption = "auto",
    skip_missing: SkipMissingOption = False,
    as_json: JsonOption = False,
) -> None:
    """Learn to detect the captions' nouns and verbs in each frame.

    \b
    Example:
      eventcap build-concepts --annotations train.json --val val.json --cache cache
    """
    from eventcap.concepts import stream as concept_stream
    from eventcap.core.cache import FeatureCache

    report = concept_stream.build_concepts(
        annotations,
        FeatureCache(cache),
        val=val,
        stream=stream,
        count=count,
        tagger=tagger,
        device=device,
        skip_missing=skip_missing,
    )
    trained_on, scored_on = report.train.describe(), report.val.describe() if report.val else None
    if as_json:
        facts = {"concepts": report.words, "mean_ap": report.mean_ap, "trained_on": trained_on, "scored_on": scored_on}
        print(json.dumps(facts))
    else:
        print(f"{len(report.words)} concepts from {trained_on}: {', '.join(report.words)}")
        if report.mean_ap is not None:
            print(f"Mean average precision on the event frames of {scored_on}: {report.mean_ap:.1f}")
    validation = ["--val", val] if val else []
    suggest("train", "--annotations", annotations, *validation, "--cache", cache, "--run", "run")


@commands.command()
def train(
    annotations: TrainOption,
    cache: CacheOption,
    run: RunOption,
    val: ValOption = None,
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="tuned (the default), paper or baseline.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Settings that change the preset.")] = None,
    changes: SetOption = None,
    stream: Annotated[list[str] | None, typer.Option(help="Use only these streams of the cache.")] = None,
    max_minutes: Annotated[float | None, typer.Option(min=0.001, help="Fit the schedule into this time.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same run.")] = None,
    init: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Start from this run's weights and settings.")
    ] = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
    skip_missing: SkipMissingOption = False,
) -> None:
    """Train a model on cached features. The same command again resumes it.

    Without --val, a tenth of the training videos is held out.

    \b
    Example:
      eventcap train --annotations train.json --val val.json --cache cache --run run
    """
    deadline = None if max_minutes is None else time.monotonic() + 60 * max_minutes
    chosen = {"streams": stream, "seed": seed}
    overrides = parse_pairs(changes, "--set") | {key: value for key, value in chosen.items() if value is not None}
    start = _starting_settings(preset, init)
    settings = (start.changed_by_file(config) if config else start).changed(overrides)
    if ignored := settings.ignored_since(start):
        log.warning("With detector=%s, these have no effect: %s. See --preset.", settings.detector, ", ".join(ignored))

    from eventcap.core.cache import FeatureCache
    from eventcap.dataset.corpus import load_corpus

    corpus = load_corpus(annotations, val, FeatureCache(cache), settings.streams, skip_missing=skip_missing)

    from eventcap.metrics.scorer import Scorer
    from eventcap.training import loop
    from eventcap.training.processes import Processes

    processes = Processes.join(device)
    with Scorer() as scorer:
        history = loop.train(
            corpus, run, settings, processes=processes, scorer=scorer, precision=precision, init=init, deadline=deadline
        )
    processes.leave()
    if not processes.is_main:
        return
    kept = history.describe(history.best)
    print(f"{run}: trained on {corpus.train.describe()}. Kept {kept} on {corpus.val.describe()}.")
    if all(corpus.cache.recipe(name).kind == "backbone" for name in corpus.streams):
        suggest("caption", "VIDEO", "--run", run, "--format", "html")
    elif val:
        suggest("evaluate", "--annotations", val, "--run", run, "--cache", cache)
    else:
        suggest("predict", "--annotations", "NEW_VIDEOS", "--run", run, "--cache", cache, "--out", "results.json")


def _starting_settings(name: str | None, init: Path | None) -> "Settings":
    from eventcap.core.settings import DEFAULT_PRESET, preset

    if init is None or name is not None:
        return preset(name or DEFAULT_PRESET)
    from eventcap.runs.record import RunRecord

    return RunRecord.load(init).settings


@commands.command()
def ablate(
    annotations: TrainOption,
    val: Annotated[Path, typer.Option(metavar="FILE", help="The validation annotations.")],
    cache: CacheOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the runs and the tables go.")],
    appearance: Annotated[str, typer.Option(metavar="STREAM", help="The stream in the place of Swin.")] = "swin",
    motion: Annotated[str, typer.Option(metavar="STREAM", help="The stream in the place of I3D.")] = "i3d",
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds to train each setting with.")] = 1,
    changes: SetOption = None,
    shard: ShardOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
    skip_missing: SkipMissingOption = False,
) -> None:
    """Train the rows of the paper's Tables 1 to 4 and write the tables. The same command again resumes.

    \b
    Example:
      eventcap ablate --annotations train.json --val val.json --cache cache --out tables --seeds 3
    """
    overrides, part = parse_pairs(changes, "--set"), parse_shard(shard)

    from eventcap.core.cache import FeatureCache
    from eventcap.dataset.corpus import load_corpus
    from eventcap.training.ablation_rows import plan_rows
    from eventcap.training.ablation_tables import write_tables
    from eventcap.training.ablations import run_ablations
    from eventcap.training.processes import Processes

    rows = plan_rows(appearance, motion, overrides)
    corpus = load_corpus(annotations, val, FeatureCache(cache), [appearance, motion], skip_missing=skip_missing)
    processes = Processes.join(device)
    results = run_ablations(corpus, rows, out, seeds=seeds, shard=part, processes=processes, precision=precision)
    processes.leave()
    if results is not None:
        source = f"{corpus.val.describe()} of {val.name}, from the streams {appearance} and {motion}"
        print(write_tables(results, out, source))
        log.info("Next: open %s and %s.", out / "tables.md", out / "tables.png")
