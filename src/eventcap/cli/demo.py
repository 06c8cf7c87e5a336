"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from eventcap.cli.options import DeviceOption, suggest
from eventcap.core.progress import log

commands = typer.Typer()


@commands.command()
def demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where it all goes.")] = Path("eventcap-demo"),
    videos: Annotated[int, typer.Option(min=5, help="How many videos to render; a fifth is held out.")] = 50,
    device: DeviceOption = "auto",
) -> None:
    """Render videos of a face being made up, then extract, train and score. Needs no data.

    \b
    Example:
      eventcap demo
    """
    from eventcap.demo.walkthrough import run_demo

    result = run_demo(directory, videos=videos, device=device)
    print(result.text)
    log.info("Open %s in a browser, and %s for every held-out video.", result.page, result.errors_page)
    suggest("caption", result.video, "--run", directory / "run", "--format", "srt")
