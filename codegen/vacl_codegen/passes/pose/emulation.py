"""Runs `locate` or `track` on many frames, within a bounded number of emulated instructions."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from vacl_codegen.execution.part_builds import EmulatedPartCalls
from vacl_codegen.ir.abi import Call, LocateResult, PoseEstimate
from vacl_codegen.passes.pose.builds import LocateCode
from vacl_codegen.render.views import Views

# The emulator runs about 100 million instructions a second. Cores without an FPU exceed this mean for a frame.
MAX_MEAN_INSTRUCTIONS, PILOT_FRAMES = 1_500_000, 8
SAMPLE_PERIOD, COSTLIEST_FRAMES = 12, 3


def run_frames(
    code: LocateCode, emulated: EmulatedPartCalls, views: Views, last_poses: Sequence[PoseEstimate | None]
) -> list[LocateResult]:
    """Tracks each view from its entry of `last_poses`, or locates it where that is None.

    If the first frames are too slow to emulate, the poses come from the host build, which gives the same bits. Only a
    sample of the frames is then emulated, stratified by the search's work counter and including the costliest, and
    the other frames' instruction counts are interpolated.
    """

    def emulate_frames(indices: np.ndarray) -> list[LocateResult]:
        frames = views[indices].generate_frames()
        return [emulated.find_poses(frame, last_poses[index]) for frame, index in zip(frames, indices, strict=True)]

    indices = np.arange(len(views))
    pilot = emulate_frames(indices[:PILOT_FRAMES])
    if np.mean([result.call.instructions for result in pilot]) <= MAX_MEAN_INSTRUCTIONS:
        return pilot + emulate_frames(indices[PILOT_FRAMES:])
    host = code.host_runner
    results = list(map(host.find_poses, views.generate_frames(), last_poses, strict=True))
    work = np.array([result.work.view(host.workspace_dtype)["state"]["work_count"].item() for result in results])
    order = np.argsort(work, kind="stable")
    sample = order[np.union1d(indices[::SAMPLE_PERIOD], indices[-COSTLIEST_FRAMES:])]
    calls = [result.call for result in emulate_frames(sample)]
    instructions = np.interp(work, work[sample], [call.instructions for call in calls])
    stack_bytes = max(call.stack_bytes for call in calls)
    return [
        structs.replace(result, call=Call(result.call.result, round(count), stack_bytes))
        for result, count in zip(results, instructions.tolist(), strict=True)
    ]
