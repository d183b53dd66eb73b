"""The types that a firmware returns."""
