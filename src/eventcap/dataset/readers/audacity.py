"""Audacity's exported labels: a start, an end and a text on each line."""

from collections.abc import Iterator

from eventcap.dataset.readers.fields import FieldError, is_time
from eventcap.dataset.readers.headerless import timed_rows
from eventcap.dataset.readers.sheets import Line
from eventcap.dataset.readers.source import Entry, Source


def is_audacity(source: Source) -> bool:
    """Times with colons are a list of chapters."""
    rows = _label_rows(source)
    return bool(rows) and 2 * sum(_is_label(row) and ":" not in row.cells[0] for row in rows) >= len(rows)


def read_audacity(source: Source) -> Iterator[Entry]:
    for row in _label_rows(source):
        with source.problems.at(f"line {row.number}"):
            if not _is_label(row):
                raise FieldError("expected a start and an end in seconds, and then the label")
            yield Entry(f"line {row.number}", source.video, tuple(row.cells[:2]), "".join(row.cells[2:]))


def _label_rows(source: Source) -> list[Line]:
    """A line that starts with a backslash holds the frequencies of the label before it."""
    return [row for row in timed_rows(source) if not row.cells[0].startswith(("\\", "#"))]


def _is_label(row: Line) -> bool:
    return sum(map(is_time, row.cells[:2])) == 2 and not any(row.cells[3:])
