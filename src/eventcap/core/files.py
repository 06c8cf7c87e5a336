"""Writing a file so that a kill or a full disk leaves the old one or the new one, never half."""

import hashlib
import json
import os
import platform
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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


def digest(content: object) -> str:
    """A short, stable fingerprint of JSON values."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
