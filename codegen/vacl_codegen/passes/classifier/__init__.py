"""Builds the decision tree and the rejector of `classify`."""
