"""The command line."""

from vacl.cli.app import main

__all__ = ["main"]
