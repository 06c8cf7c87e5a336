"""Opening the text and JSON files that users bring, with errors that name the file."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError

MAX_BYTES = 2**30
_FENCE = re.compile(r"^```\w*", re.MULTILINE)  # around text that was copied from Markdown
_SPACE = re.compile(r"\s*")


def check_file(path: Path) -> None:
    if not path.exists():
        raise EventcapError(f"{path}: no such file.")
    if path.is_dir():
        raise EventcapError(f"{path}: this is a folder, and a file is needed.")
    if path.stat().st_size > MAX_BYTES:
        raise EventcapError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB.")


def read_text(path: Path) -> str:
    check_file(path)
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise EventcapError(
            f"{path}: not UTF-8 text (at byte {error.start}). Save it in that encoding; in Excel, as 'CSV UTF-8'."
        ) from error
    if not text or text.isspace():
        raise EventcapError(f"{path}: the file is empty.")
    return _FENCE.sub("", text) if text.lstrip().startswith("```") else text


def parse_json(text: str, path: Path) -> Any:
    """A file with one value a line gives the list of them."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise EventcapError(f"{path}: the key '{key}' appears twice in one object, so one of them would be lost.")
        return merged

    decoder = json.JSONDecoder(object_pairs_hook=refuse_repeats)
    values = []
    position = 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = decoder.raw_decode(text, space.end())
            values.append(value)
    except ValueError as error:
        raise EventcapError(f"{path}: not valid JSON ({error}).") from error
    except RecursionError as error:
        raise EventcapError(f"{path}: the JSON is nested too deeply to be read.") from error
    return values[0] if len(values) == 1 else values
