"""The record of each backbone: its architecture, where its weights are published, and their preprocessing.

Nothing here imports torch for a known backbone, so a job with nothing left to do ends at once.
"""

import difflib
import math
from dataclasses import dataclass
from typing import Any

from eventcap.core.cache import Recipe
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.plugins import find_plugin, is_plugin, stored_name
from eventcap.video.pictures import FILTERS, View
from eventcap.video.sampling import Sampling

DEFAULT_BACKBONES = ("swin", "i3d")
STORED_VIEW = ("size", "scaled", "fit", "interpolation", "frames", "seconds_apart")


@dataclass(frozen=True)
class Backbone:
    """`published` is a URL, or `owner/repository/file` on Hugging Face, or empty.

    The last two fields are as in `Sampling`.
    """

    architecture: str
    published: str
    dim: int
    view: View
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    players_clock: bool = True
    players_colours: bool = True

    def sampling(self, fps: float) -> Sampling:
        return Sampling(self.view, fps, self.players_clock, self.players_colours)

    def recipe(self, fps: float, weights_sha256: str) -> Recipe:
        """Caches and runs store this, so its keys never change. A new key is absent where it has the old meaning."""
        details = {
            "architecture": self.architecture,
            "published": self.published,
            "view": {name: getattr(self.view, name) for name in STORED_VIEW},
            "mean": self.mean,
            "std": self.std,
            "weights_sha256": weights_sha256,
        }
        if self.players_clock:
            details["clock"] = "player"
        if self.players_colours:
            details["colours"] = "player"
        return Recipe("backbone", fps, self.dim, details)

    @classmethod
    def from_recipe(cls, stream: str, recipe: Recipe) -> "Backbone":
        if recipe.kind != "backbone":
            raise EventcapError(f"The stream '{stream}' is {recipe.kind}, so it cannot be computed from a video.")
        try:
            facts = recipe.details
            return cls(
                facts["architecture"],
                facts["published"],
                recipe.dim,
                View(**facts["view"]),
                tuple(facts["mean"]),
                tuple(facts["std"]),
                players_clock={None: False, "player": True}[facts.get("clock")],
                players_colours={None: False, "player": True}[facts.get("colours")],
            )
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
        View(224, 224, "squash", "bicubic"),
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
    """The name as typed, less the prefix that timm's model pages show or the file that a plug-in is in."""
    return backbone.strip().lower().rpartition(":")[2].removeprefix("timm/")


def describe(name: str) -> Backbone:
    """For a name that the user has typed: a plug-in's file is run."""
    if is_plugin(name):
        return _describe_plugin(name)
    return BUILT_IN.get(stream_name(name)) or _describe_timm(stream_name(name))


def _describe_plugin(name: str) -> Backbone:
    from eventcap.extract.backbones.networks import load_network

    find_plugin(name)
    network: Any = load_network(stored_name(name), None)
    mean = tuple(getattr(network, "mean", Backbone.mean))
    std = tuple(getattr(network, "std", Backbone.std))
    return Backbone(stored_name(name), "", _width(name, network, network.view), network.view, mean, std)


def _width(name: str, network: Any, view: View) -> int:
    import torch

    with torch.inference_mode():
        rows = network(torch.zeros(1, 3, view.frames, view.size, view.size).squeeze(2))
    if not isinstance(rows, torch.Tensor) or rows.ndim != 2:
        raise UsageError(f"The backbone '{name}' does not give a tensor of one row for each picture.")
    return rows.shape[1]


def _describe_timm(name: str) -> Backbone:
    import timm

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
    view = View(
        size,
        max(size, math.floor(size / record["crop_pct"])),
        "squash" if record["crop_mode"] == "squash" else "short",
        record["interpolation"] if record["interpolation"] in FILTERS else "bicubic",
    )
    architecture = ".".join(filter(None, [record["architecture"], record.get("tag")]))
    file = record.get("hf_hub_filename", "model.safetensors")
    published = f"{record['hf_hub_id']}/{file}" if record.get("hf_hub_id") else record.get("url", "")
    return Backbone(
        architecture, published, _width(name, model, view), view, tuple(record["mean"]), tuple(record["std"])
    )
