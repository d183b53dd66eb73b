"""Progress reports, sent through a context variable so that they are no argument of a pass."""

from collections.abc import Callable
from contextvars import ContextVar

# A worker thread starts with an empty context, so only the compile's own thread reports.
PROGRESS_CALLBACK: ContextVar[Callable[[str], None] | None] = ContextVar("progress_callback", default=None)


def report_progress(step: str) -> None:
    """Call at the start of a step."""
    if callback := PROGRESS_CALLBACK.get():
        callback(step)
