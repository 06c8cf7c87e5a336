"""`build-concepts`, `train` and `ablate`."""

import json
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import eventcap
from eventcap.cli.options import (
    CacheOption,
    DeviceOption,
    JsonOption,
    PluginOption,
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

commands = typer.Typer()

TrainOption = Annotated[list[Path], typer.Option(metavar="FILE_OR_DIR", help="The training annotations. Repeatable.")]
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
    report = eventcap.build_concepts(
        annotations,
        cache,
        val=val,
        stream=stream,
        count=count,
        tagger=tagger,
        device=device,
        skip_missing=skip_missing,
    )
    trained_on = report.train.describe()
    scored_on = report.val.describe() if report.val else None
    if as_json:
        facts = {"concepts": report.words, "mean_ap": report.mean_ap, "trained_on": trained_on, "scored_on": scored_on}
        print(json.dumps(facts))
    else:
        print(f"{len(report.words)} concepts from {trained_on}: {', '.join(report.words)}")
        if report.mean_ap is not None:
            print(f"Mean average precision on the event frames of {scored_on}: {report.mean_ap:.1f}")
    validation = ["--val", val] if val else []
    files = [part for path in annotations for part in ("--annotations", path)]
    suggest("train", *files, *validation, "--cache", cache, "--run", "run")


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
    plugins: PluginOption = None,
) -> None:
    """Train a model on cached features. The same command again resumes it.

    Without --val, a tenth of the training videos is held out.

    \b
    Example:
      eventcap train --annotations train.json --val val.json --cache cache --run run
    """
    started = time.monotonic()
    from eventcap import train

    minutes_importing = (time.monotonic() - started) / 60
    summary = train(
        annotations,
        cache,
        run,
        val=val,
        preset=preset,
        config=config,
        settings=parse_pairs(changes, "--set"),
        streams=stream,
        max_minutes=max_minutes and max(max_minutes - minutes_importing, 0.001),
        seed=seed,
        init=init,
        device=device,
        precision=precision,
        skip_missing=skip_missing,
        plugins=plugins or (),
    )
    if not summary.is_main:
        return
    corpus = summary.corpus
    kept = summary.history.describe(summary.history.best)
    print(f"{run}: trained on {corpus.train.describe()}. Kept {kept} on {corpus.val.describe()}.")
    if all(corpus.cache.recipe(name).kind == "backbone" for name in corpus.streams):
        suggest("caption", "VIDEO", "--run", run, "--format", "html")
    elif val:
        suggest("evaluate", "--annotations", val, "--run", run, "--cache", cache)
    else:
        suggest("predict", "--annotations", "NEW_VIDEOS", "--run", run, "--cache", cache, "--out", "results.json")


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
    tables = eventcap.ablate(
        annotations,
        val,
        cache,
        out,
        appearance=appearance,
        motion=motion,
        seeds=seeds,
        settings=parse_pairs(changes, "--set"),
        shard=parse_shard(shard),
        device=device,
        precision=precision,
        skip_missing=skip_missing,
    )
    if tables is not None:
        print(tables)
        log.info("Next: open %s.", out / "tables.md")
