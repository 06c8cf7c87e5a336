"""`extract` and `download`."""

import os
import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eventcap.cli.options import (
    CacheOption,
    DeviceOption,
    FrameRateOption,
    Precision,
    PrecisionOption,
    ShardOption,
    WeightsOption,
    parse_shard,
    parse_weights,
    suggest,
)
from eventcap.core.progress import log

if TYPE_CHECKING:
    from eventcap.core.cache import Recipe

commands = typer.Typer()

BackboneOption = Annotated[
    list[str] | None,
    typer.Option(
        "--backbone",
        metavar="NAME",
        help="swin, swin-tiny, i3d, a timm name or FILE.py:CLASS; repeatable. Default: swin and i3d.",
    ),
]


@commands.command()
def download(backbone: BackboneOption = None) -> None:
    """Fetch backbones' weights, so that later commands need no network.

    They go under HF_HOME (~/.cache/huggingface), which can be shared or copied.

    \b
    Example:
      eventcap download --backbone swin --backbone i3d
    """
    from eventcap.extract import job

    backbones = backbone or job.DEFAULT_BACKBONES
    for name, file in job.download(backbones).items():
        typer.echo(f"{name}\t{file or 'brings its own weights'}")
    suggest("extract", "VIDEOS", "--cache", "DIR", *(part for name in backbones for part in ("--backbone", name)))


@commands.command()
def extract(
    videos: Annotated[
        list[Path], typer.Argument(metavar="VIDEO_OR_DIR...", help="Videos, folders of them, or folders of frames.")
    ],
    cache: CacheOption,
    backbone: BackboneOption = None,
    fps: Annotated[float | None, typer.Option(help="Rows of features for each second of video. Default: 1.")] = None,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Make the streams that this run reads, its way.")
    ] = None,
    annotations: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Take only these videos, under their annotated ids.")
    ] = None,
    weights: WeightsOption = None,
    precision: PrecisionOption = Precision.auto,
    device: DeviceOption = "auto",
    frame_rate: FrameRateOption = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Processes. Default: one a GPU, or one for all cores.")
    ] = None,
    shard: ShardOption = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
) -> None:
    """Turn videos into features in a cache. Run it again to go on where it stopped.

    \b
    Example:
      eventcap extract videos/ --cache cache --backbone swin --annotations train.json
    """
    from eventcap.extract import job

    os.environ.setdefault("TORCHINDUCTOR_FREEZING", "1")  # no weights change here; a `compile` option comes too late
    started = time.monotonic()
    try:
        summary = job.extract(
            videos,
            cache,
            backbone or (),
            fps=fps,
            recipes=_recipes_of(run) if run else None,
            device=device,
            precision=precision.value,
            weights=parse_weights(weights),
            annotations=annotations or (),
            frame_rate=frame_rate,
            shard=parse_shard(shard),
            jobs=jobs,
            ray=ray,
        )
    except (KeyboardInterrupt, OSError):
        log.warning("Stopped. Finished videos are kept, and the same command goes on from there.")
        raise
    footage = timedelta(seconds=round(summary.seconds))
    took = timedelta(seconds=round(time.monotonic() - started))
    typer.echo(
        f"{len(summary.extracted)} extracted ({footage} of video in {took}), "
        f"{len(summary.already_done)} already done, {len(summary.failures)} failed."
    )
    for _, message in sorted(summary.failures.items()):
        typer.echo(f"Failed: {message}")
    if summary.failures:
        log.info("Next: mend or remove those and run the same command, which does only what is missing.")
        raise typer.Exit(1)
    suggest("train", "--annotations", annotations[0] if annotations else "TRAIN.json", "--cache", cache, "--run", "RUN")


def _recipes_of(run: Path) -> "dict[str, Recipe]":
    from eventcap.runs.record import RunRecord
    from eventcap.runs.run import recipes_of

    return recipes_of(RunRecord.load(run))
