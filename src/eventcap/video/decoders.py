"""Decoding in processes of its own, so that a video that hangs or crashes FFmpeg fails alone."""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, cast

import av

from eventcap.video.sampling import Flaw, Opened, RowPixels, Sampling, decode_rows
from eventcap.video.sources import FaultError, Source, VideoError

PATIENCE_SECONDS = 60.0
"""A decoder that reads no packet for this long is hanging."""
QUEUED_SAMPLES = 64
ALIVE, FINISHED = "alive", "finished"
FAULTS = {1: "failed", -9: "was killed, probably for lack of memory"}
"""By exit code: Python's for an exception, and SIGKILL. A file that crashes FFmpeg gives neither."""


@dataclass(frozen=True)
class DecodeRequest:
    """One video to decode, and the streams that it is needed for."""

    id: str
    source: Source
    streams: Mapping[str, Sampling]


Message = Opened | Flaw | RowPixels | VideoError


class Decoder:
    """One decoding process. It ends with its parent, when either pipe closes."""

    def __init__(self, threads: int, patience: float) -> None:
        self._threads = threads
        self._patience = patience
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        # Not multiprocessing, which would run the user's script again. In its own session, Ctrl-C passes it by.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )

    def decode(self, request: DecodeRequest) -> Iterator[Message]:
        """Yield the video's messages. A `VideoError` is the last."""
        message = None
        try:
            asked = time.monotonic()
            _send(cast(IO[bytes], self.process.stdin), (request.source, request.streams, self._threads))
            while (message := self._receive()) != FINISHED:
                if message != ALIVE:
                    yield cast(Message, message)
                asked = time.monotonic()
        except (EOFError, OSError, pickle.UnpicklingError):
            self.process.kill()
            code = self.process.wait()
            if message and time.monotonic() - asked >= self._patience:
                yield VideoError(request.source.path, f"reading it hangs (no progress for {self._patience:g} s)")
            elif message and code not in FAULTS:
                yield VideoError(request.source.path, f"the decoder died on it ({code})")
            else:
                self._stderr.seek(0)
                cause = self._stderr.read().strip().rpartition("\n")[2] or f"exit code {code}"
                raise FaultError(f"The decoder {FAULTS[code] if message else 'cannot start'} ({cause})") from None

    def _receive(self) -> object:
        watchdog = threading.Timer(self._patience, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return pickle.load(cast(IO[bytes], self.process.stdout))
        finally:
            watchdog.cancel()

    def close(self) -> None:
        with suppress(OSError), self._stderr, self.process:
            self.process.kill()


def decode_all(
    requests: Iterable[DecodeRequest], processes: int, threads: int, patience: float = PATIENCE_SECONDS
) -> Generator[tuple[DecodeRequest, Message] | None, None, None]:
    """Decode several videos at once, a bounded way ahead of the caller. None means a second with no news."""
    remaining = iter(requests)
    taking = threading.Lock()
    stopped = threading.Event()
    news: queue.Queue[tuple[DecodeRequest, Message] | Exception | None] = queue.Queue(QUEUED_SAMPLES)
    decoders = [Decoder(threads, patience) for _ in range(processes)]

    def take() -> DecodeRequest | None:
        with taking:
            return None if stopped.is_set() else next(remaining, None)

    def feed(slot: int) -> None:
        try:
            while request := take():
                if decoders[slot].process.returncode is not None:  # the last video brought it down
                    decoders[slot].close()
                    decoders[slot] = Decoder(threads, patience)
                for message in decoders[slot].decode(request):
                    if stopped.is_set():
                        return
                    news.put((request, message))
        except Exception as error:
            news.put(error)
        finally:
            decoders[slot].close()
            news.put(None)

    for slot in range(processes):
        threading.Thread(target=feed, args=(slot,), daemon=True).start()
    feeding = processes
    try:
        while feeding:
            try:
                item = news.get(timeout=1)
            except queue.Empty:
                yield None
                continue
            if item is None:
                feeding -= 1
            elif isinstance(item, Exception):
                raise item
            else:
                yield item
    finally:
        stopped.set()
        for decoder in decoders:
            decoder.process.kill()
        with suppress(queue.Empty):
            while feeding:  # make room, so that each thread can finish
                feeding -= news.get(timeout=1) is None


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """The decoding process. An exception that no file explains ends it."""
    pipe = sys.stdout.buffer
    last_sign = time.monotonic()

    def alive() -> None:
        nonlocal last_sign
        if time.monotonic() - last_sign > 0.25:
            last_sign = time.monotonic()
            _send(pipe, ALIVE)

    while True:
        source, streams, threads = pickle.load(sys.stdin.buffer)
        _send(pipe, ALIVE)
        try:
            for message in decode_rows(source, streams, threads, alive):
                _send(pipe, message)
        except (VideoError, av.FFmpegError) as error:
            if isinstance(error.__cause__ or error, MemoryError):
                raise MemoryError(f"out of memory on {source.path}") from error
            _send(
                pipe,
                error if isinstance(error, VideoError) else VideoError(source.path, f"cannot be decoded ({error})"),
            )
        _send(pipe, FINISHED)
