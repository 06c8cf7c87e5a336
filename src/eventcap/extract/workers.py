"""Spreading the videos over processes on this machine (joblib) or over a Ray cluster."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from eventcap.core.errors import EventcapError
from eventcap.extract.plan import Outcome, PendingVideo, Plan
from eventcap.video.sources import FaultError

if TYPE_CHECKING:
    from eventcap.extract.extractor import Extractor

ATTEMPTS = 3
WORKERS_DIE = f"A worker died {ATTEMPTS} times, perhaps for lack of memory"
RAY_CORES_A_CPU_WORKER = 4

_loaded: "tuple[Plan, Extractor] | None" = None


def on_processes(plan: Plan, videos: Sequence[PendingVideo], count: int) -> Iterator[Outcome]:
    """Each process is a pool of its own, so that it keeps its GPU and its death does not end the others."""
    waiting = deque(_groups(videos, count))
    cores = max(1, joblib.cpu_count() // count)
    pools = [_start_pool() for _ in range(count)]
    running: dict[Future[list[Outcome]], tuple[int, Sequence[PendingVideo], int]] = {}

    def hand_out(slot: int, group: Sequence[PendingVideo], attempt: int = 1) -> None:
        running[pools[slot].submit(_do_group, plan, group, cores, slot)] = slot, group, attempt

    try:
        for slot in range(count):
            hand_out(slot, waiting.popleft())
        while running:
            future = next(as_completed(running))
            slot, group, attempt = running.pop(future)
            if not isinstance(future.exception(), BrokenExecutor):
                yield from future.result()
                if waiting:
                    hand_out(slot, waiting.popleft())
            elif attempt < ATTEMPTS:
                pools[slot] = _start_pool()
                hand_out(slot, group, attempt + 1)
            else:
                raise FaultError(WORKERS_DIE)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def on_ray(plan: Plan, videos: Sequence[PendingVideo], address: str) -> Iterator[Outcome]:
    """Every node must see the videos and the cache under the same paths."""
    try:
        import ray
    except ImportError as error:
        raise EventcapError("--ray needs Ray: pip install ray") from error

    own_connection = not ray.is_initialized()
    if own_connection:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise EventcapError(f"Cannot reach a Ray cluster at '{address}': {error}") from error
    running = []
    try:
        cores, gpus, workers = _ray_shape([node["Resources"] for node in ray.nodes() if node["Alive"]], plan.device)
        # max_calls=0 keeps a GPU worker, and the networks that it has loaded, from one group to the next.
        remote = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=ATTEMPTS - 1, max_calls=0)(_do_group)
        running = [remote.remote(plan, group, cores, 0) for group in _groups(videos, workers)]
        while running:
            [ready], running = ray.wait(running)
            yield from ray.get(ready)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise FaultError(WORKERS_DIE) from error
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)
        if own_connection:
            ray.shutdown()


def _ray_shape(nodes: Sequence[dict[str, Any]], device: str) -> tuple[int, int, int]:
    """Cores and GPUs for each worker, such that one fits on every node, and how many workers that makes."""
    nodes = [node for node in nodes if node.get("CPU")]
    with_gpus = [node for node in nodes if node.get("GPU")]
    if with_gpus and device != "cpu":
        cores = min(node["CPU"] // node["GPU"] for node in with_gpus)
        return max(1, int(cores)), 1, int(sum(node["GPU"] for node in with_gpus))
    cores = max(1, int(min([RAY_CORES_A_CPU_WORKER, *(node["CPU"] for node in nodes)])))
    return cores, int(device.startswith("cuda")), max(1, int(sum(node["CPU"] // cores for node in nodes)))


def _groups(videos: Sequence[PendingVideo], workers: int) -> list[Sequence[PendingVideo]]:
    """Several videos at a time keep a worker's decoders busy. Groups shrink, so that the workers end together."""
    groups = []
    start = 0
    while start < len(videos):
        size = min(max((len(videos) - start) // (2 * workers), 1), 16)
        groups.append(videos[start : start + size])
        start += size
    return groups


def _do_group(plan: Plan, videos: Sequence[PendingVideo], cores: int, slot: int) -> list[Outcome]:
    global _loaded
    if _loaded is None or _loaded[0] != plan:
        devices = devices_for(plan.device)
        _loaded = plan, replace(plan, device=devices[slot % len(devices)]).load(cores)
    if not plan.cache_directory.is_dir():
        raise EventcapError(f"{plan.cache_directory}: a worker cannot see the cache. It must be on a shared disk.")
    return list(plan.carry_out(videos, _loaded[1]))


def devices_for(device: str) -> list[str]:
    """Every GPU that the name of a device leaves to choose from, or else that device."""
    from eventcap.hardware import usable_gpus

    return [str(gpu) for gpu in (usable_gpus() if device.lower() in ("auto", "cuda") else [])] or [device]


def _start_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),))


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        psutil.wait_procs([psutil.Process(parent)])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
