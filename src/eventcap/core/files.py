"""Writing a file so that a kill or a full disk leaves the old one or the new one, never half."""

import hashlib
import json
import os
import platform
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eventcap.core.errors import EventcapError, UsageError

PARTIAL_SUFFIX = ".partial"
ABANDONED_AFTER_SECONDS = 3600


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `target` if the block ends well, and is removed if not."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{_machine()}-{os.getpid()}-{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(target)) from error  # the user knows only this name
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed writers left: at once if the writer ran here and is gone, otherwise after an hour."""
    import psutil

    for partial in folder.glob(f".*-*-*{PARTIAL_SUFFIX}"):
        with suppress(OSError, ValueError):  # finished meanwhile, not ours, or on a read-only disk
            machine, process, _ = partial.name[1:].split("-")
            is_dead = machine == _machine() and not psutil.pid_exists(int(process))
            if is_dead or time.time() - partial.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                partial.unlink()


def _machine() -> str:
    """Names the place where a process id means one process. Containers on one host each have their own."""
    return digest([platform.node(), os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]])


def write_text(target: Path, text: str) -> None:
    write_bytes(target, text.encode())


def write_bytes(target: Path, content: bytes) -> None:
    with atomic_path(target) as partial:
        partial.write_bytes(content)


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path]) -> None:
    """Refuse before the work, and never write over an input."""
    taken = {Path(path).resolve() for path in inputs}
    for path in map(Path, filter(None, outputs)):
        if path.is_dir():
            raise EventcapError(f"{path}: this is a folder. Name a file to write.")
        if path.resolve() in taken:
            raise UsageError(f"{path}: the command already reads or writes this file. Choose another name.")
        taken.add(path.resolve())


def digest(content: object) -> str:
    """A short, stable fingerprint of JSON values."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
