"""Localisation and caption scores, equal to the official tools'."""
