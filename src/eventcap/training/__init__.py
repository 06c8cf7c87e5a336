"""The training loop, resuming and the paper's ablations."""
