"""The order of the passes, for each kind of firmware."""
