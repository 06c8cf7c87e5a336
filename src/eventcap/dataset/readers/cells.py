"""The cells of a table's rows by column, with the checks that every table needs."""

import datetime
import re
from collections.abc import Iterator, Mapping
from typing import Any

from eventcap.dataset.readers.decimals import decimal_marks, settled
from eventcap.dataset.readers.fields import FieldError, tidied
from eventcap.dataset.readers.rows import EXCEL_CAUSE
from eventcap.dataset.readers.sheets import HoursAndMinutes, Line, Sheet
from eventcap.dataset.readers.source import Source

TIME_COLUMNS = ("start", "end", "duration")
TOTALS = ("total", "totals", "sum")

_UNIT = re.compile(r"\W*(?:s|secs?|seconds|[hms]+:[hms:.]+)?\W*", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(?:NAME\?|REF!|VALUE!|N/A|DIV/0!|NUM!|NULL!)")


def cells_by_column(source: Source, columns: Mapping[str, int]) -> Iterator[tuple[Line, dict[str, Any]]]:
    """Each row but totals and a row of units. A missing cell is empty, and only times may be other than text."""
    sheet = source.sheet
    times = [position for column, position in columns.items() if column in TIME_COLUMNS]
    marks = decimal_marks((cell_at(line, position) for line in sheet.lines for position in times), sheet.delimiter)
    has_units = any(map(_holds_units, sheet.lines[:1]))
    for line in sheet.lines[1:] if has_units else sheet.lines:
        cells = {column: cell_at(line, position) for column, position in columns.items()}
        titles = (cell_at(line, 0), cells.get("video"))
        if not cells.get("caption") and any(str(title).lower() in TOTALS for title in titles):
            continue
        with source.problems.at(f"row {line.number}"):
            if sheet.delimiter and _overflows(line, sheet, columns.get("caption")):
                raise FieldError(
                    f"it has {len(line.cells)} cells, and the header {len(sheet.header)}. "
                    f"A caption, a time or a list of labels that holds {sheet.delimiter!r} needs quotes around it"
                )
            # With a duration to check them against, such cells can be trusted or refused for certain, later.
            for column in ("duration",) if "duration" in columns else ("start", "end"):
                if isinstance(cells.get(column), HoursAndMinutes):
                    shown = cells[column].rpartition(":")[0]
                    raise FieldError(f"the time {shown} could mean minutes or hours. {EXCEL_CAUSE}")
            for column, cell in cells.items():
                cells[column] = settled(cell, marks) if column in TIME_COLUMNS else _text(cell, column)
            yield line, cells


def cell_at(line: Line, position: int) -> Any:
    cell = line.cells[position] if position < len(line.cells) else ""
    return cell.strip() if type(cell) is str else cell


def _holds_units(line: Line) -> bool:
    return all(_UNIT.fullmatch(str(cell)) for cell in line.cells)


def _overflows(line: Line, sheet: Sheet, caption: int | None) -> bool:
    """Whether an unquoted separator has pushed cells past the header, or a caption's tail into the next column."""
    width = max(position for position, heading in enumerate(sheet.header) if heading.strip()) + 1
    if any(cell.strip() for cell in line.cells[width:]):
        return True
    usual = max(len(sheet.header), min(len(other.cells) for other in sheet.lines[:10]))
    return caption is not None and len(line.cells) > usual and bool(cell_at(line, caption + 1))


def _text(cell: object, column: str) -> str:
    if isinstance(cell, datetime.date) or _SPREADSHEET_ERROR.fullmatch(str(cell)):
        raise FieldError(f"a spreadsheet has turned the {column} into '{cell}'. Format the column as text and retype")
    return tidied(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell))
