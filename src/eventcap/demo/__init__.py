"""Rendered videos and a walk through the stages."""
