"""Annotation readers, the vocabulary, samples and batches."""
