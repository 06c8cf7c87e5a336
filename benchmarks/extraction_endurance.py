"""Extraction under strain: kills at random moments, memory on a long video, and a rerun over a finished cache.

python benchmarks/extraction_endurance.py CLIP.mp4 kills memory rerun

CLIP is any real footage. Small frames and timm's smallest pretrained network keep the runs short.
"""

import argparse
import multiprocessing
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from extraction_footage import encode_piece, repeat

from eventcap.core.cache import FeatureCache
from eventcap.extract.job import extract

BACKBONE = "test_resnet"


def command(videos: Path, cache: Path, *backbones: str) -> list[str]:
    choices = [part for name in backbones for part in ("--backbone", name)]
    return [sys.executable, "-m", "eventcap", "extract", str(videos), "--cache", str(cache), *choices]


def copies(video: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        shutil.copy(video, folder / f"{number}.mp4")
    return folder


def kills(piece: Path, scratch: Path) -> None:
    import timm  # noqa: F401  (before forking, so that the kills land in the job and not in imports)

    import eventcap.extract.extractor  # noqa: F401

    videos = copies(piece, scratch / "videos", 100)
    plain, cache = FeatureCache(scratch / "plain"), FeatureCache(scratch / "killed")

    def start(target: FeatureCache) -> multiprocessing.process.BaseProcess:
        job = multiprocessing.get_context("fork").Process(target=extract, args=([videos], target, [BACKBONE]))
        job.start()
        return job

    def written() -> set[tuple[str, int]]:
        return {(path.name, path.stat().st_mtime_ns) for path in cache.directory.glob("*/*.h5")}

    start(plain).join()
    chance, finished, counts = random.Random(0), set(), []
    for _ in range(20):
        job, began = start(cache), time.monotonic()
        # Half of the kills come during start-up or the first videos, half soon after a write.
        if chance.random() < 0.5:
            while job.is_alive() and written() == finished:
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.2) * (time.monotonic() - began))
        else:
            time.sleep(chance.uniform(0, 1.5))
        assert job.is_alive(), "the job ended before its kill"
        job.kill()
        job.join()
        assert finished <= written(), "a finished video was done again"
        finished = written()
        counts.append(len(finished))
    start(cache).join()
    assert finished <= written(), "a finished video was done again"
    assert sorted(p.name for p in cache.directory.glob("*/*")) == sorted(p.name for p in plain.directory.glob("*/*"))
    ours, theirs = (np.concatenate([c.read(BACKBONE, v).values for v in c.videos(BACKBONE)]) for c in (cache, plain))
    cosines = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    print(f"kills: videos finished after each of 20: {counts}; lowest cosine with a plain run {cosines.min():.6f}")


def memory(piece: Path, scratch: Path) -> None:
    peaks = {}
    for minutes in (6, 60):
        video, peaks[minutes] = repeat(piece, scratch / f"{minutes}.mp4", 60 * minutes), 0
        with psutil.Popen(command(video, scratch / "long", BACKBONE), stdout=subprocess.DEVNULL) as job:
            while job.poll() is None:
                with suppress(psutil.Error):
                    held = sum(process.memory_info().rss for process in [job, *job.children()])
                    peaks[minutes] = max(peaks[minutes], held)
                time.sleep(0.1)
        assert job.returncode == 0
    print(f"memory, decoder included: {peaks[6] >> 20} MiB on 6 minutes, {peaks[60] >> 20} MiB on 60")


def rerun(piece: Path, scratch: Path) -> None:
    """One video is extracted with two backbones. The others are copies of it, and so are their entries."""
    videos, cache = copies(piece, scratch / "many", 2800), FeatureCache(scratch / "finished")
    subprocess.run(command(videos / "0.mp4", cache.directory, "swin-tiny", BACKBONE), check=True, capture_output=True)
    for stream in cache.streams():
        for number in range(1, 2800):
            shutil.copy(cache.path(stream, "0"), cache.path(stream, str(number)))
    with_children = psutil.Process().cpu_times
    start, before = time.perf_counter(), with_children()
    done = subprocess.run(
        command(videos, cache.directory, *cache.streams()), check=True, capture_output=True, text=True
    )
    seconds, after = time.perf_counter() - start, with_children()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"rerun, two streams: {seconds:.1f} s ({busy:.1f} s of CPU): {done.stdout.strip()}")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (kills, memory, rerun)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument("checks", nargs="+", choices=list(checks))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        short = encode_piece(options.clip, Path(folder, "piece.mp4"), 160, 90)
        for name in options.checks:
            checks[name](short, Path(folder))
