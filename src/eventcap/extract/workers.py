"""Spreading the videos over processes on this machine (joblib) or over a Ray cluster."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from eventcap.core.errors import EventcapError
from eventcap.extract.work import Outcome, Task, Work
from eventcap.video.sources import VideoError

if TYPE_CHECKING:
    from eventcap.extract.extractor import Extractor

ATTEMPTS = 3
"""How often videos are handed out before the death of their worker counts as their failure."""
RAY_CORES_A_CPU_WORKER = 4

_loaded: "tuple[Work, Extractor] | None" = None


def on_processes(work: Work, tasks: Sequence[Task], count: int) -> Iterator[Outcome]:
    """Each process is a pool of its own, so that it keeps its GPU and its death does not end the others."""
    waiting = deque((group, 1) for group in _groups(tasks, count))
    count = min(count, len(waiting))
    cores = max(1, joblib.cpu_count() // count)
    pools, idle = [_start_pool() for _ in range(count)], list(range(count))
    running: dict[Future[list[Outcome]], tuple[int, Sequence[Task], int]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                slot, (group, attempt) = idle.pop(), waiting.popleft()
                running[pools[slot].submit(_do_group, work, group, cores, slot)] = slot, group, attempt
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, group, attempt = running.pop(future)
                idle.append(slot)
                if not isinstance(future.exception(), BrokenExecutor):
                    yield from future.result()
                    continue
                pools[slot] = _start_pool()
                if attempt < ATTEMPTS:
                    waiting.extend(([task], attempt + 1) for task in group)
                else:
                    yield from _lost(group)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def on_ray(work: Work, tasks: Sequence[Task], address: str) -> Iterator[Outcome]:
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
    running = {}
    try:
        cores, gpus, workers = _ray_shape([node["Resources"] for node in ray.nodes() if node["Alive"]], work.device)
        # max_calls=0 keeps a GPU worker, and the networks that it has loaded, from one group to the next.
        remote = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=ATTEMPTS - 1, max_calls=0)(_do_group)
        running = {remote.remote(work, group, cores, 0): group for group in _groups(tasks, workers)}
        while running:
            [ready], _ = ray.wait(list(running))
            group = running.pop(ready)
            try:
                yield from ray.get(ready)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError:
                yield from _lost(group)
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)
        if own_connection:
            ray.shutdown()


def _ray_shape(nodes: Sequence[dict[str, Any]], device: str) -> tuple[int, int, int]:
    """Cores and GPUs for each worker, such that one fits on every node, and how many workers that makes."""
    nodes = [node for node in nodes if node.get("CPU")]
    if device != "cpu" and (with_gpus := [node for node in nodes if node.get("GPU")]):
        cores = min(node["CPU"] // node["GPU"] for node in with_gpus)
        return max(1, int(cores)), 1, int(sum(node["GPU"] for node in with_gpus))
    cores = max(1, int(min([RAY_CORES_A_CPU_WORKER, *(node["CPU"] for node in nodes)])))
    return cores, int(device.startswith("cuda")), max(1, int(sum(node["CPU"] // cores for node in nodes)))


def _groups(tasks: Sequence[Task], workers: int) -> list[Sequence[Task]]:
    """Several videos at a time keep a worker's decoders busy. Groups shrink, so that the workers end together."""
    groups, start = [], 0
    while start < len(tasks):
        size = min(max((len(tasks) - start) // (2 * workers), 1), 16)
        groups.append(tasks[start : start + size])
        start += size
    return groups


def _do_group(work: Work, tasks: Sequence[Task], cores: int, slot: int) -> list[Outcome]:
    global _loaded
    if _loaded is None or _loaded[0] != work:
        gpus = gpu_count(work.device)
        _loaded = work, (replace(work, device=f"cuda:{slot % gpus}") if gpus else work).load(cores)
    if not work.cache_directory.is_dir():
        raise EventcapError(f"{work.cache_directory}: a worker cannot see the cache. It must be on a shared disk.")
    return list(work.do(tasks, _loaded[1]))


def gpu_count(device: str) -> int:
    """How many GPUs the name of a device leaves to choose from."""
    import torch

    return torch.cuda.device_count() if device.lower() in ("auto", "cuda") else 0


def _lost(tasks: Sequence[Task]) -> list[Outcome]:
    cause = f"its worker died {ATTEMPTS} times, perhaps for lack of memory"
    return [Outcome(task.id, failure=str(VideoError(task.source.path, cause))) for task in tasks]


def _start_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),))


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        psutil.wait_procs([psutil.Process(parent)])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
