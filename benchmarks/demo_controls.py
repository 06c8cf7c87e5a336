"""Controls for a finished demo: its training with the features shuffled between videos, and the `paper` preset.

python benchmarks/demo_controls.py DEMO_DIR [shuffled] [tuned] [paper]
"""

import sys
import tempfile
import time
from pathlib import Path

from eventcap import FeatureCache, train
from eventcap.dataset.batches.samples import Grid
from eventcap.demo.walkthrough import BACKBONE, SETTINGS


def shuffled(cache, target):
    """Each video gets the next one's features, stretched to its own length."""
    videos, recipe = cache.videos(BACKBONE), cache.recipe(BACKBONE)
    for video, donor in zip(videos, videos[1:] + videos[:1], strict=True):
        own, features = cache.entry(BACKBONE, video), cache.read(BACKBONE, donor)
        values = Grid(0, features.duration, own.rows).resample(features)
        target.write(BACKBONE, video, values, duration=own.duration, source=donor, recipe=recipe)
    return target


def main(demo, names, scratch):
    cache = FeatureCache(demo / "cache")
    cases = {
        "shuffled": (shuffled(cache, FeatureCache(scratch / "cache")), "tuned", SETTINGS),
        "tuned": (cache, "tuned", {}),
        "paper": (cache, "paper", {"batch_size": 2, "learning_rate": 1e-4, "validations": 3}),
    }
    for name in names or cases:
        features, preset, settings = cases[name]
        started = time.monotonic()
        summary = train(
            demo / "train.json", features, scratch / name, val=demo / "val.json", preset=preset, settings=settings
        )
        print(name, f"{time.monotonic() - started:.0f} s", summary.scores, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2:], Path(folder))
