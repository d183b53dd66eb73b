"""Closed loops of the generated C and a simulated moving camera."""
