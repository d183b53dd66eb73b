"""Runners build or load generated C and call its functions. They know nothing of what a function means."""
