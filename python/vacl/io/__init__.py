"""Frames, images and datasets in files."""
