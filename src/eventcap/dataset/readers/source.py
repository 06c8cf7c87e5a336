"""A file that is being read, and the record that the reader of every form yields."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import fold
from eventcap.dataset.readers.fields import Problems
from eventcap.dataset.readers.sheets import WORKBOOKS, Sheet, read_delimited, read_workbook
from eventcap.dataset.readers.text_files import parse_json, read_text

_JSON_START = re.compile(r'\s*(?:\{|\[\s*[\[\]{"])')
# Such as lesson.en-GB.vtt and lesson.chapters.txt.
_NAME_ENDING = re.compile(r"\.(?:chapters|labels|info|eng|[a-z]{2}(?:[-_][A-Za-z0-9]{2,4})?)$")


@dataclass(frozen=True, slots=True)
class Entry:
    """An event as its file has it, not yet checked. With no `span`, it only names a video. `place` is for messages."""

    place: str
    video: str
    span: object = None
    caption: object = None
    labels: object = None
    duration: object = None


class Source:
    """A file in each of the shapes that readers ask for. `choice` is what followed a colon in its path, until used."""

    def __init__(self, path: Path, choice: str | None = None) -> None:
        self.path = path
        self.suffix = path.suffix.lower()
        self.choice = choice
        self.problems = Problems(path)

    @property
    def video(self) -> str:
        """The video that the file is named after, for forms that hold no name."""
        return _NAME_ENDING.sub("", self.path.stem) or self.path.stem

    @cached_property
    def text(self) -> str:
        return "" if self.suffix in WORKBOOKS else read_text(self.path)

    @cached_property
    def is_json(self) -> bool:
        named = self.suffix in (".json", ".jsonl")
        return named or (self.suffix not in (".csv", ".tsv") and bool(_JSON_START.match(self.text)))

    @cached_property
    def document(self) -> Any:
        return parse_json(self.text, self.path) if self.is_json else None

    @property
    def objects(self) -> list[dict[str, Any]]:
        """The JSON's one object, or its list of them."""
        values = self.document if isinstance(self.document, list) else [self.document]
        return values if all(isinstance(value, dict) for value in values) else []

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The text's lines that are not blank, with their numbers."""
        numbered = enumerate(re.split(r"\r\n?|\n", "" if self.is_json else self.text), 1)
        return [(number, line) for number, line in numbered if line.strip()]

    @cached_property
    def sheet(self) -> Sheet:
        if self.suffix in WORKBOOKS:
            return read_workbook(self.path, self._choose_sheet)
        return read_delimited("" if self.is_json else self.text, self.path)

    def choose(self, names: Sequence[str], kind: str) -> str | None:
        """The part of the file that `choice` names, by its whole name or its beginning; else the only one, if any."""
        wanted = self.choice
        self.choice = None
        fitting = [wanted] if wanted in names else [name for name in names if fold(name).startswith(fold(wanted or ""))]
        if wanted is not None and len(fitting) != 1:
            raise EventcapError(f"{self.path}: there is no {kind} '{wanted}'. The file has: {listed(names)}.")
        if len(fitting) > 1:
            example = f"{self.path}:{names[-1]}"
            raise EventcapError(f"{self.path}: it has several {kind}s ({listed(names)}). Choose one, as in {example}")
        return next(iter(fitting), None)

    def _choose_sheet(self, titles: Sequence[str], likely: Sequence[str]) -> str | None:
        if len(titles) == 1 and self.choice != titles[0]:
            return titles[0]  # the choice may be of a part of that sheet
        return self.choose(titles if self.choice else likely, "sheet")
