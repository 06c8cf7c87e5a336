"""Subtitles, chapters and HTML pages."""
