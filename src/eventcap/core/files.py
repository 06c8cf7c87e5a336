"""Writing a file so that a kill or a full disk leaves the old one or the new one, never half."""

import hashlib
import json
import os
import platform
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eventcap.core.errors import UsageError

PARTIAL_SUFFIX = ".partial"
ABANDONED_AFTER_SECONDS = 3600
_PARTIAL_NAME = re.compile(r"\.(?P<machine>[0-9a-f]{16})-(?P<process>\d{1,10})-[0-9a-f]{32}\.partial")


@contextmanager
def atomic_path(target: Path, *, tidy: bool = True) -> Iterator[Path]:
    """Yield a temporary path that becomes `target` if the block ends well, and is removed if not.

    It first clears the folder of what killed writers left. A job that writes thousands of files does that once itself.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    if tidy:
        remove_abandoned(target.parent)
    partial = target.with_name(_partial_name())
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


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder that `remove_abandoned` clears away if this process is killed."""
    remove_abandoned(parent)
    folder = parent / _partial_name()
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed writers left: at once if the writer ran here and is gone, otherwise after an idle hour."""
    for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
        with suppress(OSError):  # finished meanwhile, or on a read-only disk
            if not _is_abandoned(partial):
                continue
            if partial.is_dir():
                shutil.rmtree(partial)
            else:
                partial.unlink()


def _is_abandoned(partial: Path) -> bool:
    import psutil

    writer = _PARTIAL_NAME.fullmatch(partial.name)
    if writer is None:
        return False
    if writer["machine"] == _machine() and not psutil.pid_exists(int(writer["process"])):
        return True
    last_change = max(path.stat().st_mtime for path in (partial, *partial.glob("*")))
    return time.time() - last_change > ABANDONED_AFTER_SECONDS


def _partial_name() -> str:
    return f".{_machine()}-{os.getpid()}-{uuid.uuid4().hex}{PARTIAL_SUFFIX}"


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
        if path.resolve() in taken:
            raise UsageError(f"{path}: the command already reads or writes this file. Choose another name.")
        taken.add(path.resolve())


def digest(content: object) -> str:
    """A short, stable fingerprint of JSON values."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
