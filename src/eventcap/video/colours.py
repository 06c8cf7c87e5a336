"""Frames as a player colours them: HD's own matrix, and HDR brought down to SDR."""

import functools

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc

UNTAGGED = 2
"""FFmpeg's number for a colour matrix that the file does not state."""
SDR_WHITE_NITS, HLG_PEAK_NITS, SDR_GAMMA = 203, 1000, 2.4  # ITU-R BT.2408 and BT.1886
KNEE = 0.8
"""Light up to this share of SDR's white is kept as it is. All that is brighter shares the rest."""
BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
P3_TO_BT709 = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
TO_BT709 = {ColorPrimaries.BT709.value: np.eye(3), ColorPrimaries.SMPTE432.value: P3_TO_BT709}


def is_hdr(frame: VideoFrame) -> bool:
    return frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


def assumed_matrix(frame: VideoFrame) -> Colorspace | None:
    """What players take an untagged frame for, or None where FFmpeg's own choice is right."""
    if frame.colorspace != UNTAGGED or frame.format.is_rgb or frame.format.has_palette:
        return None
    if is_hdr(frame):
        return Colorspace.BT2020
    short, long = sorted((frame.width, frame.height))
    return Colorspace.ITU709 if long >= 1280 or short > 576 else None


def to_sdr(signal: np.ndarray, frame: VideoFrame) -> np.ndarray:
    """(height, width, 3) uint16 of the frame's PQ or HLG signal to uint8 BT.709."""
    if frame.color_trc == ColorTrc.SMPTE2084:
        nits = _pq_nits()[signal]
    else:
        scene = _hlg_scene_light()[signal]
        nits = HLG_PEAK_NITS * scene * (scene @ BT2020_LUMINANCE)[..., None] ** 0.2
    light = np.maximum(nits @ TO_BT709.get(frame.color_primaries, BT2020_TO_BT709).T / SDR_WHITE_NITS, 0)
    brightest = np.maximum(light.max(-1, keepdims=True), KNEE)  # one factor for all three channels keeps the hue
    excess = brightest - KNEE
    light *= (KNEE + excess / (1 + excess / (1 - KNEE))) / brightest
    return np.rint(255 * light ** (1 / SDR_GAMMA)).astype(np.uint8)


@functools.cache
def _pq_nits() -> np.ndarray:
    """For each 16-bit signal, by ITU-R BT.2100."""
    root = np.linspace(0, 1, 2**16) ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return (10_000 * ratio ** (8192 / 1305)).astype(np.float32)


@functools.cache
def _hlg_scene_light() -> np.ndarray:
    """From 0 to 1 for each 16-bit signal, by ITU-R BT.2100."""
    signal = np.linspace(0, 1, 2**16)
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, upper).astype(np.float32)
