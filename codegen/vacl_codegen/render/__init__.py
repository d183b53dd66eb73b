"""Simulated depth frames and grey images."""
