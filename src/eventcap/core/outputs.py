"""Replacing only what eventcap wrote.

Most outputs are known by their form. Subtitles and the like look just as a person's own do, and people correct them,
so for those a receipt is kept: an empty file, named by the content's hash, in the user's cache folder.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eventcap.core.errors import EventcapError
from eventcap.core.files import write_bytes

LARGEST_BYTES = 2**30
"""No output that is known by its content is as large, so a larger file is not read."""


@dataclass(frozen=True)
class OutputKind:
    """`recognises(content)` tells an earlier output of this kind from any other file. Without it, receipts do."""

    recognises: Callable[[bytes], bool] | None = None

    def check(self, target: Path) -> None:
        """Refuse a target that cannot or must not be written. Call this before the slow work."""
        if target.is_dir():
            raise EventcapError(f"{target}: this is a folder. Name a file to write.")
        nearest = next(parent for parent in target.absolute().parents if parent.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise EventcapError(f"{target}: {nearest} is not a folder that can be written to.")
        if target.exists() and not self._is_replaceable(target):
            raise EventcapError(
                f"{target}: it exists, and is not as eventcap wrote it. Move or delete it, or write somewhere else."
            )

    def write(self, target: Path, content: str | bytes) -> None:
        """Whole or not at all. Text becomes UTF-8."""
        self.check(target)
        content = content.encode() if isinstance(content, str) else content
        if self.recognises is None:
            with suppress(OSError, RuntimeError):  # with no receipt, the file is only kept from being replaced
                _receipt(content).parent.mkdir(parents=True, exist_ok=True)
                _receipt(content).touch()
        write_bytes(target.resolve(), content)

    def _is_replaceable(self, target: Path) -> bool:
        if not target.is_file() or target.stat().st_size > LARGEST_BYTES:
            return False
        content = target.read_bytes()
        return not content or (self.recognises(content) if self.recognises else _receipt(content).exists())


BY_RECEIPT = OutputKind()


def _receipt(content: bytes) -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(folder, "eventcap", "written", hashlib.sha256(content).hexdigest())
