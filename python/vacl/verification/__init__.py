"""Checks and scores compiled firmware."""
