"""Commands that move features into and out of a cache, and verify it."""

from pathlib import Path
from typing import Annotated

import typer

from eventcap.cli.options import CacheOption
from eventcap.core.progress import log

commands = typer.Typer()


@commands.command("import-features")
def import_features(
    source: Path,
    cache: CacheOption,
    name: Annotated[str, typer.Option("--name", metavar="STREAM")],
    fps: float | None = None,
    annotations: Annotated[list[str] | None, typer.Option("--annotations", metavar="FILE")] = None,
    key: str | None = None,
) -> None:
    """Bring features that another tool made into the cache."""
    from eventcap.core.cache import FeatureCache
    from eventcap.dataset.annotations import read_annotations
    from eventcap.extract import importing

    ids = {video for path in annotations for video in read_annotations(path).videos} if annotations else None
    summary = importing.import_features(source, FeatureCache(cache), name, fps=fps, annotated_ids=ids, key=key)
    for failure in summary.failures:
        log.error("Failed: %s", failure)
    print(f"{name}: {len(summary.imported)} imported, {len(summary.failures)} failed")
    raise typer.Exit(1 if summary.failures else 0)
