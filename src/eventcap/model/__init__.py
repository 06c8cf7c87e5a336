"""The networks and their losses. This package knows tensors only."""
