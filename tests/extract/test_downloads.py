"""A download is checked each time that it is used, and a damaged one is fetched again."""

import functools
import hashlib
import os
import shutil
import threading
from dataclasses import replace
from http.server import HTTPServer, SimpleHTTPRequestHandler

import huggingface_hub.constants
import pytest

from eventcap.core.errors import EventcapError
from eventcap.extract.backbones.registry import BUILT_IN
from eventcap.extract.job import download

STREAM = "swin-tiny"


def zero_a_part(file):
    with file.open("rb+") as content:
        content.seek(file.stat().st_size // 2)
        content.write(bytes(50_000))


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file that a local server gives as I3D's weights."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    (tmp_path / "I3D.pyth").write_bytes(b"weights" * 20_000)
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/I3D.pyth"
        monkeypatch.setitem(BUILT_IN, "i3d", replace(BUILT_IN["i3d"], published=url))
        yield tmp_path / "I3D.pyth"
        server.shutdown()


def test_a_download_is_kept_for_use_with_no_network(published):
    file = download(["i3d"])["i3d"]
    content = published.read_bytes()
    published.unlink()
    assert download(["i3d"]) == {"i3d": file} and file.read_bytes() == content


def test_a_damaged_download_is_repaired_or_refused_and_leftovers_go(published):
    file = download(["i3d"])["i3d"]
    leftover = file.with_name(f".{'0' * 16}-1-{'0' * 32}.partial")
    leftover.touch()
    os.utime(leftover, (0, 0))
    zero_a_part(file)
    assert download(["i3d"])["i3d"].read_bytes() == published.read_bytes()
    assert not leftover.exists()
    zero_a_part(file)
    published.unlink()
    with pytest.raises(EventcapError, match="Cannot get the weights of 'i3d'"):
        download(["i3d"])


def test_a_damaged_file_from_the_hub_is_never_used_and_download_repairs_it(cli, tmp_path):
    sound = download([STREAM])[STREAM]
    checksum = hashlib.sha256(sound.read_bytes()).hexdigest()
    repository = shutil.copytree(sound.parents[2], tmp_path / sound.parents[2].name, symlinks=True)
    file = repository / sound.relative_to(sound.parents[2])
    assert file.resolve().is_relative_to(tmp_path)
    zero_a_part(file)
    leftover = repository / f"blobs/{checksum}.0a1b2c3d.incomplete"
    leftover.touch()
    own_cache = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    offline = cli("download", "--backbone", STREAM, env=own_cache | {"HF_HUB_OFFLINE": "1"}, expect=1)
    assert "this download is damaged" in offline.stderr
    cli("download", "--backbone", STREAM, env=own_cache)
    assert hashlib.sha256(file.read_bytes()).hexdigest() == checksum and not leftover.exists()
