"""Times and events as people write them, and what makes one impossible."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

from eventcap.core.errors import EventcapError
from eventcap.core.records import Event

MAX_SECONDS = 10_000_000
MAX_CAPTION_CHARACTERS = 10_000
MAX_PROBLEMS = 10
VIDEO_END = object()
"""The end of an event that lasts as long as its video, whose duration the file does not give."""

_SECONDS = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?(?:s|secs?|seconds?)?")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_UNITS = re.compile(r"(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:(\d+(?:[.,]\d+)?) ?s(?:ec)?)?")
_LONGEST_TIME = 40


class FieldError(Exception):
    """A cause, without the file and the place. `Problems.at` adds those."""


class Problems:
    """Gathers a file's faults, so that the user can mend them in one go."""

    def __init__(self, origin: object) -> None:
        self._origin = origin
        self._found: list[str] = []

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except FieldError as cause:
            self._found.append(f"{self._origin}, {place}: {cause}.")
            if len(self._found) == MAX_PROBLEMS:
                self._found.append("There may be more.")
                self.raise_any()

    def raise_any(self) -> None:
        if self._found:
            raise EventcapError("\n".join(self._found)) from None


def parse_time(value: Any, what: str) -> float:
    """Seconds, from a number or from text such as `83.5`, `1:23`, `00:01:23.500`, `0:06,5` or `1m23s`."""
    if value is None or (isinstance(value, str) and not value):
        raise FieldError(f"the {what} is missing")
    seconds: Any = _parse_time_text(value) if isinstance(value, str) else value
    if not is_finite_number(seconds):
        raise FieldError(f"the {what} {reprlib.repr(value)} is not a time. Write seconds (83.5), 1:23.5 or 0:01:23.5")
    if abs(seconds) > MAX_SECONDS:
        raise FieldError(f"the {what} {reprlib.repr(value)} is past the limit of {MAX_SECONDS:,} seconds")
    return float(seconds)


def is_time(text: str) -> bool:
    return _parse_time_text(text) is not None


def tidied(text: str) -> str:
    """Typed text in one spelling: trimmed, with composed letters and plain spaces."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


def is_finite_number(value: Any) -> bool:
    """NumPy's numbers too, but not True and False."""
    number = type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))
    return number and bool(abs(value) < math.inf)


def parse_duration(value: object) -> float | None:
    if value is None or value == "":
        return None
    seconds = parse_time(value, "duration")
    if seconds <= 0:
        raise FieldError(f"the duration is {seconds:g} s, and must be above zero")
    return seconds


def parse_labels(value: object) -> tuple[str, ...]:
    """From a list, or from text with commas, semicolons, bars or line breaks between the labels."""
    if value is None:
        return ()
    if isinstance(value, str):
        listed = value.startswith("[") and value.endswith("]")  # as pandas writes a list
        value = re.split(r"[,;|\r\n，；、]", re.sub(r"""['"]""", "", value[1:-1]) if listed else value)
    if not isinstance(value, list | tuple) or not all(isinstance(label, str | int) for label in value):
        raise FieldError(f"the labels {reprlib.repr(value)} are not a list of words")
    return tuple(dict.fromkeys(filter(None, (str(label).strip() for label in value))))


def parse_sentence(value: object) -> str:
    if not isinstance(value, str):
        raise FieldError(f"the caption {'is missing' if value is None else reprlib.repr(value) + ' is not text'}")
    if len(value) > MAX_CAPTION_CHARACTERS:
        raise FieldError(f"the caption is longer than the limit of {MAX_CAPTION_CHARACTERS:,} characters")
    return value


def parse_span(value: object) -> tuple[float, float]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise FieldError(f"the times {reprlib.repr(value)} are not a pair [start, end]")
    return parse_time(value[0], "start"), math.inf if value[1] is VIDEO_END else parse_time(value[1], "end")


def parse_objects(value: object, key: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise FieldError(f"'{key}' must hold a list of objects")
    return value


def annotated_event(span: object, caption: object, labels: object = None) -> Event:
    event = Event(*parse_span(span), parse_sentence(caption), parse_labels(labels))
    for what, seconds in (("start", event.start), ("end", event.end)):
        if seconds < 0:
            raise FieldError(f"the {what} is negative ({seconds:g} s)")
    if not event.sentence.strip():
        raise FieldError("the caption is empty")
    if re.search("[\ud800-\udfff]", "".join((event.sentence, *event.labels))):
        raise FieldError("the caption or a label holds half a character, such as an emoji that was cut")
    return event


def _parse_time_text(text: str) -> float | None:
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    if not 0 < len(text) <= _LONGEST_TIME:
        return None
    if plain := _SECONDS.fullmatch(text):
        return float(plain[1].replace(",", "."))
    if parts := _CLOCK.fullmatch(text) or _UNITS.fullmatch(text):
        hours, minutes, seconds = parts.groups("0")
        whole, _, fraction = seconds.replace(",", ".").partition(".")
        # Through text, so that 1:23.1 is the very float that 83.1 is.
        return float(f"{int(hours) * 3600 + int(minutes) * 60 + int(whole)}.{fraction}")
    return None
