"""Finding a backbone's weights: a file that the user names, an earlier download, or a new one."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.plugins import is_plugin
from eventcap.extract.backbones.downloads import fetch, sha256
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
        return fetch(backbone.published)


def weights_sha256(backbone: Backbone, file: Path | None) -> str:
    """Of the file, or else of the tensors that a plug-in starts with."""
    if file is not None:
        return sha256(file)
    import safetensors.torch

    from eventcap.extract.backbones.networks import load_network

    tensors = load_network(backbone.architecture, None).state_dict()
    return hashlib.sha256(safetensors.torch.save({k: v.flatten().clone() for k, v in tensors.items()})).hexdigest()
