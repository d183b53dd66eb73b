"""Transforms, symmetries and shapes, as plain arrays."""
