"""The record of each backbone: its architecture, where its weights are published, and their preprocessing.

Nothing here imports torch for a known backbone, so a job with nothing left to do ends at once.
"""

import difflib
import math
from dataclasses import asdict, dataclass
from typing import Any

from eventcap.core.cache import Recipe
from eventcap.core.errors import EventcapError, UsageError
from eventcap.video.pictures import FILTERS, View

DEFAULT_BACKBONES = ("swin", "i3d")
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Backbone:
    """`published` is a URL, or `owner/repository/file` on Hugging Face, or empty."""

    architecture: str
    published: str
    dim: int
    view: View
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD

    def recipe(self, fps: float, weights_sha256: str) -> Recipe:
        details = {name: value for name, value in asdict(self).items() if name != "dim"}
        return Recipe("backbone", fps, self.dim, details | {"weights_sha256": weights_sha256})

    @classmethod
    def from_recipe(cls, stream: str, recipe: Recipe) -> "Backbone":
        if recipe.kind != "backbone":
            raise EventcapError(f"The stream '{stream}' is {recipe.kind}, so it cannot be computed from a video.")
        try:
            facts = recipe.details
            view, mean, std = View(**facts["view"]), tuple(facts["mean"]), tuple(facts["std"])
            return cls(facts["architecture"], facts["published"], recipe.dim, view, mean, std)
        except (KeyError, TypeError) as error:
            raise EventcapError(f"The stream '{stream}' has a recipe that this eventcap cannot follow.") from error


BUILT_IN = {
    "swin": Backbone(
        "swin", "microsoft/swin-base-patch4-window7-224/model.safetensors", 1024, View(224, 224, "squash", "bicubic")
    ),
    "swin-tiny": Backbone(
        "swin-tiny",
        "timm/swin_tiny_patch4_window7_224.ms_in1k/model.safetensors",
        768,
        View(224, 248, "short", "bicubic"),
    ),
    "i3d": Backbone(
        "i3d",
        "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/I3D_8x8_R50.pyth",
        2048,
        View(224, 256, "short", "bilinear", frames=8, seconds_apart=8 / 30),
        mean=(0.45, 0.45, 0.45),
        std=(0.225, 0.225, 0.225),
    ),
}


def stream_name(backbone: str) -> str:
    """The name as typed, less the prefix that timm's model pages show."""
    return backbone.strip().lower().removeprefix("hf_hub:").removeprefix("hf-hub:").removeprefix("timm/")


def describe(name: str) -> Backbone:
    return BUILT_IN.get(name) or _describe_timm(name)


def _describe_timm(name: str) -> Backbone:
    import timm
    import torch

    known = {known.lower(): known for known in timm.list_models() + timm.list_pretrained()}
    if name not in known:
        close = difflib.get_close_matches(name, [*BUILT_IN, *known])
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise UsageError(f"Unknown backbone '{name}'. Use {', '.join(BUILT_IN)} or a timm model's name.{hint}")
    model: Any = timm.create_model(known[name], num_classes=0).eval()
    record = model.pretrained_cfg
    channels, size, width = record["input_size"]
    if (channels, width) != (3, size):
        raise UsageError(f"The backbone '{name}' does not take square RGB pictures.")
    with torch.inference_mode():
        dim = model(torch.zeros(1, 3, size, size)).shape[1]
    view = View(
        size,
        max(size, math.floor(size / record["crop_pct"])),
        "squash" if record["crop_mode"] == "squash" else "short",
        record["interpolation"] if record["interpolation"] in FILTERS else "bicubic",
    )
    architecture = ".".join(filter(None, [record["architecture"], record.get("tag")]))
    repository, file = record.get("hf_hub_id"), record.get("hf_hub_filename", "model.safetensors")
    published = f"{repository}/{file}" if repository else record.get("url", "")
    return Backbone(architecture, published, dim, view, tuple(record["mean"]), tuple(record["std"]))
