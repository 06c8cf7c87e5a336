"""A run's files of tensors: its weights and its checkpoint. Both carry checksums."""

import hashlib
import io
import pickle
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from eventcap.core.errors import EventcapError
from eventcap.core.files import write_bytes

WEIGHTS_FILE = "weights.safetensors"
LAST_WEIGHTS_FILE = "last.safetensors"
CHECKPOINT_FILE = "checkpoint.pt"
WEIGHTS_FILE_OF_FORMAT_2 = "best.safetensors"


def weights_path(directory: Path) -> Path:
    """The weights that every command uses."""
    path = directory / WEIGHTS_FILE
    older = directory / WEIGHTS_FILE_OF_FORMAT_2
    return older if older.exists() and not path.exists() else path


def save_weights(network: nn.Module, path: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    write_bytes(path, safetensors.torch.save(weights, {"sha256": _checksum(weights)}))


def load_weights(network: nn.Module, path: Path) -> None:
    try:
        weights = safetensors.torch.load(path.read_bytes())
        with safe_open(path, "pt") as file:
            stated = (file.metadata() or {}).get("sha256")
        if stated and stated != _checksum(weights):
            raise EventcapError(f"{path}: damaged, as its checksum does not fit. Copy the run again.")
        network.load_state_dict(_with_present_names(weights))
    except (SafetensorError, RuntimeError) as error:
        raise EventcapError(f"{path}: damaged, or not this run's weights ({str(error).splitlines()[0]}).") from error


def save_checkpoint(state: Mapping[str, Any], directory: Path) -> None:
    content = io.BytesIO()  # written by torch itself, a full disk would be an error that hides its cause
    torch.save(state, content)
    write_bytes(directory / CHECKPOINT_FILE, content.getvalue())


def load_checkpoint(directory: Path) -> dict[str, Any]:
    path = directory / CHECKPOINT_FILE
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch writes checksums, and does not read them
                raise zipfile.BadZipFile
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise EventcapError(f"{path}: damaged, so the run cannot go on. Choose a new directory.") from error
    return state | {part: _with_present_names(state[part]) for part in ("network", "result")}


def _checksum(weights: Mapping[str, Tensor]) -> str:
    checksum = hashlib.sha256()
    for name in sorted(weights):
        checksum.update(weights[name].reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()


def _with_present_names(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Formats 1 and 2 name the two parts another way."""
    return {
        re.sub(r"^captioner\.", "describer.", re.sub(r"^detector\.", "segmenter.", name)): tensor
        for name, tensor in weights.items()
    }
