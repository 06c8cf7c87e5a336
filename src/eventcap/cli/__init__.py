"""The command line. It parses, calls and prints; heavy imports stay inside the commands."""

import io
import logging
import re
import sys
import traceback
from typing import Annotated

import typer

from eventcap import __version__
from eventcap.cli import cache, caption, demo, evaluate, extract, train
from eventcap.cli.repeats import CommandWithoutRepeats
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.progress import log

app = typer.Typer(
    help="Find the steps in a long video and write a sentence for each. Start with: eventcap demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, extract, cache, train, evaluate, caption):
    for command in module.commands.registered_commands:
        command.cls = CommandWithoutRepeats
    app.add_typer(module.commands)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(f"eventcap {__version__}")
        raise typer.Exit


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a pipe or a file its local code page
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    if logging.lastResort:  # it looks stderr up for each message, and a progress bar replaces stderr
        logging.lastResort.setLevel(logging.INFO)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="eventcap")
    except Exception as error:
        log.error("Error: %s", _explain(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _explain(error: Exception) -> str:
    if isinstance(error, EventcapError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    # torch reports a lack of memory as a RuntimeError, in words that depend on the device.
    if isinstance(error, MemoryError) or re.search("out of memory|can't allocate memory", str(error)):
        return "out of memory. Use fewer --jobs, or train with a lower batch_size or max_rows."
    if isinstance(error, ImportError | OSError):  # ctypes reports a library that does not load as an OSError
        return f"a library is missing or failed ({error}). This is a fault of the installation, not of your files."
    return f"this is a fault of eventcap or of its installation, not of your files.\n{traceback.format_exc()}"
