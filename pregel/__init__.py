"""Pregel graph programs in plain Python."""
