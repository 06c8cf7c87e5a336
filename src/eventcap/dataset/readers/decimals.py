"""Whether a table's `1,234` or `1.234` is a little over one second, or over a thousand."""

import re
from collections.abc import Iterable

from eventcap.dataset.readers.fields import FieldError

_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"\d*([.,])\d+")
_GROUPED = re.compile(r"([1-9]\d{0,2}([.,' ’\u00a0\u202f])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?")


def decimal_marks(cells: Iterable[object], delimiter: str | None) -> set[str]:
    """The marks that a table's times show to be its decimal ones."""
    texts = {cell for cell in cells if isinstance(cell, str) and not _EITHER.fullmatch(cell)}
    seen = {number[1] for number in map(_DECIMAL.fullmatch, map(_ungrouped, texts)) if number}
    if len(seen) == 1:
        return seen
    if seen or delimiter != ";":
        return {"."}
    # Semicolons come from locales with a decimal comma, where 1.020 follows 980.
    return {","} if any(len(text) == 3 and text.isdecimal() for text in texts) else {".", ","}


def settled(cell: object, marks: set[str]) -> object:
    """The cell without thousands separators, or an error if the table leaves its meaning open."""
    if not isinstance(cell, str):
        return cell
    either = _EITHER.fullmatch(cell)
    if either and either[1] not in marks:
        raise FieldError(
            f"the time '{cell}' could be {cell.replace(either[1], '')} seconds or about {cell[:-4]}. "
            "Write times without thousands separators, and with one kind of decimal mark"
        )
    return cell if either else _ungrouped(cell)


def _ungrouped(text: str) -> str:
    number = _GROUPED.fullmatch(text)
    return number[1].replace(number[2], "") + (number[3] or "") if number else text
