"""A video that hangs or kills its decoder fails alone."""

import os
from collections import Counter

import psutil
from footage import WHOLE, write_video

from eventcap.video.decoders import Decoder, Order, decode_all
from eventcap.video.sampling import Sample, Sampling
from eventcap.video.sources import Source, VideoError


def order(path, fps=1):
    return Order(path.stem, Source(path), {"cards": Sampling(WHOLE, fps)})


def decoding_processes():
    return [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and "serve()" in str(child.cmdline())
    ]


def test_a_hanging_video_fails_and_the_next_is_decoded(tmp_path):
    os.mkfifo(tmp_path / "hangs.mp4")
    orders = [order(tmp_path / "hangs.mp4"), order(write_video(tmp_path / "good.mp4"))]
    news = list(filter(None, decode_all(orders, processes=1, threads=1, patience=6)))
    assert "hangs.mp4: reading it hangs" in str(news[0][1])
    assert Counter(one.id for one, message in news if isinstance(message, Sample)) == {"good": 4}


def test_a_decoder_that_dies_is_started_again(tmp_path):
    video, decoder = order(write_video(tmp_path / "video.mp4"), fps=30), Decoder(threads=1, patience=60)
    messages = decoder.decode(video)
    next(messages)
    [process] = decoding_processes()
    process.kill()
    *_, last = messages
    assert isinstance(last, VideoError) and "decoder died" in str(last)
    assert sum(isinstance(message, Sample) for message in decoder.decode(video)) == 120
    decoder.close()


def test_stopping_early_leaves_no_process(tmp_path):
    news = decode_all([order(write_video(tmp_path / "video.mp4"), fps=300)], processes=1, threads=1)
    next(filter(None, news))
    assert decoding_processes()
    news.close()
    assert not decoding_processes()
