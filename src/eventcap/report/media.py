"""How a video reaches a page's player: inside the page, by a relative link, or not at all."""

import base64
import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import av

from eventcap.report.captioned import display_name

EMBEDDED_BYTES = 12_000_000  # encoded once in the page and again by mail, this stays under 25 MB
BROWSER_CONTAINERS = {"mp4", "webm", "ogg"}  # as FFmpeg groups them: MOV goes with MP4, Matroska with WebM
BROWSER_CODECS = {"h264", "hevc", "vp8", "vp9", "av1"}

Media = dict[str, str | float]
"""`name`, and one of `base64`, `link` or `problem`. `origin` is where picture or sound starts on the file's clock."""


def media_for_page(videos: Mapping[str, Path], page: Path) -> dict[str, Media]:
    """Embed the playable videos if together they are small, and link them if not."""
    media = {key: {"name": display_name(path), **_probe(path.absolute())} for key, path in videos.items()}
    playable = {key: path for key, path in videos.items() if "problem" not in media[key]}
    embed = sum(path.stat().st_size for path in playable.values()) <= EMBEDDED_BYTES
    for key, path in playable.items():
        copy = _picture_and_sound(path) if embed else None
        if copy:
            media[key] |= _probe(io.BytesIO(copy)) | {"base64": base64.b64encode(copy).decode()}
        else:
            media[key] |= _link(path, page)
    return media


def _picture_and_sound(video: Path) -> bytes | None:
    """The same coded frames in a new file, without the tags, chapters and tracks that can say where it was shot."""
    copy = io.BytesIO()
    with suppress(av.FFmpegError, ValueError), av.open(video.absolute()) as source:  # ValueError: an unknown codec
        kind = "mp4" if "mp4" in source.format.name else "matroska"
        with av.open(copy, "w", kind, options={"strict": "experimental"}) as target:
            kept = [stream for stream in (source.streams.best("video"), source.streams.best("audio")) if stream]
            copies = {stream.index: target.add_stream_from_template(stream, opaque=True) for stream in kept}
            for stream in copies.values():
                stream.metadata.clear()
            for packet in source.demux(tuple(kept)):
                if packet.size:
                    packet.stream = copies[packet.stream_index]
                    target.mux(packet)
        return copy.getvalue()
    return None


def _probe(video: Path | io.BytesIO) -> Media:
    if isinstance(video, Path) and video.is_dir():
        return {"problem": "is a folder of frames, which browsers cannot play"}
    try:
        with av.open(video, "r") as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                return {"problem": "holds no picture that can be played"}
            codec = stream.codec_context.codec.canonical_name
            kinds = container.format.name.split(",")
            if codec not in BROWSER_CODECS or BROWSER_CONTAINERS.isdisjoint(kinds):
                return {"problem": f"is {codec} in {kinds[0]}, which browsers cannot play"}
            played = filter(None, (stream, container.streams.best("audio")))
            return {"origin": max(0.0, min(float((s.start_time or 0) * (s.time_base or 0)) for s in played))}
    except av.FFmpegError:
        return {"problem": "could not be read when this page was written"}


def _link(video: Path, page: Path) -> Media:
    video = Path(os.path.normpath(video.absolute()))  # unlike resolve(), this keeps symlinks
    folder = Path(os.path.normpath(page.absolute())).parent
    shared = next((parent for parent in video.parents if folder.is_relative_to(parent)), None)
    # A route through the root, or down into the home folder, would spell out the absolute path.
    if shared is None or shared == shared.parent or shared in Path.home().parents:
        return {"problem": "is too large to embed and too far from this page to link"}
    return {"link": quote(os.fsencode(Path(os.path.relpath(video, folder)).as_posix()))}
