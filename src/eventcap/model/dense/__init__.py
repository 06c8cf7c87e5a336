"""The dense Segmenter of the `tuned` preset."""
