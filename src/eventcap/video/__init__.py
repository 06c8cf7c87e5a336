"""Finding, timing and decoding the frames of a video. No torch."""
