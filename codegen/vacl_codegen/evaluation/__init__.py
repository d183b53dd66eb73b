"""Errors and metrics against ground truth."""
