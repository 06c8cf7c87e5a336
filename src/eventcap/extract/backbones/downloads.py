"""Downloads of weights, kept under HF_HOME with their checksums, and fetched again when they are damaged."""

import functools
import hashlib
import re
import shutil
from contextlib import suppress
from pathlib import Path

from eventcap.core.files import atomic_path, remove_abandoned, write_text
from eventcap.core.progress import log


def fetch(published: str) -> Path:
    """A sound copy of a URL, or of `owner/repository/file` on Hugging Face. An earlier one needs no network."""
    download = _Url(published) if "://" in published else _HubFile(published)
    file = download.held()
    if file is None or not _is_sound(file):
        if file is not None:
            log.warning("%s: this download is damaged. Fetching it again.", file)
        log.info("Downloading %s", published)
        file = download.fetch()
        if _checksum_in_name(file) is None:
            write_text(_checksum_file(file), sha256(file))
        elif not _is_sound(file):
            raise ConnectionError("it arrived damaged")
    download.tidy(file)
    return file


def sha256(path: Path) -> str:
    facts = path.stat()
    return _sha256(path, facts.st_size, facts.st_mtime_ns)


@functools.cache
def _sha256(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_sound(file: Path) -> bool:
    """A file with no checksum, as one copied in by hand, is taken on trust."""
    if _checksum_file(file).is_file():
        return _checksum_file(file).read_bytes() == sha256(file).encode()
    return _checksum_in_name(file) in (None, sha256(file))


def _checksum_in_name(file: Path) -> str | None:
    """Where it can use links, Hugging Face's cache stores a file under the publisher's SHA-256."""
    name = file.readlink().name if file.is_symlink() else ""
    return name if re.fullmatch("[0-9a-f]{64}", name) else None


def _checksum_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.sha256")


class _HubFile:
    def __init__(self, published: str) -> None:
        owner, name, file = published.split("/", 2)
        self._repository = f"{owner}/{name}"
        # timm's record does not say which of its CLIP towers are published under OpenCLIP's file name.
        self._files = [file, "open_clip_model.safetensors"] if "clip" in name else [file]

    def held(self) -> Path | None:
        import huggingface_hub

        found = (huggingface_hub.try_to_load_from_cache(self._repository, file) for file in self._files)
        return next((Path(path) for path in found if isinstance(path, str)), None)

    def fetch(self) -> Path:
        from huggingface_hub import errors, hf_hub_download

        held = self.held()
        if held:
            return Path(hf_hub_download(self._repository, held.name, force_download=True))
        for file in self._files[:-1]:
            with suppress(errors.EntryNotFoundError):
                return Path(hf_hub_download(self._repository, file))
        return Path(hf_hub_download(self._repository, self._files[-1]))

    def tidy(self, file: Path) -> None:
        """The whole file is here, so parts of it are from killed downloads."""
        with suppress(OSError):  # a shared cache may be read-only
            for part in (file.parents[2] / "blobs").glob(f"{sha256(file)}*.incomplete"):
                part.unlink()


class _Url:
    def __init__(self, url: str) -> None:
        from huggingface_hub import constants

        self._url = url
        self._file = Path(constants.HF_HOME, "eventcap", url.rpartition("/")[2])

    def held(self) -> Path | None:
        return self._file if self._file.is_file() else None

    def fetch(self) -> Path:
        from urllib.request import urlopen

        from huggingface_hub import constants

        if constants.HF_HUB_OFFLINE:
            raise ConnectionError("HF_HUB_OFFLINE is set")
        with urlopen(self._url, timeout=30) as response, atomic_path(self._file) as partial, partial.open("wb") as file:
            shutil.copyfileobj(response, file)
            if response.length:
                raise ConnectionError("the download broke off")
        return self._file

    def tidy(self, file: Path) -> None:
        remove_abandoned(file.parent)
