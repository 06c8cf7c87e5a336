"""The rows of exports that have no header, also after a spreadsheet has saved them again."""

from itertools import dropwhile, pairwise

from eventcap.dataset.readers.cells import TOTALS
from eventcap.dataset.readers.fields import is_time, tidied
from eventcap.dataset.readers.sheets import MAX_COLUMNS, MAX_ROWS_ABOVE_HEADER, Line, delimited_lines
from eventcap.dataset.readers.source import Source


def timed_rows(source: Source) -> list[Line]:
    """The filled rows and `#` comments, less a title and a total, if enough rows have two times side by side."""
    top = [line for _, line in source.lines[:MAX_ROWS_ABOVE_HEADER] if not line.lstrip('"').startswith(("#", "\\"))]
    counts = {mark: sum(_has_span(line.replace('"', "").split(mark, MAX_COLUMNS)) for line in top) for mark in "\t;, "}
    delimiter = max(counts, key=counts.__getitem__)
    if 4 * counts[delimiter] <= len(top):
        return []
    if delimiter == " ":
        lines = [Line(number, text.split(None, 2), text) for number, text in source.lines]
    else:
        lines = list(delimited_lines(source.text, delimiter, source.path))
    rows = [line._replace(cells=list(map(tidied, line.cells))) for line in lines]
    rows = [row for row in rows if any(row.cells) and row.cells[0].lower() not in TOTALS]
    return list(dropwhile(lambda row: not row.cells[0].startswith("#") and not any(map(is_time, row.cells)), rows))


def _has_span(cells: list[str]) -> bool:
    return any(first and second for first, second in pairwise(map(is_time, cells)))
