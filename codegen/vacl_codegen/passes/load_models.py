"""The part that a spec names, and the scene in which the sensor can see it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.config.options import Spec
from vacl_codegen.config.scene import Scene, compute_distance_on_plane, compute_resolution, resolve_distance
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.config.toml_file import describe_unknown_name
from vacl_codegen.config.units import MM_PER_UNIT
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.part import Part
from vacl_codegen.ir.kernels.accumulators import check_accumulators
from vacl_codegen.ir.kernels.constants import derive_kernel_constants
from vacl_codegen.mesh.builtin import BUILT_IN, build_builtin_mesh
from vacl_codegen.mesh.mesh_file import MeshFile, read_mesh
from vacl_codegen.mesh.prepare import measure_diameter, prepare_part
from vacl_codegen.mesh.raw_mesh import MM_PER_FILE_UNIT
from vacl_codegen.mesh.stable_poses import find_stable_poses
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.progress import report_progress

FIXED_UNIT = ". The file states its unit, so if that is wrong, export it again"


@dataclass(frozen=True)
class Model:
    name: str
    path: str
    file: MeshFile
    part: Part
    scene: Scene


def load_models(spec: Spec) -> list[Model]:
    """All models share one distance range: by default, the one that frames the largest model."""
    report_progress("Reading the model")
    files = {path: _load_mesh(path, spec) for path in spec.models.values()}
    diameters = {path: measure_diameter(file.mesh) for path, file in files.items()}
    on_table = spec.options.scene == "table"
    distance = spec.distance or (compute_distance_on_plane(max(diameters.values()), spec.sensor) if on_table else None)
    for path in sorted(files, key=lambda path: -diameters[path]):
        file = files[path]
        try:
            mm_per_unit = None if file.unit_is_fixed else MM_PER_FILE_UNIT[file.unit]
            distance = resolve_distance(diameters[path], mm_per_unit, spec.sensor, distance)
        except InputError as error:
            size = " x ".join(f"{side:.4g}" for side in file.mesh.extents)
            advice = FIXED_UNIT if file.unit_is_fixed else ""
            raise InputError(f"{path}: read in {file.unit} as {size} mm, {error}{advice}") from error
    assert distance is not None
    models = []
    for name, path in spec.models.items():
        part = _prepare_part(files[path].mesh.vertices, files[path].mesh.faces)
        stable_poses = cache_pass(find_stable_poses)(part) if on_table else ()
        scene = Scene(*distance, spec.view_axis, spec.view_angle_deg, stable_poses)
        models.append(Model(name, path, files[path], part, scene))
    _check_accumulator_ranges(models, spec.sensor)
    return models


@cache_pass
def _prepare_part(vertices: Floats, triangles: Ints) -> Part:
    return prepare_part(trimesh.Trimesh(vertices, triangles, process=False))


def _check_accumulator_ranges(models: list[Model], sensor: Sensor) -> None:
    """Checks for overflow before any view is rendered. A part that fills the frame gets the longest strides."""
    diameter, radius = max(model.part.diameter for model in models), max(model.part.radius for model in models)
    check_accumulators(
        derive_kernel_constants(diameter, radius, sensor, models[0].scene, np.array([math.prod(sensor.shape)]))
    )


def _load_mesh(name: str, spec: Spec) -> MeshFile:
    units = spec.options.units
    if name in BUILT_IN:
        return MeshFile(build_builtin_mesh(name).apply_scale(MM_PER_UNIT[units or "mm"]), units or "mm", False, ())
    if not Path(name).suffix and not Path(name).exists():
        raise InputError(f"no such file, and {describe_unknown_name('built-in model', name, BUILT_IN)}")
    return read_mesh(Path(name), units, lambda size: compute_resolution(size, spec.sensor, spec.distance))
