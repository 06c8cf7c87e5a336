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
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.dataset.readers.text_files import MAX_BYTES, check_file, choose_subset

REQUIRED = ("video", "start", "end", "caption")
MAX_ROWS = 2**20
MAX_COLUMNS = 256
MAX_ROWS_ABOVE_HEADER = 100

_DELIMITERS = ",;\t|"
_TIME_UNIT = r"(?:(?:in)?(?:s|secs?|seconds)|h+m+s+|mmss)?"  # not ms or min, which would be misread
_HEADINGS = {
    "video": re.compile(r"(?:video|file|videofile)(?:id|name|path)?"),
    "start": re.compile(rf"(?:(?:start|begin)(?:time)?|startime){_TIME_UNIT}"),
    "end": re.compile(rf"(?:end|stop)(?:time)?{_TIME_UNIT}"),
    "caption": re.compile(r"(?:caption|sentence|description|text)s?"),
    "labels": re.compile(r"(?:label|area)s?"),
    "duration": re.compile(rf"(?:duration|videoduration|videolength){_TIME_UNIT}"),
}

Line = tuple[int, Sequence[Any]]
"""A row's number, as the user's editor or spreadsheet shows it, and its cells."""


class HoursAndMinutes(str):
    """The h:mm:ss text of a workbook's cell that shows only h:mm, as Excel makes of a typed `1:23`."""


@dataclass(frozen=True)
class Sheet:
    """The rows under the header. `columns` has the position of each known column; a workbook has no `delimiter`."""

    header: Sequence[Any]
    columns: dict[str, int]
    lines: list[Line]
    delimiter: str | None = None

    def cell(self, cells: Sequence[Any], column: str) -> Any:
        """A column's cell in a row, trimmed, and "" if there is none."""
        position = self.columns.get(column, len(cells))
        value = cells[position] if position < len(cells) else ""
        return value.strip() if type(value) is str else value


def read_delimited(text: str, path: Path) -> Sheet:
    """The separator is the one with which some line reads as the header."""
    top = enumerate(islice(io.StringIO(text, newline=""), MAX_ROWS_ABOVE_HEADER + 1))
    (index, _), delimiter = max(product(top, _DELIMITERS), key=lambda tried: _named(tried[0][1].split(tried[1])))
    return _sheet(_csv_lines(text, index, delimiter, path), path, delimiter)


def read_workbook(path: Path, sheet_name: str | None) -> Sheet:
    """Read the named sheet, or the only one that has the header."""
    import openpyxl  # a quarter of a second, which only workbooks should cost

    check_file(path)
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise EventcapError(f"{path}: it unpacks to more than the limit of {MAX_BYTES >> 20} MiB.")
            return _read_chosen_sheet(openpyxl.load_workbook(file, read_only=True, data_only=True), sheet_name, path)
    except (zipfile.BadZipFile, zlib.error, OSError, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise EventcapError(
            f"{path}: not a readable workbook ({error}). Save it as .xlsx with no password, or as CSV."
        ) from error


def _read_chosen_sheet(workbook: Any, sheet_name: str | None, path: Path) -> Sheet:
    tables = {sheet.title: _from_header(_workbook_lines(sheet)) for sheet in workbook.worksheets}
    titles = [title for title, (named, _) in tables.items() if sheet_name or named == len(REQUIRED)]
    title = choose_subset(titles, sheet_name, path, "sheet") or max(tables, key=lambda title: tables[title][0])
    return _sheet(tables[title][1], path)


def _from_header(lines: Iterator[Line]) -> tuple[int, Iterator[Line]]:
    top = list(islice(lines, MAX_ROWS_ABOVE_HEADER + 1)) or [(1, [])]
    number, header = max(top, key=lambda line: _named(line[1]))
    return _named(header), chain(top[number - 1 :], lines)


def _csv_lines(text: str, skipped: int, delimiter: str, path: Path) -> Iterator[Line]:
    below = islice(io.StringIO(text, newline=""), skipped, None)
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skipped
    try:
        for number, cells in enumerate(reader, skipped + 1):
            yield number, cells
    except csv.Error as error:
        raise EventcapError(
            f"{path}, row {number + 1}: a quotation mark is unclosed or out of place ({error}). "
            'Put quotes around the whole cell, and write each " inside it as "".'
        ) from error


def _workbook_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [_cell_value(cell) for cell in row[:MAX_COLUMNS]]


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


def _sheet(lines: Iterator[Line], path: Path, delimiter: str | None = None) -> Sheet:
    """The first line is the header. Empty rows, `#` comments and repeats of the header are left out."""
    _, header = next(lines)
    sheet = Sheet(header, _columns(header, path), [], delimiter)
    headings = [str(cell).strip() for cell in header]
    for number, cells in lines:
        if number > MAX_ROWS:
            raise EventcapError(f"{path}: longer than the limit of {MAX_ROWS:,} rows.")
        texts = [str(cell).strip() for cell in cells]
        comment = texts and texts[0].startswith("#") and not any(texts[1:])
        if any(texts) and not comment and texts != headings:
            sheet.lines.append((number, cells))
    return sheet


def _plain(cells: Sequence[Any]) -> list[str]:
    return [re.sub(r"[\W_]", "", str(cell).lower()) for cell in cells[:MAX_COLUMNS]]


def _named(cells: Sequence[Any]) -> int:
    """How many of the required columns a row names."""
    return sum(any(map(_HEADINGS[column].fullmatch, _plain(cells))) for column in REQUIRED)


def _columns(header: Sequence[Any], path: Path) -> dict[str, int]:
    columns = {}
    headings = _plain(header)
    for column, pattern in _HEADINGS.items():
        fitting = [position for position, heading in enumerate(headings) if pattern.fullmatch(heading)]
        fitting = [position for position in fitting if headings[position] == column] or fitting
        if len(fitting) > 1:
            names = listed(repr(header[position]) for position in fitting)
            raise EventcapError(f"{path}: several columns could be '{column}' ({names}). Give that name to one only.")
        if fitting:
            columns[column] = fitting[0]
    lacking = [column for column in REQUIRED if column not in columns]
    if lacking:
        found = f" The closest row has: {listed(repr(cell) for cell in header)}." if columns else ""
        raise EventcapError(
            f"{path}: no column named {listed(lacking)}. A table needs a header row with video, start, end and "
            f"caption, and may have labels and duration.{found}"
        )
    return columns
