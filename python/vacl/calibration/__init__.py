"""Measures a sensor from its frames."""
