"""`caption` and `predict`: a trained run on new videos."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import eventcap
from eventcap.cli.options import (
    CacheOption,
    DecodingOption,
    DeviceOption,
    FrameRateOption,
    PluginOption,
    Precision,
    PrecisionOption,
    RunOption,
    SkipMissingOption,
    WeightsOption,
    parse_pairs,
    parse_weights,
    suggest,
)
from eventcap.core.errors import EventcapError
from eventcap.core.progress import log

commands = typer.Typer()

Format = StrEnum("Format", ["json", "srt", "vtt", "chapters", "html"])


@commands.command()
def caption(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help="Videos, or folders of them.")],
    run: RunOption,
    formats: Annotated[
        list[Format] | None, typer.Option("--format", case_sensitive=False, help="Also write this format; repeatable.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where files go (default: captions). Alone, it writes JSON.")
    ] = None,
    changes: DecodingOption = None,
    weights: WeightsOption = None,
    frame_rate: FrameRateOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
    plugins: PluginOption = None,
) -> None:
    """Find and describe the steps of raw videos. Needs no cache and no annotations.

    \b
    Example:
      eventcap caption lesson.mp4 --run run --format srt --format html --out captions
    """
    from eventcap.report.captioned import display_name
    from eventcap.report.table import event_table

    summary = eventcap.caption(
        videos,
        run,
        formats=formats or (),
        out=out,
        frame_rate=frame_rate,
        on_video=lambda video: print(f"{display_name(video.path)}\n{event_table(video.events)}\n"),
        settings=parse_pairs(changes, "--set"),
        weights=parse_weights(weights),
        device=device,
        precision=precision,
        plugins=plugins or (),
    )
    if summary.failures:
        raise EventcapError(f"{len(summary.failures)} of {len(summary.failures | summary.captioned)} videos failed.")
    if "html" in (formats or ()):
        log.info("Next: open a page from %s in a browser.", out or "captions")
    else:
        log.info("Next: add --format html for a page to click through, or --format srt for subtitles.")


@commands.command()
def predict(
    run: RunOption,
    cache: CacheOption,
    annotations: Annotated[
        list[Path], typer.Option(metavar="FILE", help="The videos to predict for. They need no events.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The submission file to write.")],
    bare: Annotated[bool, typer.Option("--bare", help="Leave out the `results` wrapper.")] = False,
    changes: DecodingOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
    skip_missing: SkipMissingOption = False,
    plugins: PluginOption = None,
) -> None:
    """Write a run's events for cached videos, in the challenge's submission form.

    \b
    Example:
      eventcap predict --run run --cache cache --annotations test.json --out results.json
    """
    from eventcap.dataset.coverage import read_each

    files = read_each(annotations)
    events = eventcap.predict(
        run,
        cache,
        files,
        out=out,
        bare=bare,
        settings=parse_pairs(changes, "--set"),
        device=device,
        precision=precision,
        skip_missing=skip_missing,
        plugins=plugins or (),
    )
    videos = {video.id: video for file in files for video in file.videos.values()}
    print(f"{out}: {sum(map(len, events.values()))} events for {len(events)} of {len(videos)} videos.")
    if any(video.events for video in videos.values()):
        suggest("evaluate", "--annotations", annotations[0], "--predictions", out)
    else:
        log.info("Next: submit %s.", out)
