"""Finding the header and the rows of a user's table, in CSV, TSV or an Excel workbook.

pandas 3.1 takes a second to import, and reads `a,1,2,Blend, then set` as the video `1`. It and python-calamine drop a
cell's format, which alone tells a typed `1:23` from `1:23:00`, and read `#NAME?` as empty. Hence csv and openpyxl.
"""

import csv
import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from eventcap.core.errors import EventcapError
from eventcap.dataset.readers.text_files import MAX_BYTES, check_file

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")  # the last four get advice on how to save them
MAX_ROWS = 2**20
MAX_COLUMNS = 256
MAX_ROWS_ABOVE_HEADER = 100

_DELIMITERS = ",;\t|"
# The header is the row with most of these, which are loose enough for every form of table.
_HEADER_SIGNS = (
    r"(?:video|file|videofile|mediafile)(?:id|name|path)?|annotationid",
    r"(?:start|begin)(?:t?ime\w*|(?:in)?(?:m?s|secs?|seconds)|[hms]+)?|time|annotator",
    r"(?:end|stop)(?:time\w*|(?:in)?(?:m?s|secs?|seconds)|[hms]+)?|status|behaviortype|leadtime",
    r"(?:caption|sentence|description|text|behavior|narration)s?",
)
# Programs that separate by tabs often write quotation marks as they are.
_LITERAL_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"]|"")*+" *(?:[\t\r\n]|$))', re.MULTILINE)


class Line(NamedTuple):
    """`number` is the row's as the user's editor or spreadsheet shows it. A workbook's rows have no `text`."""

    number: int
    cells: Sequence[Any]
    text: str = ""


class HoursAndMinutes(str):
    """The h:mm:ss text of a workbook's cell that shows only h:mm, as Excel makes of a typed `1:23`."""


@dataclass
class Sheet:
    """The row that looks most like a header, and those around it. A workbook has no `delimiter`."""

    path: Path
    above: Sequence[Line]
    header: Sequence[Any]
    below: Iterable[Line]
    delimiter: str | None = None

    @cached_property
    def headings(self) -> list[str]:
        return _plain(self.header)

    @cached_property
    def lines(self) -> list[Line]:
        """The rows under the header, without empty ones, `#` comments and repeats of the header."""
        kept = []
        header = [str(cell).strip() for cell in self.header]
        for line in self.below:
            if line.number > MAX_ROWS:
                raise EventcapError(f"{self.path}: longer than the limit of {MAX_ROWS:,} rows.")
            texts = [str(cell).strip() for cell in line.cells]
            comment = texts and texts[0].startswith("#") and not any(texts[1:])
            if any(texts) and not comment and texts != header:
                kept.append(line)
        return kept

    def positions(self, pattern: str) -> list[int]:
        """The columns whose heading, in lower case and with only its letters and digits, fits a pattern."""
        return [position for position, heading in enumerate(self.headings) if re.fullmatch(pattern, heading)]

    def columns(self, **patterns: Sequence[str]) -> dict[str, int]:
        """For each name, the first column that fits the first of its patterns that any fits."""
        found = {name: [p for pattern in own for p in self.positions(pattern)] for name, own in patterns.items()}
        return {name: positions[0] for name, positions in found.items() if positions}


def read_delimited(text: str, path: Path) -> Sheet:
    """The separator is the one with which some line reads as the header. Rows are parsed only when asked for."""
    top = list(islice(io.StringIO(text, newline=""), MAX_ROWS_ABOVE_HEADER + 1)) or [""]
    tries = [(index, delimiter) for index in range(len(top)) for delimiter in _DELIMITERS]
    index, delimiter = max(tries, key=lambda tried: _header_signs(top[tried[0]].split(tried[1], MAX_COLUMNS)))
    above = [Line(number, line.split(delimiter), line) for number, line in enumerate(top[:index], 1)]
    if _header_signs(top[index].split(delimiter, MAX_COLUMNS)) < 2:
        return Sheet(path, [], [], [], delimiter)
    lines = delimited_lines(text, delimiter, path, skipped=index)
    return Sheet(path, above, next(lines).cells, lines, delimiter)


def delimited_lines(text: str, delimiter: str, path: Path, skipped: int = 0) -> Iterator[Line]:
    texts = io.StringIO(text, newline="").readlines()[skipped:]
    literal = delimiter == "\t" and bool(_LITERAL_QUOTE.search(text))
    reader = csv.reader(
        texts, delimiter=delimiter, skipinitialspace=True, strict=True, quotechar=None if literal else '"'
    )
    number = skipped
    read = 0
    try:
        for number, cells in enumerate(reader, skipped + 1):
            yield Line(number, cells, "".join(texts[read : reader.line_num]))
            read = reader.line_num
    except csv.Error as error:
        raise EventcapError(
            f"{path}, row {number + 1}: a quotation mark is unclosed or out of place ({error}). "
            'Put quotes around the whole cell, and write each " inside it as "".'
        ) from error


def read_workbook(path: Path, choose: Callable[[Sequence[str], Sequence[str]], str | None]) -> Sheet:
    """`choose` is given the titles of all sheets, and of those that look most like a table of events."""
    import openpyxl  # a quarter of a second, which only workbooks should cost

    check_file(path)
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise EventcapError(f"{path}: it unpacks to more than the limit of {MAX_BYTES >> 20} MiB.")
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: _at_header(_workbook_lines(sheet), path) for sheet in workbook.worksheets}
            signs = {title: _header_signs(sheet.header) for title, sheet in sheets.items()}
            likely = [title for title in sheets if signs[title] == max(1, *signs.values())]
            chosen = sheets[choose(list(sheets), likely) or next(iter(sheets))]
            chosen.below = list(islice(chosen.below, MAX_ROWS + 1))  # while the file is open
            return chosen
    except (zipfile.BadZipFile, zlib.error, OSError, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise EventcapError(
            f"{path}: not a readable workbook ({error}). Save it as .xlsx with no password, or as CSV."
        ) from error


def _at_header(lines: Iterator[Line], path: Path) -> Sheet:
    top = list(islice(lines, MAX_ROWS_ABOVE_HEADER + 1)) or [Line(1, [])]
    header = max(top, key=lambda line: _header_signs(line.cells))
    return Sheet(path, top[: header.number - 1], header.cells, chain(top[header.number :], lines))


def _workbook_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield Line(number, [_cell_value(cell) for cell in row[:MAX_COLUMNS]])


def _cell_value(cell: Any) -> Any:
    """Time cells become h:mm:ss text, so that a workbook reads like the CSV saved from it."""
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta) and value >= datetime.timedelta(0):
        minutes, seconds = divmod(value.total_seconds(), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
        return clock if seconds or not minutes or "s" in cell.number_format.lower() else HoursAndMinutes(clock)
    return "" if value is None else value


def _plain(cells: Sequence[Any]) -> list[str]:
    return [re.sub(r"[\W_]", "", str(cell).lower()) for cell in cells[:MAX_COLUMNS]]


def _header_signs(cells: Sequence[Any]) -> int:
    headings = _plain(cells)
    signs = sum(any(re.fullmatch(sign, heading) for heading in headings) for sign in _HEADER_SIGNS)
    holds_times = sum(map(str.isdecimal, headings)) > 1
    return 0 if holds_times and signs < 3 else signs
