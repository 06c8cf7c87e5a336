"""eventcap's Swin against timm's, in processor time on one thread: starting up, and each picture in fp32.

python benchmarks/extraction_swin.py swin-tiny
"""

import sys
import time
from collections import defaultdict

import torch

from eventcap.extract.backbones.networks import load_network
from eventcap.extract.backbones.registry import BUILT_IN
from eventcap.extract.backbones.weights import find_weights
from eventcap.hardware import keep_freed_memory

PICTURES, ROUNDS = 4, 4


@torch.inference_mode()
def compare(name: str) -> None:
    weights = find_weights(name, BUILT_IN[name])
    start = time.process_time()
    networks = {"eventcap": load_network(name, weights)}
    middle = time.process_time()
    from extraction_plain import plain_network

    networks["timm"] = plain_network(name, weights)
    start_up = {"eventcap": middle - start, "timm": time.process_time() - middle}

    pictures = torch.randn(PICTURES, 224, 224, 3).movedim(-1, 1)
    seconds = defaultdict(list)
    for _ in range(ROUNDS):
        for maker, network in networks.items():
            start = time.process_time()
            network(pictures)
            seconds[maker].append((time.process_time() - start) / PICTURES)
    for maker in networks:
        print(f"{name}, {maker}: {start_up[maker]:.2f} s to start, {1000 * min(seconds[maker]):.0f} ms a picture")


if __name__ == "__main__":
    torch.set_num_threads(1)
    keep_freed_memory()
    compare(sys.argv[1])
