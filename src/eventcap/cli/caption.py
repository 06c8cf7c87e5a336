"""`caption` and `predict`: a trained run on new videos."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from eventcap.cli.options import (
    CacheOption,
    DeviceOption,
    FrameRateOption,
    Precision,
    PrecisionOption,
    RunOption,
    SkipMissingOption,
    WeightsOption,
    check_outputs,
    parse_weights,
    suggest,
)
from eventcap.core.errors import EventcapError
from eventcap.core.progress import log

commands = typer.Typer()

DEFAULT_OUT = Path("captions")


class Format(StrEnum):
    json = "json"
    srt = "srt"
    vtt = "vtt"
    chapters = "chapters"
    html = "html"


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
    weights: WeightsOption = None,
    frame_rate: FrameRateOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
) -> None:
    """Find and describe the steps of raw videos. Needs no cache and no annotations.

    \b
    Example:
      eventcap caption lesson.mp4 --run run --format srt --format html --out captions
    """
    from eventcap.video.sources import find_sources

    sources = find_sources(videos, frame_rate)

    from eventcap.inference.captioner import load
    from eventcap.report.captioned import display_name
    from eventcap.report.formats import FORMATS, write_output
    from eventcap.report.table import event_table

    captioner = load(run, device=device, precision=precision, weights=parse_weights(weights))
    formats, out = formats or ([Format.json] if out else []), out or DEFAULT_OUT
    if formats:
        out.mkdir(parents=True, exist_ok=True)  # before the slow part, in case it cannot be made
    failures = 0
    for name, source in sources.items():
        try:
            captioned = captioner.analyse(source.path, frame_rate=source.frame_rate)
        except EventcapError as error:
            log.error("Failed: %s", error)
            failures += 1
            continue
        print(f"{display_name(source.path)}\n{event_table(captioned.events)}\n")
        for format_name in dict.fromkeys(formats):
            write_output(captioned, format_name, target := out / f"{name}{FORMATS[format_name].suffix}")
            log.info("Wrote %s.", target)
    if failures:
        raise EventcapError(f"{failures} of {len(sources)} videos failed.")
    if Format.html in formats:
        log.info("Next: open a page from %s in a browser.", out)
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
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
    skip_missing: SkipMissingOption = False,
) -> None:
    """Write a run's events for cached videos, in the challenge's submission form.

    \b
    Example:
      eventcap predict --run run --cache cache --annotations test.json --out results.json
    """
    from eventcap.core.cache import FeatureCache
    from eventcap.dataset.annotations import read_annotations
    from eventcap.dataset.predictions import write_predictions

    files = [read_annotations(path) for path in annotations]
    check_outputs([out], inputs=[file.path for file in files])

    from eventcap.inference.cached import predict_cached

    events = predict_cached(
        run, FeatureCache(cache), files, device=device, precision=precision, skip_missing=skip_missing
    )
    write_predictions(out, events, bare=bare)
    videos = {video.id: video for file in files for video in file.videos.values()}
    print(f"{out}: {sum(map(len, events.values()))} events for {len(events)} of {len(videos)} videos.")
    if any(video.events for video in videos.values()):
        suggest("evaluate", "--annotations", annotations[0], "--predictions", out)
    else:
        log.info("Next: submit %s.", out)
