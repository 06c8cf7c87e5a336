"""Finding a backbone's weights: a file that the user names, an earlier download, or a new one."""

import functools
import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import atomic_path
from eventcap.core.plugins import is_plugin
from eventcap.core.progress import log
from eventcap.extract.backbones.registry import Backbone, stream_name
from eventcap.video.sources import FaultError

FAULTS = (ImportError, MemoryError, TypeError, NameError, AttributeError)


@contextmanager
def explained_as(problem: str, advice: str = "") -> Iterator[None]:
    """For unpicklers and HTTP clients, each with its own family of errors. What no input causes is a fault."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        if isinstance(error, FAULTS) or "allocate memory" in cause:
            raise FaultError(f"Loading a backbone failed ({type(error).__name__}: {cause})") from error
        raise EventcapError(f"{problem} ({cause}).{advice}") from error


def weights_by_stream(weights: Mapping[str, str | Path], streams: Collection[str]) -> dict[str, Path]:
    """Check the names in `--weights`: a slip there would silently give the published weights."""
    named = {stream_name(name): Path(path).absolute() for name, path in weights.items()}
    if unused := sorted(named.keys() - set(streams)):
        raise UsageError(f"--weights names '{unused[0]}', but the backbones in use are: {', '.join(streams)}.")
    return named


def find_weights(name: str, backbone: Backbone, given: Path | None = None) -> Path | None:
    """The network is used only if there is neither a given file nor an earlier download. A plug-in needs no file."""
    if given is not None and not given.is_file():
        raise EventcapError(f"{given}: no such file. --weights {name}=PATH takes a checkpoint file.")
    if given is not None or is_plugin(backbone.architecture):
        return given
    advice = (
        f" Pass a copy with --weights {name}=PATH, run `eventcap download --backbone {name}` where there is "
        "a network, or choose other backbones with --backbone (such as --backbone swin-tiny)."
    )
    with explained_as(f"Cannot get the weights of '{name}' from {backbone.published or 'anywhere'}", advice):
        if not backbone.published:
            raise LookupError("none are published")
        return (_from_url if "://" in backbone.published else _from_hub)(backbone.published)


def weights_sha256(backbone: Backbone, file: Path | None) -> str:
    """Of the file, or else of the tensors that a plug-in starts with."""
    if file is not None:
        return sha256(file)
    import safetensors.torch

    from eventcap.extract.backbones.networks import load_network

    tensors = load_network(backbone.architecture, None).state_dict()
    return hashlib.sha256(safetensors.torch.save({k: v.flatten().clone() for k, v in tensors.items()})).hexdigest()


def sha256(path: Path) -> str:
    facts = path.stat()
    return _sha256(path, facts.st_size, facts.st_mtime_ns)


@functools.cache
def _sha256(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _from_hub(published: str) -> Path:
    import huggingface_hub.errors

    owner, repository, file = published.split("/", 2)
    # timm's record does not say which of its CLIP towers are published under OpenCLIP's file name.
    files = [file, "open_clip_model.safetensors"] if "clip" in repository else [file]
    for file in files:
        if isinstance(held := huggingface_hub.try_to_load_from_cache(f"{owner}/{repository}", file), str):
            return Path(held)
    log.info("Downloading %s/%s", owner, repository)
    for file in files[:-1]:
        with suppress(huggingface_hub.errors.EntryNotFoundError):
            return Path(huggingface_hub.hf_hub_download(f"{owner}/{repository}", file))
    return Path(huggingface_hub.hf_hub_download(f"{owner}/{repository}", files[-1]))


def _from_url(url: str) -> Path:
    """Kept under HF_HOME too, so that one folder carries every backbone to a machine with no network."""
    from urllib.request import urlopen

    from huggingface_hub import constants

    target = Path(constants.HF_HOME, "eventcap", url.rpartition("/")[2])
    if target.is_file():
        return target
    if constants.HF_HUB_OFFLINE:
        raise ConnectionError("HF_HUB_OFFLINE is set")
    log.info("Downloading %s", url)
    with urlopen(url, timeout=30) as response, atomic_path(target) as partial, partial.open("wb") as file:
        shutil.copyfileobj(response, file)
        if response.length:
            raise ConnectionError("the download broke off")
    return target
