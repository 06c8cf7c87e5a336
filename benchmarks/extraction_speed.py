"""Whole `eventcap extract` commands, start-up included, against a plain decord + timm fp32 loop, on 720p.

python benchmarks/extraction_speed.py CLIP.mp4 --videos 1 --seconds 480
python benchmarks/extraction_speed.py CLIP.mp4 --videos 1 --seconds 60 --backbones swin i3d
python benchmarks/extraction_speed.py CLIP.mp4 --videos 200 --seconds 10

CLIP is any real footage. I3D runs on random weights here, which cost the same time as real ones.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from extraction_footage import encode_piece, repeat
from extraction_plain import plain_network, pytorchvideo_i3d
from torch.utils.flop_counter import FlopCounterMode

from eventcap.core.cache import FeatureCache
from eventcap.extract.backbones.registry import BUILT_IN
from eventcap.extract.backbones.weights import find_weights
from eventcap.hardware import Hardware


def weights_file(name: str, scratch: Path) -> Path:
    if name != "i3d":
        return find_weights(name, BUILT_IN[name])
    torch.save({"model_state": pytorchvideo_i3d().state_dict()}, scratch / "i3d.pyth")
    return scratch / "i3d.pyth"


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def operations_a_row(name: str, weights: Path) -> int:
    view = BUILT_IN[name].view
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        plain_network(name, weights)(torch.zeros(1, 3, view.frames, view.size, view.size).squeeze(2))
    return counter.get_total_flops()


def matrix_product_limit(device: torch.device) -> float:
    """Operations a second in the best of ten large products, in the precision that `extract` chooses."""
    side = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(side, side, device=device, dtype=torch.bfloat16 if Hardware.choose(str(device)).bf16 else None)
    seconds = []
    for _ in range(10):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * side**3 / min(seconds)


def compare(options: argparse.Namespace, scratch: Path) -> None:
    device, cache = Hardware.choose(options.device).device, FeatureCache(scratch / "cache")
    piece = encode_piece(options.clip, scratch / "piece.mp4", 1280, 720)
    videos = [repeat(piece, scratch / f"{number}.mp4", options.seconds) for number in range(options.videos)]
    weights = {name: weights_file(name, scratch) for name in options.backbones}

    choices = [part for name, file in weights.items() for part in ("--backbone", name, "--weights", f"{name}={file}")]
    ours = timed("-m", "eventcap", "extract", *videos, "--cache", cache.directory, "--device", device, *choices)
    script = Path(__file__).with_name("extraction_plain.py")
    plain = sum(timed(script, name, file, device, scratch, *videos) for name, file in weights.items())

    rows = len(videos) * cache.entry(options.backbones[0], "0").rows
    limit = matrix_product_limit(device) / sum(operations_a_row(name, file) for name, file in weights.items())
    precision = "bf16" if Hardware.choose(str(device)).bf16 else "fp32"
    print(f"{' + '.join(weights)} on {len(videos)} × {options.seconds} s of 720p, {device}, {precision}")
    for label, seconds in (("plain loop", plain), ("eventcap", ours)):
        print(f"{label:10} {seconds:7.1f} s {rows / seconds:7.2f} rows/s")
    print(f"speed-up {plain / ours:.2f}×; {rows / ours / limit:.0%} of the matrix-product limit ({limit:.2f} rows/s)")
    for name in weights:
        pair = torch.from_numpy(cache.read(name, "0").values), torch.from_numpy(np.load(scratch / f"{name}-0.npy"))
        print(f"{name}: mean cosine {torch.cosine_similarity(*pair).mean():.3f} with the loop, whose scaler differs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--videos", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=480, help="of each video, a multiple of 10")
    parser.add_argument("--backbones", nargs="+", choices=list(BUILT_IN), default=["swin"])
    parser.add_argument("--device", default="auto")
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))
