"""Measures the accuracy and the cost of a firmware that finds volumes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from vacl_codegen.config.options import Budgets
from vacl_codegen.errors import BudgetError
from vacl_codegen.execution.calls.geons import GeonCalls
from vacl_codegen.execution.runners.emulator import EmulatorRunner
from vacl_codegen.execution.runners.host import HostRunner
from vacl_codegen.geometry.geon_names import VOLUMES
from vacl_codegen.ir.abi import Call
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.manifest import FindMetrics
from vacl_codegen.ir.geons.region_map import build_region_mask, read_region_map
from vacl_codegen.passes.geons.scenes import RawScene

EMULATION_INTERVAL = 4  # one scene in this many has its instructions counted in the emulator


def score_finder(
    host: GeonCalls[HostRunner],
    emulated: GeonCalls[EmulatorRunner],
    grid: Grid,
    volumes: Sequence[int],
    scenes: Iterable[RawScene],
) -> FindMetrics:
    """`volumes` are the first search targets. Accuracy is measured on `host`, and costs on `emulated`."""
    is_correct, false_positives, verified_counts, scene_count = defaultdict(list), [], [], 0
    searches, move_instructions = list[Call](), [0]
    for scene_count, scene in enumerate(scenes, 1):
        work = host.recover_faces(scene.frame)
        region_map = read_region_map(work, grid)
        for index, volume in enumerate(volumes):
            matches = host.rank_candidates(work, index)
            if volume in scene.visible_volumes:
                masks = (build_region_mask(region_map, match["regions"]) for match in matches[:1])
                is_correct[volume].append(any(scene.find_masked_volume(mask) == volume for mask in masks))
                verified_counts.append(int(work["verified"][0]))
            elif volume in scene.absent_volumes:
                false_positives.append(not matches["ambiguous"].all())
        if scene_count % EMULATION_INTERVAL == 1:
            indices = [index for index, volume in enumerate(volumes) if volume in scene.visible_volumes] or [0]
            result = emulated.find_matches(scene.frame, indices[len(searches) % len(indices)])
            searches.append(result.call)
            for match in result.matches:
                emulated.propose_move(result.work, match["volumes"][0])
                move_instructions.append(emulated.runner.calls[-1].instructions)
    outcomes = [outcome for volume_outcomes in is_correct.values() for outcome in volume_outcomes]
    stack_bytes = max(call.stack_bytes for call in emulated.runner.calls)
    return FindMetrics(
        frames=scene_count,
        searches=len(outcomes),
        accuracy=_compute_mean(outcomes),
        by_volume={VOLUMES[volume]: float(np.mean(is_correct[volume])) for volume in sorted(is_correct)},
        absent_sure=_compute_mean(false_positives),
        verified=_compute_mean(verified_counts),
        instructions=float(np.mean([call.instructions for call in searches])),
        most_instructions=max(call.instructions for call in searches),
        move_instructions=max(move_instructions),
        flash_bytes=emulated.runner.image.flash_bytes,
        ram_bytes=emulated.library.workspace_bytes + stack_bytes,
        stack_bytes=stack_bytes,
    )


def _compute_mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def check_budgets(budgets: Budgets, metrics: FindMetrics) -> None:
    for option, budget, used_bytes, advice in (
        ("flash", budgets.flash, metrics.flash_bytes, "name fewer targets with --find"),
        ("ram", budgets.ram, metrics.ram_bytes, "use a smaller frame"),
    ):
        if budget is not None and used_bytes > budget:
            raise BudgetError(
                f"--{option} {budget} cannot be met: finding volumes takes {used_bytes:,} bytes; {advice}"
            )
    if budgets.accuracy is not None and (accuracy := metrics.accuracy or 0) < budgets.accuracy:
        raise BudgetError(
            f"--accuracy {budgets.accuracy:.2%} cannot be met: the best match is correct in {accuracy:.2%} of searches"
        )
