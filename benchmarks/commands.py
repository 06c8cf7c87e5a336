"""The time and peak memory of any commands, one a line on standard input, as rows of a Markdown table.

echo "eventcap --help" | python benchmarks/commands.py [--repeats 1]

Memory is the largest sum, over the command and its child processes, of resident memory.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import time
from contextlib import suppress

import psutil


def resident_bytes(process):
    with suppress(psutil.Error):
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
    return 0


def measure(command):
    started, peak = time.perf_counter(), 0
    with psutil.Popen(shlex.split(command), stdin=subprocess.DEVNULL, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            time.sleep(min(0.2, (time.perf_counter() - started) / 20))
    if process.returncode:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - started, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    repeats = parser.parse_args().repeats
    for line in filter(None, map(str.strip, sys.stdin)):
        seconds, peaks = zip(*(measure(line) for _ in range(repeats)), strict=True)
        print(f"| `{line}` | {statistics.median(seconds):.2f} s | {max(peaks) / 2**20:.0f} MiB |", flush=True)
