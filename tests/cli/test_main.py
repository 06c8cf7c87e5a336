"""What holds for every command: the version, the encoding of what is printed, and whose fault an error is."""

import os
import subprocess
import sys

import numpy as np
import pytest

import eventcap


def test_version(cli):
    assert cli("--version").stdout == f"eventcap {eventcap.__version__}\n"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_redirected_output_is_utf8_in_any_locale(cli, tmp_path, encoding):
    np.save(tmp_path / "a.npy", np.ones((9, 4)))
    locale = {"env": os.environ | {"PYTHONIOENCODING": encoding}, "encoding": "utf-8"}
    done = cli("import-features", tmp_path, "--cache", tmp_path / "口红", "--name", "脸−é", **locale)
    assert done.stdout == "脸−é: 1 imported\n"
    assert "口红" in done.stderr


@pytest.mark.parametrize(
    ("breakage", "cause"),
    [
        ("sys.modules['h5py'] = None", "h5py"),
        ("import ctypes, eventcap.cache.checking as c; c.check_cache = lambda *_: ctypes.CDLL('./gone.so')", "gone.so"),
        ("import eventcap.cache.checking as c; c.check_cache = lambda: None", "TypeError"),
    ],
)
def test_a_fault_of_ours_or_of_the_installation_says_so(tmp_path, breakage, cause):
    program = f"import sys; {breakage}; from eventcap.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "check", "--cache", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "installation, not of your files" in done.stderr
    assert cause in done.stderr
