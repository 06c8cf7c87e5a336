"""One reader for each form of annotation file."""
