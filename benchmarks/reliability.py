"""Events' scores against how often those events are right, pooled over runs.

python benchmarks/reliability.py ANNOTATIONS CACHE RUN...
"""

import sys
from itertools import pairwise

import numpy as np

import eventcap
from eventcap.dataset.annotations import read_annotations
from eventcap.inference.scoring import Candidate
from eventcap.training.calibration import judge

EDGES = (0, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 1.01)

if __name__ == "__main__":
    annotations, cache, *runs = sys.argv[1:]
    truth, scores, right = read_annotations(annotations), [], []
    for run in runs:
        for video, events in eventcap.predict(run, cache, truth).items():
            scores += [event.score for event in events]
            right += judge([Candidate(event, 1) for event in events], truth.videos[video].events)[:, 1].tolist()
    scores, right = np.array(scores), np.array(right)
    print("| Score | Events | Mean score | Right |\n|---|--:|--:|--:|")
    for low, high in pairwise(EDGES):
        if (own := (low <= scores) & (scores < high)).any():
            print(f"| {low:g} to {min(high, 1):g} | {own.sum()} | {scores[own].mean():.2f} | {right[own].mean():.2f} |")
