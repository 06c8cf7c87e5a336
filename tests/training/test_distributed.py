import socket
import subprocess
import sys

import pytest
from safetensors.torch import load_file
from toy_corpus import CPU, SMALL, STEADY, as_options, small

from eventcap.training.new_run import new_run


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_two_processes_take_the_same_steps_as_one(toy, fit, tmp_path, preset):
    """Seven videos in threes split unevenly, and the last leaves a process with nothing."""
    changes = STEADY | {"epochs": 1, "batch_size": 3}
    settings = small(preset, **changes)
    alone = fit(toy.corpus(), tmp_path / "one", settings, precision="fp32")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [
        "train",
        *toy.options,
        "--preset",
        preset,
        *as_options(SMALL | changes),
        "--precision",
        "fp32",
        "--device",
        "cpu",
    ]
    done = subprocess.run(
        [*launcher, "-m", "--", "eventcap", *command, "--run", tmp_path / "two"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Kept epoch 1") == 1

    start = new_run(toy.corpus(), settings, None, CPU).network.state_dict()
    one, two = (load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    moved = sum((one[key] - start[key]).abs().sum() for key in one)
    assert sum((one[key] - two[key]).abs().sum() for key in one) < 0.002 * moved
    assert fit(toy.corpus(), tmp_path / "two", settings).validations == [pytest.approx(alone.validations[0], abs=0.01)]
