"""Saving and loading a trained run."""
