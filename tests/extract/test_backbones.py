"""Each network computes what its makers' code computes, from real weights wherever they can be had."""

import functools
import threading
from dataclasses import replace
from http.server import HTTPServer, SimpleHTTPRequestHandler

import huggingface_hub.constants
import numpy as np
import pytest
import timm
import torch
from footage import cosines, write_blotches
from PIL import Image
from torch._inductor import cpp_builder

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError, UsageError
from eventcap.extract import extractor
from eventcap.extract.backbones import runner, swin
from eventcap.extract.backbones.registry import BUILT_IN, describe
from eventcap.extract.backbones.runner import Runner
from eventcap.extract.backbones.weights import find_weights
from eventcap.extract.job import extract

CPU = torch.device("cpu")
TIMM_NAMES = {"swin-tiny": "swin_tiny_patch4_window7_224.ms_in1k", "resnet18": "resnet18.a1_in1k"}


def picture(width, height, seed=0):
    blotches = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(blotches).resize((width, height), Image.Resampling.BICUBIC)


def published(name, precision="fp32"):
    backbone = describe(name)
    return Runner(backbone, find_weights(name, backbone), CPU, precision)


@pytest.mark.parametrize("name", TIMM_NAMES)
def test_features_match_timm_with_its_own_preprocessing(tmp_path, name):
    images = [picture(400, 300), picture(270, 480, seed=1)]
    (tmp_path / "frames").mkdir()
    for number, image in enumerate(images):
        image.save(tmp_path / f"frames/{number}.png")
    cache = FeatureCache(tmp_path / "cache")
    extract([tmp_path / "frames"], cache, [f"timm/{name}"], frame_rate=1, device="cpu", precision="fp32")

    model = timm.create_model(TIMM_NAMES[name], pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.inference_mode():
        expected = model(torch.stack([transform(image) for image in images])).numpy()
    assert cosines(cache.read(name, "frames").values, expected).min() > 0.995  # the two scalers round differently


def test_swin_b_matches_transformers():
    transformers = pytest.importorskip("transformers")
    repository, image = "microsoft/swin-base-patch4-window7-224", picture(224, 224)
    inputs = transformers.AutoImageProcessor.from_pretrained(repository)(image, return_tensors="pt")
    with torch.inference_mode():
        expected = transformers.SwinModel.from_pretrained(repository)(**inputs).pooler_output.numpy()
    np.testing.assert_allclose(published("swin")([np.asarray(image)[None]]), expected, atol=1e-3)


def test_bf16_stays_faithful():
    pixels = [np.asarray(picture(224, 224))[None]]
    exact, narrow = published("swin-tiny")(pixels), published("swin-tiny", "bf16")(pixels)
    assert cosines(exact, narrow).min() >= 0.999 and not np.array_equal(exact, narrow)


@pytest.mark.parametrize(("demanded", "keeps_bf16"), [(0.9, True), (1.1, False)])
def test_auto_keeps_bf16_only_if_a_trial_is_faithful(monkeypatch, demanded, keeps_bf16):
    small = replace(describe("resnet18"), view=replace(BUILT_IN["swin"].view, size=32))
    weights, pixels = find_weights("resnet18", small), [np.asarray(picture(32, 32))[None]]
    exact = Runner(small, weights, CPU, "fp32")(pixels)
    monkeypatch.setattr("eventcap.hardware.has_native_bf16", lambda device: True)
    monkeypatch.setattr(runner, "FAITHFUL_COSINE", demanded)
    assert np.array_equal(Runner(small, weights, CPU, "auto")(pixels), exact) != keeps_bf16


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_i3d_matches_pytorchvideo_from_a_checkpoint_in_its_layout(tmp_path):
    from pytorchvideo.models.hub import i3d_r50

    torch.manual_seed(0)
    model = i3d_r50().eval()
    for norm in (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm3d)):
        for values in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
            values.uniform_(0.2, 0.6)
    torch.save({"model_state": model.state_dict(), "epoch": 195}, tmp_path / "I3D.pyth")
    clip = np.stack([picture(224, 224, seed) for seed in range(8)])
    model.blocks[-1].proj = torch.nn.Identity()
    with torch.inference_mode():
        expected = model(((torch.tensor(clip) / 255 - 0.45) / 0.225).permute(3, 0, 1, 2)[None]).numpy()
    features = Runner(BUILT_IN["i3d"], tmp_path / "I3D.pyth", CPU, "fp32")([clip])
    np.testing.assert_allclose(features, expected, rtol=1e-3, atol=1e-4 * expected.max())

    cache, video = FeatureCache(tmp_path / "cache"), write_blotches(tmp_path / "short.mp4", 1, seed=0)
    extract([video], cache, ["i3d", "swin-tiny"], weights={"i3d": tmp_path / "I3D.pyth"})
    assert [cache.read(name, "short").values.shape for name in cache.streams()] == [(1, 2048), (1, 768)]


@pytest.mark.parametrize("name", [*BUILT_IN, "resnet18"])
def test_no_backbone_runs_on_weights_that_are_not_its_own(tmp_path, name):
    torch.save({"conv1.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "part.pt")
    (tmp_path / "page.pt").write_text("<html>Not found</html>")
    for file, cause in (("part.pt", "these are not weights for"), ("page.pt", "not a checkpoint")):
        with pytest.raises(EventcapError, match=f"{file}: {cause}"):
            Runner(describe(name), tmp_path / file, CPU, "fp32")


def test_an_unknown_backbone_gets_a_hint():
    with pytest.raises(UsageError, match="Did you mean swin-tiny"):
        describe("swin_tiny")


def test_a_download_is_kept_for_use_with_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    (tmp_path / "I3D.pyth").write_bytes(b"weights")
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        backbone = replace(BUILT_IN["i3d"], published=f"http://127.0.0.1:{server.server_port}/I3D.pyth")
        find_weights("i3d", backbone)
    assert find_weights("i3d", backbone).read_bytes() == b"weights"


def test_a_long_job_goes_on_where_there_is_no_compiler(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(extractor, "COMPILE_AFTER_SECONDS", 0)
    # A change to torch's config holds for one thread only, and compiling happens on another.
    search = cpp_builder.cpp_compiler_search
    monkeypatch.setattr(cpp_builder, "cpp_compiler_search", lambda _: search((str(tmp_path / "no-compiler"),)))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setitem(swin.SIZES, "swin-tiny", (32, (1,)))  # one block is quick to trace
    monkeypatch.setitem(BUILT_IN, "swin-tiny", replace(BUILT_IN["swin-tiny"], dim=32))
    weights = {name: torch.randn_like(values) for name, values in swin.Swin(32, (1,)).state_dict().items()}
    torch.save(weights, tmp_path / "small.pt")
    video, cache = write_blotches(tmp_path / "video.mp4", 6, seed=0), FeatureCache(tmp_path / "cache")
    with caplog.at_level("INFO", "eventcap"):
        extract([video], cache, ["swin-tiny"], weights={"swin-tiny": tmp_path / "small.pt"}, device="cpu")
    assert "Going on without compiling" in caplog.text
    assert cache.read("swin-tiny", "video").values.shape == (6, 32)
