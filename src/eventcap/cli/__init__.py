"""The command line. It parses, calls and prints; heavy imports stay inside the commands."""

import logging
import re
import sys

import typer

from eventcap.cli import cache, caption, demo, evaluate, extract, train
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
    app.add_typer(module.commands)


class _Stderr(logging.Handler):
    """Looks stderr up for each message, because a progress bar replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


def main() -> None:
    log.handlers = [_Stderr()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="eventcap")
    except EventcapError as error:
        log.error("Error: %s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        log.error("Error: %s", f"{error.filename}: {error.strerror}." if error.filename else error)
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        # torch reports a lack of memory as a RuntimeError, in words that depend on the device.
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        log.error("Error: out of memory. Use fewer --jobs, or train with a lower batch_size or max_rows.")
        sys.exit(1)
