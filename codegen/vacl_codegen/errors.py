"""Failures that a user can act on. Each carries the command line's exit status."""


class VaclError(Exception):
    """Base class of every error that vacl raises explicitly."""

    exit_status = 1


class InputError(VaclError, ValueError):
    """A file, option or frame is invalid."""

    exit_status = 2


class MismatchError(InputError):
    """A compiled directory's vacl.json no longer describes its C or its ELF."""


class BudgetError(VaclError):
    """No tree meets a budget that the user specified."""


class CheckError(VaclError):
    """The generated C disagrees with the Python reference."""
