"""Importing, exporting and checking cached features. No torch."""
