"""A video that hangs or kills its decoder fails alone."""

import os
import signal
from collections import Counter

import psutil
import pytest
from footage import WHOLE, write_video

from eventcap.video.decoders import DecodeRequest, decode_all
from eventcap.video.sampling import RowPixels, Sampling
from eventcap.video.sources import FaultError, Source, VideoError


def request(path, fps=1):
    return DecodeRequest(path.stem, Source(path), {"cards": Sampling(WHOLE, fps)})


def decoding_processes():
    return [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and "serve()" in str(child.cmdline())
    ]


def test_a_hanging_video_fails_and_the_next_is_decoded(tmp_path):
    os.mkfifo(tmp_path / "hangs.mp4")
    requests = [request(tmp_path / "hangs.mp4"), request(write_video(tmp_path / "good.mp4"))]
    news = list(filter(None, decode_all(requests, processes=1, threads=1, patience=6)))
    assert "hangs.mp4: reading it hangs" in str(news[0][1])
    assert Counter(one.id for one, message in news if isinstance(message, RowPixels)) == {"good": 4}


def after_a_signal(tmp_path, number):
    video = write_video(tmp_path / "video.mp4")
    news = filter(None, decode_all([request(video, fps=60), request(video)], processes=1, threads=1))
    next(news)
    [process] = decoding_processes()
    process.send_signal(number)
    return [message for _, message in news]


def test_a_decoder_that_crashes_is_started_again(tmp_path):
    *_, failure, _, first, second, third, fourth = after_a_signal(tmp_path, signal.SIGSEGV)
    assert isinstance(failure, VideoError) and "decoder died" in str(failure)
    assert [message.row for message in (first, second, third, fourth)] == [0, 1, 2, 3]


def test_a_decoder_that_the_system_kills_stops_the_job(tmp_path):
    with pytest.raises(FaultError, match="lack of memory"):
        after_a_signal(tmp_path, signal.SIGKILL)


@pytest.mark.parametrize(
    ("installation", "message"),
    [
        ("import sys; sys.modules['av'] = None", "cannot start .ModuleNotFoundError"),
        ("import os; os.abort()", "cannot start .exit code"),
        ("import av; av.open = lambda path: None", "failed .TypeError"),
        ("import av; av.open = lambda *a, **k: __import__('no_such_library')", "failed .ModuleNotFoundError"),
        ("import av; av.open = lambda *a, **k: bytes(2**60)", "failed .MemoryError"),
        ("import av; av.open = lambda *a, **k: av.error.err_check(-12)", "failed .MemoryError"),
    ],
)
def test_a_fault_of_the_installation_is_not_blamed_on_the_video(tmp_path, monkeypatch, installation, message):
    (tmp_path / "sitecustomize.py").write_text(installation)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(FaultError, match=f"{message}.*not of your files"):
        list(decode_all([request(write_video(tmp_path / "good.mp4", [0]))], processes=1, threads=1))


def test_stopping_early_leaves_no_process(tmp_path):
    news = decode_all([request(write_video(tmp_path / "video.mp4"), fps=300)], processes=1, threads=1)
    next(filter(None, news))
    assert decoding_processes()
    news.close()
    assert not decoding_processes()
