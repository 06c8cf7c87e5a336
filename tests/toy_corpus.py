"""A small corpus that can be learnt in seconds: each word adds its own direction to the features of its event."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.dataset.corpus import load_corpus
from eventcap.hardware import Hardware
from eventcap.model.presets import preset

DIM = 24
PRODUCTS, AREAS = ("powder", "blush", "primer", "foundation"), ("cheek", "nose", "forehead")
SMALL = {"width": 64, "stream_width": 32, "feedforward_width": 64, "caption_width": 32, "heads": 2, "validations": 1}
STEADY = {"dropout": 0, "caption_dropout": 0, "feature_dropout": 0, "jitter": 0}
CPU = Hardware.choose("cpu", "fp32")


def small(name, **changes):
    """SMALL and STEADY hold keys of both Segmenters."""
    own = preset(name).values()
    return preset(name).changed({key: value for key, value in (SMALL | changes).items() if key in own})


def as_options(changes):
    return [part for key, value in changes.items() for part in ("--set", f"{key}={value}")]


@dataclass(frozen=True)
class Toy:
    train: Path
    val: Path
    cache: FeatureCache

    def corpus(self, streams=()):
        return load_corpus(self.train, self.val, self.cache, streams)

    @property
    def options(self):
        return ["--annotations", self.train, "--val", self.val, "--cache", self.cache.directory]


def make_toy(folder, train=7, val=3, products=PRODUCTS, dtype=np.float32):
    cache, random = FeatureCache(folder / "cache"), np.random.default_rng(0)
    for part, count in (("train", train), ("val", val)):
        videos = [
            _make_video(f"{part}{number}", 2 + number % 3, products, cache, random, dtype) for number in range(count)
        ]
        (folder / f"{part}.json").write_text(json.dumps(videos))
    return Toy(folder / "train.json", folder / "val.json", cache)


def _make_video(name, events, products, cache, random, dtype):
    edges = np.cumsum([(random.integers(3, 8), random.integers(8, 15)) for _ in range(events)]).reshape(-1, 2)
    duration, steps = int(edges[-1, 1]) + 4, {}
    signal = np.zeros((duration, DIM))
    for number, ((start, end), product) in enumerate(zip(edges.tolist(), random.permutation(products), strict=False)):
        area = str(random.choice(AREAS))
        signal[start:end] += sum(
            np.random.default_rng(list(word.encode())).normal(size=DIM) for word in (product, area)
        )
        times = {"startime": f"00:{start // 60:02}:{start % 60:02}", "endtime": f"00:{end // 60:02}:{end % 60:02}"}
        steps[str(number + 1)] = {**times, "area": [area], "caption": f"Apply {product} on the {area}"}
    for stream in ("appearance", "motion"):
        values = (signal + 0.3 * random.normal(size=signal.shape)).astype(dtype)
        cache.write(stream, name, values, duration=duration, source=name, recipe=Recipe("imported", 1, DIM))
    return {"video_id": name, "duration": duration, "step": steps}
