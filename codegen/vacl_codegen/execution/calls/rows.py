"""The row streaming functions, which parts and geons declare alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from vacl_codegen.execution.calls.base import Calls
from vacl_codegen.ir.abi import Call, Records
from vacl_codegen.ir.status import Status


@dataclass(frozen=True)
class StreamPass:
    rows: list[Call]
    end: Call


def stream_frame(calls: Calls[Any], frame: Records, work: Records, *end_arguments: Records) -> list[StreamPass]:
    """Pushes the rows of `frame` for as many passes as NAME_end requests. It takes `end_arguments` after `work`."""
    name, call_function = calls.library.name, calls.runner.call_function
    rows: Iterable[Records] = calls.library.frame_layout.pack_frames(frame)
    call_function(f"{name}_begin", work)
    passes: list[StreamPass] = []
    while not passes or passes[-1].end.result == Status.AGAIN:
        row_calls = [call_function(f"{name}_push_row", work, row) for row in rows]
        passes.append(StreamPass(row_calls, call_function(f"{name}_end", work, *end_arguments)))
    return passes
