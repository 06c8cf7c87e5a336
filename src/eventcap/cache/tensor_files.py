"""Reading `.pt` and `.pth` files. The one module here that needs torch, so it is imported only for such a file."""

import pickle
import warnings
import zipfile
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch

from eventcap.cache.stored_arrays import READ_ERRORS, StoredArray
from eventcap.core.ids import strip_extension


def tensor_arrays(files: list[Path]) -> list[StoredArray]:
    load = lru_cache(maxsize=1)(_load)  # one file may hold every video

    def read(file: Path, keys: tuple[str, ...]) -> np.ndarray:
        tensor = load(file)[keys].detach().to_dense()
        numpy_has_it = tensor.dtype == torch.float16 or not tensor.is_floating_point()
        return (tensor if numpy_has_it else tensor.float()).numpy()

    arrays = []
    for file in files:
        shapes: dict[tuple[str, ...], tuple[int, ...] | None] = {(): None}  # fails when it is read, alone
        with suppress(*READ_ERRORS):
            shapes = {keys: tuple(tensor.shape) for keys, tensor in load(file).items()}
        for keys, shape in shapes.items():
            place = ", ".join([str(file), *keys])
            name = strip_extension(file.stem)
            arrays.append(StoredArray(name, "/".join(keys), place, shape, partial(read, file, keys), file=file))
    return arrays


def _load(file: Path) -> dict[tuple[str, ...], torch.Tensor]:
    """Each tensor, by the keys that lead to it. No code in the file is run."""
    if not zipfile.is_zipfile(file):
        raise ValueError("it is cut short, or in the format before PyTorch 1.6, which cannot be read safely")
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the file's pickle protocol
            content = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise ValueError("only tensors, and dictionaries or lists of them, are read from such a file") from error
    tensors = _flatten(content, ())
    if not tensors:
        raise ValueError("it holds no tensor")
    return tensors


def _flatten(content: object, keys: tuple[str, ...]) -> dict[tuple[str, ...], torch.Tensor]:
    if isinstance(content, dict):
        parts = (_flatten(value, (*keys, str(key))) for key, value in content.items())
        return {path: tensor for part in parts for path, tensor in part.items()}
    if isinstance(content, torch.Tensor | int | float):
        return {keys: torch.as_tensor(content)}
    if isinstance(content, list | tuple) and content:
        if all(isinstance(item, int | float) for item in content):
            return {keys: torch.tensor(content)}
        if all(isinstance(item, torch.Tensor) and item.squeeze().ndim == 1 for item in content):
            return {keys: torch.stack(list(content))}  # one tensor a row
        return _flatten(dict(enumerate(content)), keys)
    return {}
