"""Frequent nouns and verbs of the captions, detected in each frame."""
