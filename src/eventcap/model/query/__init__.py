"""The query Segmenter of the `paper` and `baseline` presets."""
