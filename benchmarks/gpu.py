"""The GPU check: every backbone, preset and precision against the CPU's results, with speeds beside a plain loop.

python benchmarks/gpu.py [--device cuda]

It needs no network, no Java and no data, and exits with 1 if anything disagrees. `--device cpu` checks the check.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))  # so that a bare checkout will do

import gpu_backbones
import gpu_presets
import torch

from eventcap.hardware import Hardware, has_native_bf16

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    device = Hardware.choose(parser.parse_args().device).device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.cpu.get_capabilities().get("cpu_name")
    print(f"{device} ({name}), {'with' if has_native_bf16(device) else 'no'} native bf16, torch {torch.__version__}")
    passed = [part.check(str(device)) for part in (gpu_backbones, gpu_presets)]
    print("Passed." if all(passed) else "FAILED.")
    sys.exit(not all(passed))
