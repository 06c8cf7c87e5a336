"""How far bf16 takes each backbone's rows from fp32's, on real footage and on dimmed and faded copies of it.

python benchmarks/extraction_precision.py VIDEO... --backbones swin swin-tiny resnet50.a1_in1k --frames 6

"Untried" is bf16 on every frame. "Default" is what `extract` stores. A CPU without bf16 emulates it.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from emulated_bf16 import emulate

from eventcap.extract.backbones.networks import load_network
from eventcap.extract.backbones.registry import describe
from eventcap.extract.backbones.runner import Runner, narrowed
from eventcap.extract.backbones.weights import find_weights
from eventcap.hardware import Hardware
from eventcap.video.pictures import View
from eventcap.video.readers import open_reader
from eventcap.video.sampling import Sampling, decode_rows
from eventcap.video.sources import Source

GRADES = {"as shot": (1, 0), "dimmed": (0.35, 0), "faded": (0.55, 100), "nearly black": (0.1, 0)}
"""Each grey level is multiplied by the first number, and the second is added."""


def spread_frames(video: Path, view: View, count: int) -> list[np.ndarray]:
    source = Source(video)
    _, *rows = decode_rows(source, {"frames": Sampling(view, count / open_reader(source, 1).players_clock.duration)})
    return [row.pixels for row in rows]


def rows_of(runner: Runner, samples: np.ndarray) -> torch.Tensor:
    starts = range(0, len(samples), runner.batch_size)
    return torch.from_numpy(np.concatenate([runner(samples[start : start + runner.batch_size]) for start in starts]))


@torch.inference_mode()
def compare(name: str, videos: list[Path], count: int, narrow: Hardware) -> None:
    backbone = describe(name)
    network = load_network(backbone.architecture, find_weights(name, backbone))
    exact = Runner(backbone, network, Hardware(narrow.device))
    default = Runner(backbone, network, narrow)
    always = narrowed(network)
    frames = np.stack([frame for video in videos for frame in spread_frames(video, backbone.view, count)])
    for grade, (gain, lift) in GRADES.items():
        samples = (frames * float(gain) + lift).round().astype(np.uint8)
        expected = rows_of(exact, samples)
        inputs = narrow.send((samples / 255 - backbone.mean) / backbone.std).squeeze(1).movedim(-1, 1)
        with narrow.autocast():
            untried = torch.cat([always(batch) for batch in inputs.split(8)]).float().cpu()
        stored = torch.cosine_similarity(rows_of(default, samples), expected)
        print(
            f"{name}, {len(frames)} frames {grade}: lowest cosine untried "
            f"{torch.cosine_similarity(untried, expected).min():.4f}, default {stored.min():.4f} "
            f"({(stored < 1 - 1e-6).sum()} rows in bf16)",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--backbones", nargs="+", default=["swin-tiny"])
    parser.add_argument("--frames", type=int, default=6, help="of each video")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    emulation = None if Hardware.choose(options.device).bf16 else emulate()
    for backbone_name in options.backbones:
        compare(backbone_name, options.videos, options.frames, Hardware.choose(options.device, "bf16"))
