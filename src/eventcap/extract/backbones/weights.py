"""Finding a backbone's weights: a file that the user names, an earlier download, or a new one."""

import functools
import hashlib
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import atomic_path
from eventcap.core.progress import log
from eventcap.extract.backbones.registry import Backbone, stream_name


def weights_by_stream(weights: Mapping[str, Path], streams: Collection[str]) -> dict[str, Path]:
    """Check the names in `--weights`: a slip there would silently give the published weights."""
    named = {stream_name(name): path.absolute() for name, path in weights.items()}
    if unused := sorted(named.keys() - set(streams)):
        raise UsageError(f"--weights names '{unused[0]}', but the backbones in use are: {', '.join(streams)}.")
    return named


def find_weights(name: str, backbone: Backbone, given: Path | None = None) -> Path:
    """The network is used only if there is neither a given file nor an earlier download."""
    if given is not None:
        if not given.is_file():
            raise EventcapError(f"{given}: no such file. --weights {name}=PATH takes a checkpoint file.")
        return given
    try:
        if not backbone.published:
            raise LookupError("none are published")
        return (_from_url if "://" in backbone.published else _from_hub)(backbone.published)
    except Exception as error:  # each HTTP client has its own family of errors
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise EventcapError(
            f"Cannot get the weights of '{name}' from {backbone.published or 'anywhere'} ({cause}). "
            f"Pass a copy with --weights {name}=PATH, run `eventcap download --backbone {name}` where there is "
            "a network, or choose other backbones with --backbone (such as --backbone swin-tiny)."
        ) from error


def sha256(path: Path) -> str:
    facts = path.stat()
    return _sha256(path, facts.st_size, facts.st_mtime_ns)


@functools.cache
def _sha256(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _from_hub(published: str) -> Path:
    import huggingface_hub

    owner, repository, file = published.split("/", 2)
    held = huggingface_hub.try_to_load_from_cache(f"{owner}/{repository}", file)
    if isinstance(held, str):
        return Path(held)
    log.info("Downloading %s", published)
    return Path(huggingface_hub.hf_hub_download(f"{owner}/{repository}", file))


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
