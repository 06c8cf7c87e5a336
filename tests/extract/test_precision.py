"""A shortcut is judged on the job's own frames, for as long as the job runs."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from footage import WHOLE, cosines, write_blotches

from eventcap.core.cache import FeatureCache
from eventcap.extract import extractor
from eventcap.extract.backbones.networks import load_network
from eventcap.extract.backbones.registry import Backbone, describe
from eventcap.extract.backbones.runner import CHECK_EVERY, Runner
from eventcap.extract.backbones.weights import find_weights
from eventcap.extract.job import extract
from eventcap.hardware import Hardware
from eventcap.video.sampling import Sampling, decode_rows
from eventcap.video.sources import Source

FP32 = Hardware(torch.device("cpu"))
BF16 = Hardware(torch.device("cpu"), bf16=True)


class Marked(torch.nn.Module):
    """Under autocast its last value is slightly off, and far off on pictures with a black corner or a dark mean."""

    view = replace(WHOLE, size=28, scaled=28)

    def forward(self, pictures):
        is_hard = (pictures[:, 0, 0, 0] == 0) | (pictures.mean((1, 2, 3)) < 0.3)
        error = torch.where(is_hard, 1, 0.001) * torch.is_autocast_enabled("cpu")
        return torch.stack([torch.ones_like(error), error], 1)


def noise(low, high, count=8):
    return np.random.default_rng(0).integers(low, high, (count, 1, 28, 28, 3), dtype=np.uint8)


@pytest.fixture
def trusting():
    """A runner that has seen ordinary pictures, and now gives them in bf16."""
    runner = Runner(Backbone("marked", "", 2, Marked.view, (0, 0, 0), (1, 1, 1)), Marked(), BF16)
    assert not runner(noise(1, 256))[:, 1].any()
    for _ in range(3):
        runner(noise(1, 256))
    assert runner(noise(1, 256))[:, 1].all()
    return runner


def test_dim_footage_that_comes_late_is_checked_and_redone(trusting):
    assert not trusting(noise(1, 110))[:, 1].any()
    assert not trusting(noise(1, 256))[:, 1].any()


def test_flat_pictures_are_done_in_fp32_and_do_not_end_the_shortcut(trusting):
    errors = trusting([*noise(1, 20, count=2), *noise(1, 256, count=2)])[:, 1]
    assert (errors != 0).tolist() == [False, False, True, True]


def test_a_loss_on_familiar_footage_is_found_by_the_periodic_check(trusting):
    hard = noise(1, 256)
    hard[:, 0, 0, 0, 0] = 0
    errors = [trusting(hard)[:, 1].max() for _ in range(CHECK_EVERY // len(hard))]
    assert errors[-1] == 0


@pytest.mark.parametrize(("name", "keeps_bf16"), [("swin-tiny", True), ("resnet50.a1_in1k", False)])
def test_real_footage_stays_faithful_when_it_fades(shared, name, keeps_bf16):
    backbone = describe(name)
    network = load_network(backbone.architecture, find_weights(name, backbone))
    video = Source(shared / "data/youcook2/videos/v_kWLYcM3uVVc.mp4")
    _, row = decode_rows(video, {name: Sampling(backbone.view, 1 / 70)})
    runner = Runner(backbone, network, BF16)
    runner([row.pixels] * 4)
    fading = [row.pixels, row.pixels // 3, row.pixels // 10 + 200]
    exact = Runner(backbone, network, FP32)(fading)
    narrow = runner(fading)
    assert cosines(exact, narrow).min() >= 0.999
    assert np.allclose(exact[0], narrow[0], atol=1e-4) != keeps_bf16


def test_a_compiled_network_is_on_trial_too(monkeypatch):
    runner = Runner(Backbone("marked", "", 2, Marked.view, (0, 0, 0), (1, 1, 1)), Marked(), FP32)
    monkeypatch.setattr(torch, "compile", lambda network, **options: lambda pictures: torch.ones(len(pictures), 2))
    monkeypatch.setattr(runner, "_seconds", lambda variant, pixels: 1 if variant.is_compiled else 2)
    assert runner.compile()
    assert not runner(noise(1, 256))[:, 1].any()


def test_a_long_job_goes_on_where_there_is_no_compiler(tmp_path, monkeypatch, caplog):
    def no_compiler(graph, inputs):
        raise FileNotFoundError("g++")

    compile_with = torch.compile
    monkeypatch.setattr(torch, "compile", lambda network, **options: compile_with(network, backend=no_compiler))
    monkeypatch.setattr(extractor, "COMPILE_AFTER_SECONDS", 0)
    with caplog.at_level("INFO", "eventcap"):
        extract([write_blotches(tmp_path / "video.mp4", 6, seed=0)], tmp_path, [f"{__file__}:Marked"], device="cpu")
    assert "Going on without compiling" in caplog.text
    assert FeatureCache(tmp_path).read("marked", "video").values.shape == (6, 2)
