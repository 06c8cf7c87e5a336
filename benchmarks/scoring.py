"""Seconds for the whole `eventcap evaluate` command, for ten times the videos, and for another scorer.

python benchmarks/scoring.py PREDICTIONS ANNOTATIONS... [--repeats 3] [--times 10] [--peer COMMAND]

COMMAND is run once, with the predictions and the annotation files as its last arguments.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from eventcap.dataset.annotations import read_annotations
from eventcap.dataset.predictions import read_predictions, write_predictions


def measure(name, command, repeats):
    """Print the median seconds and the command's last output, and return the wall-clock seconds."""
    walls, cpus = [], []
    for _ in range(repeats):
        started, cpu_before = time.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stderr}")
        walls.append(time.perf_counter() - started)
        cpus.append(sum(os.times()[2:4]) - cpu_before)
    wall = statistics.median(walls)
    print(f"{name}: {wall:.1f} s ({statistics.median(cpus):.1f} s of CPU)\n{done.stdout}", flush=True)
    return wall


def evaluate_command(predictions, annotations):
    options = [f"--annotations={path}" for path in annotations]
    return [sys.executable, "-m", "eventcap", "evaluate", f"--predictions={predictions}", *options]


def multiplied(events_by_video, times):
    """Each copy's captions end in a word of its own, so that the copies share no work."""
    return {
        f"{video_id}#{copy}": [replace(event, sentence=f"{event.sentence} take{copy}") for event in events]
        for copy in range(times)
        for video_id, events in events_by_video.items()
    }


def write_multiplied(folder, predictions, annotations, times):
    write_predictions(folder / "predictions.json", multiplied(read_predictions(predictions), times))
    files = [folder / f"annotations_{number}.json" for number in range(len(annotations))]
    for source, file in zip(annotations, files, strict=True):
        videos = multiplied({v: video.events for v, video in read_annotations(source).videos.items()}, times)
        document = {
            v: {"timestamps": [[e.start, e.end] for e in events], "sentences": [e.sentence for e in events]}
            for v, events in videos.items()
        }
        file.write_text(json.dumps(document))
    return folder / "predictions.json", files


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("predictions")
    parser.add_argument("annotations", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--times", type=int, default=10, help="1 skips the larger corpus")
    parser.add_argument("--peer", type=shlex.split, metavar="COMMAND")
    options = parser.parse_args()

    own = measure("eventcap", evaluate_command(options.predictions, options.annotations), options.repeats)
    if options.times > 1:
        with tempfile.TemporaryDirectory() as folder:
            files = write_multiplied(Path(folder), options.predictions, options.annotations, options.times)
            larger = measure(f"eventcap, {options.times}× the videos", evaluate_command(*files), repeats=1)
        print(f"{options.times}× the videos take {larger / own:.1f}× as long.\n")
    if options.peer:
        peer = measure("peer", [*options.peer, options.predictions, *options.annotations], repeats=1)
        print(f"eventcap is {peer / own:.1f}× as fast as the peer.")


if __name__ == "__main__":
    main()
