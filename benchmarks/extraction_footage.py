"""Benchmark input of any length from a short real clip: encode it once, then repeat its packets."""

from itertools import cycle, islice
from pathlib import Path

import av

RATE, PIECE_SECONDS = 30, 10


def encode_piece(clip: Path, target: Path, width: int, height: int) -> Path:
    """H.264 as video sites serve it: a key frame every 5 s, and 2 Mbit/s at 720p."""
    with av.open(clip) as source, av.open(target, "w") as file:
        stream = file.add_stream(
            "libx264", RATE, {"preset": "veryfast", "g": str(5 * RATE)}, width=width, height=height
        )
        stream.bit_rate = 2_000_000 * width * height // (1280 * 720)
        for number, frame in enumerate(islice(cycle(source.decode(video=0)), RATE * PIECE_SECONDS)):
            fresh = av.VideoFrame.from_ndarray(
                frame.to_ndarray(width=width, height=height, format="yuv420p"), "yuv420p"
            )
            fresh.pts = number
            file.mux(stream.encode(fresh))
        file.mux(stream.encode())
    return target


def repeat(piece: Path, target: Path, seconds: int) -> Path:
    with av.open(target, "w") as file:
        for turn in range(max(1, seconds // PIECE_SECONDS)):
            with av.open(piece) as source:
                if not turn:
                    stream = file.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        shift = round(turn * PIECE_SECONDS / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        file.mux(packet)
    return target
