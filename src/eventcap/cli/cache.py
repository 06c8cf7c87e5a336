"""Commands that move features into and out of a cache, and verify it."""

from pathlib import Path
from typing import Annotated

import typer

from eventcap.cli.options import CacheOption, suggest
from eventcap.core.errors import listed
from eventcap.core.progress import log

commands = typer.Typer()

AnnotationsOption = Annotated[list[str] | None, typer.Option(metavar="FILE", help="The annotated videos. Repeatable.")]


@commands.command("import-features")
def import_features(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="An HDF5 file, or .npy, .npz or .pt files.")],
    cache: CacheOption,
    name: Annotated[str, typer.Option(metavar="STREAM", help="The stream's name in the cache.")],
    fps: Annotated[
        str | None, typer.Option(metavar="RATE", help="Rows a second (1 unless given; 0.5, 30/16), or per-video.")
    ] = None,
    annotations: AnnotationsOption = None,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="Which of a video's arrays: rgb, flow, ...")] = None,
    time_axis: Annotated[
        int | None, typer.Option(metavar="0|1", help="0 for (rows, width) arrays, 1 for (width, rows).")
    ] = None,
    same_source: Annotated[
        bool, typer.Option("--same-source", help="One extractor made these, the stream and the run's features.")
    ] = False,
) -> None:
    """Bring features that another tool made into the cache.

    Each video is one (rows, width) array. --annotations takes only those videos. A rerun skips unchanged ones.

    \b
    Example:
      eventcap import-features i3d_rgb.hdf5 --cache cache --name i3d_rgb --annotations train.json
    """
    from eventcap.cache import importing

    summary = importing.import_features(
        source,
        cache,
        name,
        fps=fps,
        annotations=annotations or (),
        key=key,
        time_axis=time_axis,
        same_source=same_source,
    )
    if summary.unmatched:
        log.info("Skipped, as they match no annotation or another name fits better: %s.", listed(summary.unmatched))
    for failure in summary.failures:
        log.error("Failed: %s", failure)
    outcomes = {"replaced": summary.replaced, "unchanged": summary.unchanged, "failed": summary.failures}
    others = "".join(f", {len(videos)} {outcome}" for outcome, videos in outcomes.items() if videos)
    print(f"{name}: {len(summary.imported)} imported{others}")
    if summary.failures:
        log.info("Next: mend or remove what failed, and run the same command again.")
        raise typer.Exit(1)
    for file, coverage in summary.coverage.items():
        log.info("\n  ".join([f"{file}: {coverage.describe()} are ready.", *coverage.causes]))
    suggest("check", "--cache", cache, *(part for path in annotations or [] for part in ("--annotations", path)))


@commands.command("export-features")
def export_features(
    stream: Annotated[str, typer.Argument(metavar="STREAM", help="The stream to export.")],
    out: Annotated[Path, typer.Argument(metavar="OUT.hdf5", help="The file to write.")],
    cache: CacheOption,
) -> None:
    """Write a stream as one HDF5 file, with one (rows, width) dataset a video.

    \b
    Example:
      eventcap export-features swin swin.hdf5 --cache cache
    """
    from eventcap.cache import exporting

    count = exporting.export_features(stream, out, cache)
    print(f"{out}: {count} videos")
    log.info("Next: read it with h5py.File(%r)[video_id], or with import-features.", str(out))


@commands.command()
def check(cache: CacheOption, annotations: AnnotationsOption = None) -> None:
    """Verify a cache, and that it covers the annotated videos.

    Reads every file and changes none. Exits with 1 if anything is damaged or missing.

    \b
    Example:
      eventcap check --cache cache --annotations train.json --annotations val.json
    """
    from eventcap.cache.checking import check_cache

    report = check_cache(cache, annotations or ())
    print("\n".join(report.findings))
    for problem in report.problems:
        log.error("Problem: %s", problem)
    if report.problems:
        log.info("Next: mend these and check again. To do without missing videos, give train --skip-missing.")
        raise typer.Exit(1)
    log.info("No problems.")
    suggest("train", "--annotations", annotations[0] if annotations else "train.json", "--cache", cache, "--run", "run")
