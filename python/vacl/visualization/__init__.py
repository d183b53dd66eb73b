"""Draws results on their frames."""
