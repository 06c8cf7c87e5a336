"""Each network computes what its makers' code computes, from real weights wherever they can be had."""

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from footage import cosines, write_blotches
from PIL import Image

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError, UsageError
from eventcap.extract.backbones.networks import load_network
from eventcap.extract.backbones.registry import BUILT_IN, describe
from eventcap.extract.backbones.runner import Runner
from eventcap.extract.backbones.weights import find_weights
from eventcap.extract.job import extract
from eventcap.hardware import Hardware
from eventcap.video.sources import FaultError

CPU = Hardware(torch.device("cpu"))
TIMM_NAMES = {"swin-tiny": "swin_tiny_patch4_window7_224.ms_in1k", "resnet18": "resnet18.a1_in1k"}


def picture(width, height, seed=0):
    blotches = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(blotches).resize((width, height), Image.Resampling.BICUBIC)


def runner_for(name, weights=None):
    backbone = describe(name)
    return Runner(backbone, load_network(backbone.architecture, find_weights(name, backbone, weights)), CPU)


@pytest.mark.parametrize("name", TIMM_NAMES)
def test_features_match_timm_with_its_own_preprocessing(tmp_path, name):
    images = [picture(400, 300), picture(270, 480, seed=1)]
    (tmp_path / "frames").mkdir()
    for number, image in enumerate(images):
        image.save(tmp_path / f"frames/{number}.png")
    cache = FeatureCache(tmp_path / "cache")
    extract([tmp_path / "frames"], cache, [f"timm/{name}"], frame_rate=1, device="cpu", precision="fp32")

    model = timm.create_model(TIMM_NAMES[name], pretrained=True, num_classes=0).eval()
    whole_frame = {"crop_mode": "squash", "crop_pct": 1} if name == "swin-tiny" else {}
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | whole_frame)
    with torch.inference_mode():
        expected = model(torch.stack([transform(image) for image in images])).numpy()
    assert cosines(cache.read(name, "frames").values, expected).min() > 0.995  # the two scalers round differently


def test_swin_b_matches_transformers():
    transformers = pytest.importorskip("transformers")
    repository, image = "microsoft/swin-base-patch4-window7-224", picture(224, 224)
    inputs = transformers.AutoImageProcessor.from_pretrained(repository)(image, return_tensors="pt")
    with torch.inference_mode():
        expected = transformers.SwinModel.from_pretrained(repository)(**inputs).pooler_output.numpy()
    np.testing.assert_allclose(runner_for("swin")([np.asarray(image)[None]]), expected, atol=1e-3)


def test_a_clip_tower_matches_timm():
    name = "vit_base_patch32_clip_224.openai"
    weights = find_weights(name, describe(name))
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": weights}, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | {"crop_pct": 1})
    image = picture(224, 224)
    with torch.inference_mode():
        expected = model(transform(image)[None]).numpy()
    np.testing.assert_allclose(runner_for(name)([np.asarray(image)[None]]), expected, atol=1e-3)


@pytest.mark.parametrize(
    "name",
    ["test_vit", "test_convnext", "test_efficientnet", "test_byobnet", "test_nfnet", "levit_128s", "convit_tiny"],
)
def test_timm_families_load_from_their_own_layout(tmp_path, name):
    model = timm.create_model(name).eval()
    safetensors.torch.save_model(model, str(tmp_path / "weights"))
    model.reset_classifier(0)
    backbone = describe(name)
    pixels = np.asarray(picture(backbone.view.size, backbone.view.size))[None]
    with torch.inference_mode():
        expected = model(torch.tensor((pixels / 255 - backbone.mean) / backbone.std).float().movedim(-1, 1)).numpy()
    assert cosines(runner_for(name, tmp_path / "weights")([pixels]), expected) > 0.99999


def test_a_timm_model_may_name_no_classifier(tmp_path, monkeypatch):
    model = timm.create_model("test_vit", num_classes=0, pretrained_cfg_overlay={"classifier": None})
    model.pretrained_cfg["classifier"] = None
    torch.save(model.state_dict(), tmp_path / "weights")
    monkeypatch.setattr(timm, "create_model", lambda name, **options: model)
    assert load_network("test_vit", tmp_path / "weights") is model


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")  # pytorchvideo's own
def test_i3d_matches_pytorchvideo_from_a_checkpoint_in_its_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.jit, "script", lambda function: function, raising=False)  # gone, yet its imports call it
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
    features = runner_for("i3d", tmp_path / "I3D.pyth")([clip])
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
            runner_for(name, tmp_path / file)


def test_an_unknown_backbone_gets_a_hint():
    with pytest.raises(UsageError, match="Did you mean swin-tiny"):
        describe("swin_tiny")


@pytest.mark.parametrize(
    "error", [ImportError("libgomp"), TypeError("weights_only"), MemoryError(), RuntimeError("can't allocate memory")]
)
def test_a_fault_while_loading_or_downloading_is_not_blamed_on_the_weights(tmp_path, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    torch.save({}, tmp_path / "sound.pt")
    monkeypatch.setattr(torch, "load", fail)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", fail)
    for weights in (tmp_path / "sound.pt", None):
        with pytest.raises(FaultError, match=type(error).__name__):
            runner_for("swin", weights)
