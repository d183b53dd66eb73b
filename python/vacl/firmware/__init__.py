"""Compiled directories, run on the host."""
