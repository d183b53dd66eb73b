"""A firmware's C, and its programs under the sanitizers."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

import vacl
from fuzz.builds import ENTRIES
from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.backend.geon_source import GeonContext
from vacl_codegen.backend.header_source import emit_header
from vacl_codegen.backend.locate_source import emit_locate_files
from vacl_codegen.config.frame_layout import FrameLayout
from vacl_codegen.config.scene import resolve_distance
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.kernels.constants import derive_kernel_constants
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY
from vacl_codegen.passes.geons.scenes import SceneStream, generate_test_scenes
from vacl_codegen.passes.pose.parameters import list_model_parameters
from vacl_codegen.passes.pose.sdf_model import build_sdf_model, find_model_axes
from vacl_codegen.render.sampling import RandomStream, sample_views

FUZZ_DIRECTORY = Path(__file__).parent
PARAMETER_BYTES = 96
SANITIZERS = "address,undefined,float-cast-overflow,float-divide-by-zero"


class DepthLimits(NamedTuple):
    """The depth range of generated shapes, in samples. The fields are those of Constants."""

    min_depth: int
    max_depth: int
    max_depth_extent: int
    max_extent_times_depth: int


@dataclass(frozen=True)
class Subject:
    name: str
    layout: FrameLayout
    limits: DepthLimits
    render_frames: Callable  # renders a given count of valid frames
    macros: dict[str, int]
    files: dict[str, str]  # by path in an output directory

    @classmethod
    def from_firmware(cls, firmware):
        if isinstance(firmware, vacl.GeonFirmware):
            return cls.from_finder(firmware.name, firmware.program.grid, firmware.program.sources)
        return cls.from_part(firmware.manifest.context, firmware.program.models[0].part, firmware.program.sources)

    @classmethod
    def from_part(cls, context, part, files):
        def render_frames(count):
            return sample_views(part, context.sensor, context.scene, count, 99, RandomStream.EVALUATE).generate_frames()

        constants = context.constants
        limits = DepthLimits(
            constants.min_depth, constants.max_depth, constants.max_depth_extent, constants.max_extent_times_depth
        )
        return cls(
            context.name,
            context.sensor.frame_layout,
            limits,
            render_frames,
            {"ASPECT_COUNT": len(context.aspects)},
            files,
        )

    @classmethod
    def from_finder(cls, name, grid, files):
        def render_frames(count):
            return (
                labeled_frame.frame.astype(np.uint16)
                for labeled_frame in generate_test_scenes(grid, count, 99, SceneStream.EVALUATE)
            )

        near, far = (
            (20, 250) if grid.grey else (round(depth_mm / grid.sensor.depth_unit_mm) for depth_mm in grid.depths_mm)
        )
        limits = DepthLimits(near, far + 1, far // 4 + 1, far * min(grid.sensor.shape))
        return cls(name, grid.frame_layout, limits, render_frames, {}, files)

    @property
    def shape(self) -> tuple[int, int]:
        return self.layout.height, self.layout.width

    @property
    def entries(self):
        declared = self.files[f"src/{self.name}.h"]
        return [name for name, entry in ENTRIES.items() if f"{self.name}_{entry.declaration}" in declared]

    def build_objects(self, directory, compiler):
        """Builds src/ in the directory, and gives the flags and the objects that this package's programs need."""
        directory.mkdir(parents=True, exist_ok=True)
        sources = {Path(path).name: text for path, text in self.files.items() if path.startswith("src/")}
        for name, text in sources.items():
            (directory / name).write_text(text)
        units = [directory / name for name in sources if name.endswith(".c")]
        subprocess.run([*compiler, "-std=c99", "-ffp-contract=off", "-c", *units], cwd=directory, check=True)
        macros = {
            "MODEL": self.name,
            "MODEL_HEADER": f'"{self.name}.h"',
            "HEIGHT": self.layout.height,
            "WIDTH": self.layout.width,
            "STRIDE": self.layout.stride,
            "SAMPLE_TYPE": self.layout.c_type,
            "IS_BIG_ENDIAN": int(self.layout.is_big_endian),
            "FLOAT_SCALE": self.layout.float_scale if self.layout.sample_type == "float" else 1,
            "PARAMETER_BYTES": PARAMETER_BYTES,
            **{name.upper(): value for name, value in self.limits._asdict().items()},
            **self.macros,
        }
        defines = [f"-D{name}={value}" for name, value in macros.items()]
        return [*defines, f"-I{FUZZ_DIRECTORY}", f"-I{directory}"], [unit.with_suffix(".o") for unit in units]


@cache
def _build_model_sdf(firmware):
    part = firmware.program.models[0].part
    return build_sdf_model(part, find_model_axes(part), firmware.program.models[0].pose_parameters["distances"].size)


def retarget_firmware(firmware, sensor, distance):
    """Keeps the trees, so the predictions are poor. `classify` runs every kernel of the registry."""
    if isinstance(firmware, vacl.GeonFirmware):
        manifest, grid = firmware.manifest, Grid(sensor, firmware.grey)
        context = GeonContext(
            firmware.name, manifest.target, grid, HierarchyTables(manifest.hierarchy, manifest.targets)
        )
        return Subject.from_finder(
            firmware.name, grid, context.emit_files(firmware.program.tables | grid.build_tables())
        )
    program, model = firmware.program, firmware.program.models[0]
    part, context = model.part, firmware.manifest.context
    near, far = resolve_distance(part.diameter, 1.0, sensor, distance)
    scene = msgspec.structs.replace(context.scene, near_mm=near, far_mm=far)
    views = sample_views(part, sensor, scene, 8, 0, RandomStream.BUILD).remove_plane()
    pixel_counts = np.count_nonzero(views.render_depths(), axis=(1, 2))
    constants = derive_kernel_constants(part.diameter, part.radius, sensor, scene, pixel_counts)
    context = msgspec.structs.replace(context, sensor=sensor, scene=scene, constants=constants)
    first, *later = program.tree.stages
    tree = Tree((msgspec.structs.replace(first, kernels=tuple(KERNEL_REGISTRY)), *later))
    parameters = model.pose_parameters | list_model_parameters(
        part, _build_model_sdf(firmware), model.aspects, sensor, scene
    )
    parameters["next_views"] = model.pose_parameters["next_views"]
    files = emit_classifier_files(context, tree, None) | emit_locate_files(
        context, program.locate_tree, None, [parameters]
    )
    files[f"src/{context.name}.h"] = emit_header(context, tree, None, program.locate_tree)
    return Subject.from_part(context, part, files)
