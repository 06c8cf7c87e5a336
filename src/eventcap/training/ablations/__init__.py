"""The experiments of the paper: their settings, their training and their tables."""
