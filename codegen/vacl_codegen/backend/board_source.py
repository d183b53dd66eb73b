"""Emits the C that accompanies the library on a board: examples, the self-test and the kernel timing program."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vacl_codegen.backend.amalgamation import TranslationUnit, amalgamate
from vacl_codegen.backend.c_source import build_kernel_chain, collect_tree_values
from vacl_codegen.backend.header_source import collect_context_values
from vacl_codegen.backend.packaging import emit_package_files
from vacl_codegen.backend.runtime_source import emit_kernel_headers
from vacl_codegen.backend.templates import render_template
from vacl_codegen.backend.test_vectors import TestVector
from vacl_codegen.ir.abi import MAX_POSES, POISON_BYTE, ClassifyResult, LocateResult
from vacl_codegen.ir.entry_points import CLASSIFY, LOCATE
from vacl_codegen.ir.kernels.registry import SPARSE_KERNELS, resolve_prerequisites
from vacl_codegen.ir.manifest import Manifest
from vacl_codegen.ir.status import Status

HASH_FACTOR = 16777619
ROTATION_TOLERANCE = 0.01  # radians
SELF_TEST_PROGRAM = "examples/selftest.c"


def compute_self_test_hash(values: Iterable[int]) -> int:
    hash_value = 0
    for value in values:
        hash_value = (hash_value * HASH_FACTOR + value) % 2**32
    return hash_value


def get_self_test_header_path(name: str) -> str:
    return f"src/{name}_selftest.h"


def _collect_manifest_values(manifest: Manifest) -> dict[str, Any]:
    return collect_context_values(manifest.context) | {
        "locates": manifest.locate is not None,
        "self_test_layout": manifest.context.sensor.frame_layout,
    }


def emit_library_files(manifest: Manifest) -> dict[str, str]:
    """The build files and the examples."""
    name, values = manifest.context.name, _collect_manifest_values(manifest)
    sources = [entry.get_source_path(name) for entry in ((CLASSIFY, LOCATE) if manifest.locate else (CLASSIFY,))]
    description = f"Finds the {'pose' if manifest.locate else 'aspect'} of {name} in depth frames."
    return emit_package_files(name, sources, description, SELF_TEST_PROGRAM) | {
        SELF_TEST_PROGRAM: render_template("examples/selftest.c.j2", values),
        "examples/camera_loop.c": render_template("parts/camera_loop.c.j2", values),
        "examples/SelfTest/SelfTest.ino": render_template("examples/SelfTest.ino.j2", values),
    }


def emit_self_test_source(
    manifest: Manifest,
    frames: Sequence[TestVector],
    views: Sequence[ClassifyResult],
    located: Sequence[LocateResult],
    radius_mm: float,
) -> str:
    """No point of a part is farther than `radius_mm` from its CAD origin."""
    word_count = CLASSIFY.count_feature_bytes(resolve_prerequisites(manifest.kernels)) // 4

    def get_best_pose(result: LocateResult) -> tuple[Status, int, list[str]]:
        status = Status(result.call.result)
        if not result.poses:
            return status, -1, ["0.0f"]
        pose = result.poses[0]
        return status, pose.part, [f"{element:.4f}f" for element in np.append(pose.R, pose.t)]

    values = {
        "frames": frames,
        "expected_views": [
            (Status(view.call.result), view.leaf, compute_self_test_hash(view.work[:word_count].tolist()))
            for view in views
        ],
        "hashed_word_count": word_count,
        "hash_factor": HASH_FACTOR,
        "poison_word": int.from_bytes(4 * POISON_BYTE),
        "expected_poses": list(map(get_best_pose, located)),
        "rotation_tolerance": ROTATION_TOLERANCE,
        "translation_tolerance_mm": ROTATION_TOLERANCE * radius_mm,
    }
    return render_template("parts/selftest.h.j2", _collect_manifest_values(manifest) | values)


def emit_timing_source(manifest: Manifest, frames: Sequence[TestVector]) -> str:
    """`frames` must all show the part."""
    values = collect_tree_values(
        manifest.context, build_kernel_chain(resolve_prerequisites(SPARSE_KERNELS)), None, CLASSIFY, str
    )
    values |= {"frames": frames, "is_standalone": True}
    source = render_template("parts/measure_costs.c.j2", values)
    return amalgamate(TranslationUnit(source, emit_kernel_headers(manifest.context, values)))


def emit_boot_source(manifest: Manifest, sources: Mapping[str, str]) -> str:
    """The boot program, which calls only the functions that `sources` provide."""
    name = manifest.context.name
    values = {
        "has_self_test": get_self_test_header_path(name) in sources,
        "has_next_view": f" {name}_next_view(" in sources[f"src/{name}.h"],
        "max_poses": MAX_POSES,
    }
    return render_template("parts/boot.c.j2", _collect_manifest_values(manifest) | values)
