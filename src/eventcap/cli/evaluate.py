"""The command that scores a run or a prediction file."""

from pathlib import Path
from typing import Annotated

import typer

import eventcap
from eventcap.cli.options import (
    DecodingOption,
    DeviceOption,
    JsonOption,
    PluginOption,
    Precision,
    PrecisionOption,
    parse_pairs,
)
from eventcap.core.progress import log

commands = typer.Typer()


@commands.command()
def evaluate(
    annotations: Annotated[
        list[str], typer.Option("--annotations", metavar="FILE", help="The true events. Repeat for several references.")
    ],
    predictions: Annotated[
        Path | None, typer.Option("--predictions", metavar="FILE", help="Score this file, in the challenge's form.")
    ] = None,
    run: Annotated[Path | None, typer.Option("--run", metavar="DIR", help="Score this run's predictions.")] = None,
    cache: Annotated[Path | None, typer.Option("--cache", metavar="DIR", help="The feature cache, for --run.")] = None,
    changes: DecodingOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
    true_segments: Annotated[
        bool, typer.Option("--true-segments", help="With --run, caption the annotated segments.")
    ] = False,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Leave out videos with no features, or absent from the predictions.")
    ] = False,
    paragraph: Annotated[bool, typer.Option("--paragraph", help="Add PDVC's paragraph-level scores.")] = False,
    intervals: Annotated[bool, typer.Option("--intervals", help="Add 95% bootstrap intervals.")] = False,
    compare: Annotated[
        Path | None, typer.Option("--compare", metavar="FILE", help="Compare with these predictions, video by video.")
    ] = None,
    per_video: Annotated[
        Path | None, typer.Option("--per-video", metavar="FILE.csv", help="Write each video's scores.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page that shows each video's errors.")
    ] = None,
    videos: Annotated[
        Path | None, typer.Option("--videos", metavar="DIR", help="The video files, to play in the report.")
    ] = None,
    as_json: JsonOption = False,
    plugins: PluginOption = None,
) -> None:
    """Score a run or a prediction file, as the official tools do.

    Prints precision, recall, F1, BLEU-4, METEOR, ROUGE-L and CIDEr by the 2018 ActivityNet Captions protocol, and
    SODA_c, all out of 100.

    \b
    Examples:
      eventcap evaluate --annotations val.json --run run --cache cache --report errors.html
      eventcap evaluate --annotations val_1.json --annotations val_2.json --predictions new.json --compare old.json
    """
    from eventcap.report import score_tables

    evaluation = eventcap.evaluate(
        predictions,
        annotations,
        run=run,
        skip_missing=skip_missing,
        paragraph=paragraph,
        intervals=intervals,
        compare=compare,
        per_video=per_video,
        report=report,
        videos=videos,
        cache=cache,
        settings=parse_pairs(changes, "--set"),
        true_segments=true_segments,
        device=device,
        precision=precision,
        plugins=plugins or (),
    )
    print(score_tables.as_json(evaluation) if as_json else score_tables.as_tables(evaluation))
    if per_video:
        log.info("Wrote %s (%s).", per_video, evaluation.coverage)
    if report:
        log.info("Next: open %s in a browser.", report)
    else:
        log.info("Next: add --report errors.html to see what each video got wrong.")
