"""Decoding in processes of its own, so that a video that hangs or crashes FFmpeg fails alone."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, cast

from eventcap.video.sampling import Opened, Sample, Sampling, sample
from eventcap.video.sources import Source, VideoError

PATIENCE_SECONDS = 60.0
"""A decoder that reads no packet for this long is hanging."""
QUEUED_SAMPLES = 64
ALIVE, FINISHED = "alive", "finished"


@dataclass(frozen=True)
class Order:
    """One video to decode, and the streams that it is needed for."""

    id: str
    source: Source
    streams: Mapping[str, Sampling]


Message = Opened | Sample | VideoError


class Decoder:
    """One decoding process, started again if a video brings it down."""

    def __init__(self, threads: int, patience: float) -> None:
        self._threads, self._patience = threads, patience
        self._process: subprocess.Popen[bytes] | None = None

    def decode(self, order: Order) -> Iterator[Message]:
        """Yield the video's messages. A `VideoError` is the last."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = _start_server()
        process, asked = self._process, time.monotonic()
        try:
            _send(cast(IO[bytes], process.stdin), (order.source, order.streams, self._threads))
            while True:
                asked = time.monotonic()
                if (message := self._receive(process)) == FINISHED:
                    return
                if message != ALIVE:
                    yield cast(Message, message)
        except (EOFError, OSError, pickle.UnpicklingError):
            hung = time.monotonic() - asked >= self._patience
            self.close()
            hanging = f"reading it hangs (no progress for {self._patience:g} s)"
            yield VideoError(order.source.path, hanging if hung else f"the decoder died on it ({process.returncode})")

    def _receive(self, process: subprocess.Popen[bytes]) -> object:
        watchdog = threading.Timer(self._patience, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return pickle.load(cast(IO[bytes], process.stdout))
        finally:
            watchdog.cancel()

    def interrupt(self) -> None:
        """End `decode` from another thread."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
        self._process = None


def decode_all(
    orders: Iterable[Order], processes: int, threads: int, patience: float = PATIENCE_SECONDS
) -> Generator[tuple[Order, Message] | None, None, None]:
    """Decode several videos at once, a bounded way ahead of the caller. None means a second with no news."""
    remaining, taking, stopped = iter(orders), threading.Lock(), threading.Event()
    news: queue.Queue[tuple[Order, Message] | Exception | None] = queue.Queue(QUEUED_SAMPLES)

    def take() -> Order | None:
        with taking:
            return None if stopped.is_set() else next(remaining, None)

    def feed(decoder: Decoder) -> None:
        try:
            while order := take():
                for message in decoder.decode(order):
                    if stopped.is_set():
                        return
                    news.put((order, message))
        except Exception as error:
            news.put(error)
        finally:
            decoder.close()
            news.put(None)

    decoders = [Decoder(threads, patience) for _ in range(processes)]
    for decoder in decoders:
        threading.Thread(target=feed, args=(decoder,), daemon=True).start()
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
            decoder.interrupt()
        with suppress(queue.Empty):
            while feeding:  # make room, so that each thread can finish
                feeding -= news.get(timeout=1) is None


def _start_server() -> subprocess.Popen[bytes]:
    # Not multiprocessing, which would run the user's script again. In its own session, Ctrl-C reaches only the parent.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """The decoding process. It ends with its parent, when either pipe closes."""
    pipe, last_sign = sys.stdout.buffer, time.monotonic()

    def alive() -> None:
        nonlocal last_sign
        if time.monotonic() - last_sign > 0.25:
            last_sign = time.monotonic()
            _send(pipe, ALIVE)

    while True:
        source, streams, threads = pickle.load(sys.stdin.buffer)
        try:
            for message in sample(source, streams, threads, alive):
                _send(pipe, message)
        except VideoError as error:
            _send(pipe, error)
        except Exception as error:
            _send(pipe, VideoError(source.path, f"cannot be decoded ({type(error).__name__}: {error})"))
        _send(pipe, FINISHED)
